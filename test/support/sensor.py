"""A driver for the tests to publish clouds with, and what `gng_node` makes of them."""

import itertools

from needs import ros_package
from scenes import QVGA
from stage import Stage

from gng_perception.io.scene_messages import graph_from_message
from gng_perception.io.tabletop import things
from gng_perception.messages.cdr import Header, point_cloud

PointCloud2 = ros_package('sensor_msgs.msg').PointCloud2


def stamp_of(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


class Sensor:
    def __init__(self, bench, qos=2, topic='points'):
        self.bench = bench
        self.publisher = bench.node.create_publisher(PointCloud2, topic, qos)
        self.points = Stage(QVGA).view(*things()).points
        self.frame_id = 'camera'
        self.stamps = itertools.count(100 * 10**9, 10**8)
        self.messages = bench.collect(PointCloud2, 'gng/graph')

    def publish(self):
        self.publisher.publish(point_cloud(Header(self.frame_id, next(self.stamps)), self.points))

    def settle(self):
        """Publish a last cloud, and wait until the node has none left to learn from."""
        sent = []

        def publish():
            sent.append(next(self.stamps))
            self.publisher.publish(point_cloud(Header(self.frame_id, sent[-1]), self.points))

        def done():
            return sent and self.messages and stamp_of(self.messages[-1]) == sent[-1]

        self.bench.until(done, publish, period=10)

    def graph(self, such_that=lambda graph: len(graph.ids) > 100, frame_id=None, stamped_from=0):
        """Publish until a new graph passes the test, and return that graph."""
        self.messages.clear()

        def latest():
            header = self.messages[-1].header if self.messages else None
            recent = header and stamp_of(self.messages[-1]) >= stamped_from
            if recent and frame_id in (None, header.frame_id):
                graph = graph_from_message(self.messages.pop())
                return such_that(graph) and graph
            return None

        return self.bench.until(latest, self.publish)
