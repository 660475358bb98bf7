"""`gng_node` on depth images, with their colour and a detector's boxes."""

import itertools

import images
import numpy as np
import pytest
from needs import ros_package

from gng_perception.formats.point_layout import colours_of, field_of
from gng_perception.messages.objects import objects_from_message

sensor_msgs = ros_package('sensor_msgs.msg')
VIEW, DEPTH, COLOUR = images.tabletop()


class Driver:
    def __init__(self, bench, **topics):
        """Each keyword is a topic, with `__` for a slash, and one of the messages of `images`."""
        self._stamps, self.messages, self._publishers = itertools.count(100), {}, {}
        for topic, plain in topics.items():
            members = {k: v for k, v in vars(plain).items() if k not in ('roi', 'data', 'd')}
            name = (
                'CameraInfo'
                if 'k' in members
                else 'Image'
                if 'step' in members
                else 'CompressedImage'
            )
            self.add(bench, topic, getattr(sensor_msgs, name)(**members))
            if hasattr(plain, 'data'):
                self.messages[topic].data.frombytes(bytes(plain.data))

    def add(self, bench, topic, message):
        message.header.frame_id, self.messages[topic] = 'camera', message
        self._publishers[topic] = bench.node.create_publisher(
            type(message), topic.replace('__', '/'), 2
        )

    def publish(self):
        seconds, tenths = divmod(next(self._stamps), 10)
        for topic, message in self.messages.items():
            message.header.stamp.sec, message.header.stamp.nanosec = seconds, tenths * 10**8
            self._publishers[topic].publish(message)


def says(statuses, text):
    return lambda: statuses and text in statuses[-1].message


@pytest.mark.parametrize('compressed', [False, True])
def test_depth_and_colour_images_give_objects_in_colour(bench, compressed):
    topics = {'depth': images.raw(DEPTH, '32FC1'), 'colour': images.raw(COLOUR, 'rgb8')}
    remaps = []
    if compressed:
        jpeg = images.SimpleNamespace(
            format='rgb8; jpeg compressed bgr8', data=images.picture(COLOUR, 'JPEG')
        )
        depth = images.compressed_depth(np.rint(1000 * DEPTH).astype(np.uint16))
        topics = {'d__compressedDepth': depth, 'c__compressed': jpeg}
        remaps = ['-r', 'depth:=d/compressedDepth', '-r', 'colour:=c/compressed']
    bench.start('gng_node', *remaps)
    driver = Driver(bench, camera_info=images.camera_info(), **topics)
    clouds, statuses = bench.collect(sensor_msgs.PointCloud2, 'gng/segments'), bench.statuses('gng')

    def whole():
        last = clouds[-1] if clouds else None
        return last and colours_of(last) is not None and len(set(field_of(last, 'label'))) == 6

    bench.until(whole, driver.publish)
    assert np.abs(np.median(colours_of(clouds[-1]), axis=0) - images.WOOD).max() < 4
    bench.until(says(statuses, 'running'), driver.publish)


def test_a_missing_camera_info_and_unaligned_colour_are_named(bench):
    bench.start('gng_node')
    driver = Driver(bench, depth=images.raw(DEPTH, '32FC1'), colour=images.raw(COLOUR, 'rgb8'))
    driver.messages['colour'].header.frame_id = 'rgb'
    statuses = bench.statuses('gng')
    bench.until(says(statuses, 'need a camera_info: no publisher of CameraInfo'), driver.publish)
    info = Driver(bench, camera_info=images.camera_info())
    bench.until(says(statuses, 'it is not aligned'), lambda: (info.publish(), driver.publish()))


def test_a_named_sensor_may_be_a_depth_camera(bench):
    bench.start('gng_node', sensors='[wrist]', **{'wrist.topic': 'w', 'wrist.camera_info': 'i'})
    driver = Driver(bench, i=images.camera_info(), w=images.raw(DEPTH, '32FC1'))
    graphs = bench.collect(sensor_msgs.PointCloud2, 'gng/graph')
    bench.until(lambda: graphs and graphs[-1].width > 500, driver.publish)


def test_a_detectors_box_gives_its_class_to_an_object(bench):
    vision, latched = (
        ros_package('vision_msgs.msg'),
        ros_package('gng_perception.ros.runtime.output').LATCHED,
    )
    bench.start('gng_node')
    driver = Driver(bench, camera_info=images.camera_info(), depth=images.raw(DEPTH, '32FC1'))
    rows, columns = np.nonzero(VIEW.solids.reshape(240, 320) == 1)
    box, result = vision.Detection2D(), vision.ObjectHypothesisWithPose()
    box.bbox.center.position.x, box.bbox.center.position.y = columns.mean(), rows.mean()
    box.bbox.size_x, box.bbox.size_y = float(np.ptp(columns)), float(np.ptp(rows))
    result.hypothesis.class_id, result.hypothesis.score, box.results = '41', 0.9, [result]
    driver.add(bench, 'detections_2d', vision.Detection2DArray(detections=[box]))
    driver.messages['detections_2d'].header.frame_id = ''
    names = vision.LabelInfo(class_map=[vision.VisionClass(class_id=41, class_name='cup')])
    bench.node.create_publisher(vision.LabelInfo, 'label_info', latched).publish(names)
    lists = []
    bench.node.create_subscription(
        vision.Detection3DArray, 'gng/objects', lists.append, 1, raw=True
    )

    def classes():
        return [each.category for each in objects_from_message(lists[-1])[1] if each.category]

    bench.until(lambda: lists and classes() == ['cup'], driver.publish)
