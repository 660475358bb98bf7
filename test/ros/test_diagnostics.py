"""What a node says about its own health, on /diagnostics and in the log."""

import time

from needs import ros_package

ros_package('rclpy')

from diagnostic_msgs.msg import DiagnosticStatus  # noqa: E402
from sensor_msgs.msg import PointCloud2  # noqa: E402
from std_msgs.msg import String  # noqa: E402

from gng_perception.ros.runtime.diagnostics import publish_diagnostics  # noqa: E402
from gng_perception.ros.runtime.output import LATCHED  # noqa: E402
from gng_perception.ros.runtime.subscription import LatestSubscription  # noqa: E402


def test_a_nodes_own_problems_raise_the_level_while_they_last(bench, node, capfd):
    problems = ['the map is full', 'a template is damaged']
    subscription = LatestSubscription(node, String, 'text', lambda _: None)
    publish_diagnostics(node, lambda: subscription, dict, lambda: problems)
    statuses, publisher = bench.statuses('probe'), bench.node.create_publisher(String, 'text', 1)

    def send():
        publisher.publish(String(data='hello'))

    bench.until(lambda: statuses and statuses[-1].message == '; '.join(problems), send)
    assert statuses[-1].level == DiagnosticStatus.WARN
    log = capfd.readouterr().err
    assert [log.count(problem) for problem in problems] == [1, 1]
    problems.clear()
    bench.until(lambda: statuses[-1].level == DiagnosticStatus.OK, send)


def test_only_repeats_of_a_warning_are_throttled(node, capfd):
    different = ["no frame 'cam1'", "no frame 'cam2'", 'no /cam/1', 'no /cam/2', 'late by 0.5 s']
    for text in [*different, *different, 'late by 12.25 s']:
        node.warn(text)
    assert [line.rpartition(']: ')[2] for line in capfd.readouterr().err.splitlines()] == different


def feed(bench, node, handle, **options):
    """A subscription, its statuses, and a function that waits while it gets 100 texts a second."""
    subscription = LatestSubscription(node, String, 'text', handle, **options)
    publish_diagnostics(node, lambda: subscription, dict)
    statuses, publisher = bench.statuses('probe'), bench.node.create_publisher(String, 'text', 1)

    def until(condition):
        bench.until(lambda: statuses and condition(), lambda: publisher.publish(String()), 0.01)

    return subscription, statuses, until


def test_dropping_most_messages_is_a_warning_until_the_node_keeps_up(bench, node):
    seconds = [0.5]
    _, statuses, until = feed(bench, node, lambda _: time.sleep(seconds[0]))
    until(lambda: 'overloaded: dropped' in statuses[-1].message)
    assert statuses[-1].level == DiagnosticStatus.WARN
    seconds[0] = 0
    until(lambda: statuses[-1].level == DiagnosticStatus.OK)


def test_dropping_for_a_rate_limit_is_no_warning(bench, node):
    started = time.monotonic()
    subscription, statuses, until = feed(bench, node, lambda _: None, max_rate=lambda: 2)
    until(lambda: subscription.dropped > 50 and len(statuses) > 3)
    assert not [status for status in statuses if 'overloaded' in status.message]
    assert subscription.processed <= 2 * (time.monotonic() - started) + 1


def test_one_skipped_message_among_good_ones_is_reported(bench, node):
    def handle(_):
        if (subscription.processed, subscription.skipped) == (50, 0):
            raise ValueError('a bad one')

    subscription, statuses, until = feed(bench, node, handle)
    until(lambda: 'a bad one' in statuses[-1].message)
    until(lambda: statuses[-1].level == DiagnosticStatus.OK)


def test_the_hint_offers_sensors_and_of_our_outputs_only_those_that_fit(bench):
    learning, recall = bench.statuses('gng'), bench.statuses('shape_recall')
    bench.start('gng_node', '-r', '__node:=other')
    bench.start('gng_node')
    bench.start('shape_recall_node', '-r', 'gng/segments:=typo/segments')
    bench.node.create_publisher(PointCloud2, 'lidar/ground', 1)
    for topic in 'other/graph', 'gng/graph', 'shape_recall/occupancy':
        bench.until(lambda topic=topic: bench.node.count_publishers(topic))

    def offered(statuses):
        statuses.clear()
        bench.until(lambda: len(statuses) > 1 and 'no publisher' in statuses[-1].message)
        topics = statuses[-1].message.partition('topics to try: ')[2].split(';')[0].split(', ')
        return {t.removeprefix(bench.namespace) for t in topics if t.startswith(bench.namespace)}

    assert offered(learning) == {'/lidar/ground'}
    assert offered(recall) == {'/lidar/ground', '/gng/segments', '/other/segments'}


def test_a_latched_message_that_returns_to_an_earlier_one_is_handled(bench, node):
    """Also while the subscription is changing its QoS, when messages come through two."""
    handled = []
    publisher = bench.node.create_publisher(String, 'text', LATCHED)
    LatestSubscription(node, String, 'text', handled.append)
    for count, text in enumerate(['open', 'shut', 'open'], 1):
        publisher.publish(String(data=text))
        bench.until(lambda count=count: len(handled) == count)
    assert handled[0] == handled[2] != handled[1]
