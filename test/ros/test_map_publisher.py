"""The thread that publishes the whole graph."""

from needs import ros_package

from gng_perception import SceneModel
from gng_perception.messages.cdr import Header
from gng_perception.viz.markers import Overlay

PointCloud2 = ros_package('sensor_msgs.msg').PointCloud2

from gng_perception.ros.nodes.map_publisher import MapPublisher, MapState  # noqa: E402


def test_a_state_that_cannot_be_published_is_reported_and_the_next_goes_out(bench, node):
    warnings, graphs = [], bench.collect(PointCloud2, 'probe/graph')
    node.warn = warnings.append
    publisher = MapPublisher(node)
    try:
        publisher.show(MapState(Header('broken', 1), None, Overlay()))
        assert 'could not publish the graph' in bench.until(lambda: warnings)[0]
        publisher.show(MapState(Header('odom', 2), SceneModel().snapshot(), Overlay()))
        assert bench.until(lambda: graphs)[-1].header.frame_id == 'odom'
    finally:
        publisher.close()
