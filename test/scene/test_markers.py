"""What RViz is told to draw."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import QVGA, play
from stage import Stage, on_table

from gng_perception import SceneModel, ShapeMemory
from gng_perception.geometry import look_at
from gng_perception.io.tabletop import things
from gng_perception.shapes import Primitive
from gng_perception.viz.markers import (
    Overlay,
    OverlayRecorder,
    recall_markers,
    scene_markers,
    scene_radius,
)
from gng_perception.viz.palette import object_colours, packed_rgb


@pytest.fixture(scope='module')
def scene():
    scene = SceneModel()
    play(scene, Stage(QVGA), *things(), with_pose=True)
    return scene


def in_namespace(markers, namespace):
    return {marker.id: marker for marker in markers if marker.namespace == namespace}


def test_lines_and_text_grow_with_the_scene(scene):
    points = scene.segments.points
    small, large = (
        scene_markers(scene.graph, Overlay(scene_radius(factor * points), scene.objects))
        for factor in (1, 20)
    )
    scales = [[marker.scale for marker in markers] for markers in (small, large)]
    np.testing.assert_allclose(scales[1], 20 * np.array(scales[0]), rtol=1e-4)


def test_each_object_has_one_label_just_above_its_box_and_only_a_named_one_is_outlined(scene):
    memory = ShapeMemory()
    memory.add('tin can', Primitive('cylinder', (0.07, 0.12)))
    detections = memory.recall(*scene.samples)
    markers = recall_markers(detections, 0.5)
    labels = in_namespace(markers, 'names')
    (can,) = [found for found in detections if found.name]
    assert list(in_namespace(markers, 'boxes')) == [can.object_id]
    assert len(labels) == len(detections) == 5
    for found in detections:
        label = labels[found.object_id]
        assert label.text == ('tin\ncan' if found is can else str(found.object_id))
        above = label.pose[:3, 3] - found.box.pose[:3, 3]
        assert np.linalg.norm(np.cross(above, found.up)) < 1e-6
        assert 0 < above @ found.up - found.box.size[2] / 2 < 0.05


def test_a_long_name_shrinks_towards_its_box_but_stays_legible(scene):
    memory = ShapeMemory()
    memory.add('can', Primitive('cylinder', (0.07, 0.12)))
    (can,) = [found for found in memory.recall(*scene.samples) if found.name]
    heights = [
        recall_markers([replace(can, name=name)], 0.4)[0].scale[2]
        for name in ('can', 'a beans can', 'chickpeas')
    ]
    assert heights == pytest.approx([0.032, 0.07 / 3, 0.02], rel=0.02)


def test_a_moving_sensor_leaves_a_trail_and_a_moving_thing_has_an_arrow():
    scene, recorder = SceneModel(), OverlayRecorder()
    for frame in range(12):
        stage = Stage(QVGA, look_at((-0.8, 0.01 * frame, 1.3), (0, 0, 0.72)))
        ball = on_table('sphere', (0.09,) * 3, 0, 0.02 * frame - 0.1)
        play(scene, stage, ball, frames=1, start=frame / 30, with_pose=True)
        overlay = recorder.next(scene)
    markers = scene_markers(scene.graph, overlay)
    sensor, trail = in_namespace(markers, 'sensors').values()
    np.testing.assert_allclose(sensor.points, [(-0.8, 0.11, 1.3)])
    np.testing.assert_allclose(trail.points[[0, -1], 1], (0, 0.11), atol=1e-9)
    (arrow,) = in_namespace(markers, 'velocities').values()
    np.testing.assert_allclose(arrow.points[1] - arrow.points[0], (0, 0.6, 0), atol=0.1)


def test_a_points_colour_is_that_of_its_objects_markers():
    packed = packed_rgb(np.array([7, 0], np.uint32)).view(np.uint8).reshape(2, 4)
    np.testing.assert_allclose(packed[0, 2::-1] / 255, object_colours(7)[:3], atol=1e-6)
    assert np.ptp(packed[1, :3]) < 25
