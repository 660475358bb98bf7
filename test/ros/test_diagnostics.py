"""What a node says about its own health, on /diagnostics and in the log."""

import pytest
from needs import ros_package

ros_package('rclpy')

from diagnostic_msgs.msg import DiagnosticStatus  # noqa: E402
from std_msgs.msg import String  # noqa: E402

from gng_perception.parameters import Parameters  # noqa: E402
from gng_perception.ros.diagnostics import publish_diagnostics  # noqa: E402
from gng_perception.ros.node import ConfiguredNode  # noqa: E402
from gng_perception.ros.subscription import LatestSubscription  # noqa: E402


@pytest.fixture
def node(bench):
    made = ConfiguredNode(
        'probe', Parameters(), namespace=bench.namespace, context=bench.node.context
    )
    bench.executor.add_node(made)
    yield made
    bench.executor.remove_node(made)
    made.destroy_node()


def test_a_nodes_own_problems_raise_the_level_while_they_last(bench, node, capfd):
    problems = ['the map is full', 'a template is damaged']
    subscription = LatestSubscription(node, String, 'text', lambda _: None)
    publish_diagnostics(node, subscription, dict, lambda: problems)
    statuses, publisher = bench.statuses('probe'), bench.node.create_publisher(String, 'text', 1)

    def send():
        publisher.publish(String(data='hello'))

    bench.until(lambda: statuses and statuses[-1].message == '; '.join(problems), send)
    assert statuses[-1].level == DiagnosticStatus.WARN
    log = capfd.readouterr().err
    assert [log.count(problem) for problem in problems] == [1, 1]
    problems.clear()
    bench.until(lambda: statuses[-1].level == DiagnosticStatus.OK, send)
    subscription.close()


def test_only_repeats_of_a_warning_are_throttled(node, capfd):
    different = ["no frame 'cam1'", "no frame 'cam2'", 'no /cam/1', 'no /cam/2', 'late by 0.5 s']
    for text in [*different, *different, 'late by 12.25 s']:
        node.warn(text)
    assert [line.rpartition(']: ')[2] for line in capfd.readouterr().err.splitlines()] == different
