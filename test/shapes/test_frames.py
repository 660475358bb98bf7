"""Recall on clouds that are not in their sensor's frame."""

import numpy as np
import pytest
from staging import SENSOR, one_object, photograph, stairs

from gng_perception.geometry import length, look_at, make_pose, transform
from gng_perception.io import tabletop
from gng_perception.shapes import ShapeMemory, SteadyRecall, TemplateLibrary

NAMES = ['box', 'can', 'cone', None, 'ball']
FRAMES = {
    'on the floor': np.eye(4),
    'far away': make_pose((300, -120, 4), (0, 0, 0.6, 0.8)),
    'UTM': make_pose((500_000, 5_400_000, 300)),
    'y down': make_pose((0.3, 0.1, 2), (0.5, -0.5, 0.5, 0.5)),
}


@pytest.fixture(scope='module')
def memory():
    return TemplateLibrary(builtin='always').memory


def in_world(sensor):
    points, labels = photograph(tabletop.things(), tabletop.ROOM, sensor)
    return transform(sensor, points), labels


def assert_named_and_placed(detections, frame, tolerance):
    assert [found.name for found in detections] == NAMES
    for thing, found in zip(tabletop.things(), detections, strict=True):
        if found.name:
            assert (
                length(found.pose[:3, 3] - transform(frame, np.array(thing.position))) < tolerance
            )
        assert found.up @ frame[:3, 2] > 0.99


@pytest.mark.parametrize('told', [True, False], ids=['origin given', 'origin inferred'])
@pytest.mark.parametrize('frame', FRAMES.values(), ids=FRAMES)
def test_results_are_in_the_frame_of_the_cloud(memory, frame, told):
    points, labels = in_world(tabletop.CAMERA_POSE)
    origin = (frame @ tabletop.CAMERA_POSE)[:3, 3] if told else None
    steady = SteadyRecall(memory)
    for recall in memory.recall, steady.update, steady.update:
        detections = recall(transform(frame, points), labels, sensor_origin=origin)
        assert_named_and_placed(detections, frame, 0.002 if told else 0.004)


def test_a_cloud_merged_from_two_sensors_is_recalled(memory):
    other = look_at((0.7, 0.5, 1.3), (0, 0, tabletop.TABLE_HEIGHT))
    clouds = in_world(tabletop.CAMERA_POSE), in_world(other)
    points, labels = map(np.concatenate, zip(*clouds, strict=True))
    assert_named_and_placed(memory.recall(points, labels), np.eye(4), 0.004)


@pytest.mark.parametrize('origin', [SENSOR[:3, 3], None], ids=['origin given', 'origin inferred'])
def test_what_is_taught_in_a_fixed_frame_is_named_in_the_sensors(origin):
    memory = ShapeMemory()
    points, labels = one_object(stairs(0.4))
    memory.teach('stairs', transform(SENSOR, points), labels, 1, sensor_origin=origin)
    (found,) = memory.recall(*one_object(stairs(0.6), seed=1))
    assert found.name == 'stairs'


@pytest.mark.parametrize('origin', [(0, 0), (0, 0, np.nan)])
def test_a_sensor_origin_must_be_a_point(memory, origin):
    with pytest.raises(ValueError, match='sensor_origin must be three'):
        memory.recall(*one_object(stairs()), sensor_origin=origin)
