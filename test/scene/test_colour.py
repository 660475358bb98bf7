"""Colour in the graph, and as evidence of things that depth alone does not show."""

import numpy as np
import pytest
from images import PAINTS, WOOD, painted, tabletop
from numpy.testing import assert_array_equal
from scenes import id_of
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.formats.point_layout import colours_of
from gng_perception.geometry import look_at, transform
from gng_perception.io import scene_messages
from gng_perception.io.camera import DepthCamera
from gng_perception.io.graph_file import load_graph, save_graph
from gng_perception.io.tabletop import TABLE_HEIGHT
from gng_perception.messages.cdr import Header
from gng_perception.messages.cloud_view import CloudView
from gng_perception.viz.markers import graph_markers

ABOVE = look_at((-0.3, 0.05, TABLE_HEIGHT + 0.7), (0, 0, TABLE_HEIGHT))


@pytest.fixture(scope='module')
def seen():
    view, _, colours = tabletop()
    scene = SceneModel()
    for _ in range(4):
        scene.update(view.points.reshape(240, 320, 3), colours=colours)
    return scene, view


def watch(solids, paint, frames=20):
    """`paint` takes the solids' own colours and each point's place on the table."""
    scene, stage = SceneModel(), Stage(DepthCamera(), ABOVE)
    for frame in range(frames):
        view = stage.view(*solids)
        colours = painted(view)
        paint(colours, *transform(ABOVE, view.points).T[:2], view.solids)
        scene.update(view.points, frame / 30, colours=colours)
    return scene, view


def test_nodes_and_samples_have_the_colours_of_their_things(seen):
    scene, view = seen
    graph, segments = scene.graph, scene.segments
    for number, paint in enumerate(PAINTS):
        key = id_of(scene, view, number)
        assert_array_equal(np.median(graph.colours[graph.labels == key], axis=0), paint)
        assert_array_equal(np.median(segments.colours[segments.labels == key], axis=0), paint)
    assert_array_equal(np.median(graph.colours[graph.labels == 0], axis=0), WOOD)


def test_without_colour_there_is_none(seen):
    scene = SceneModel()
    scene.update(seen[1].points)
    assert scene.graph.colours is scene.segments.colours is None
    assert colours_of(CloudView(scene_messages.segments_message(Header('', 0), scene))) is None


def test_the_clouds_and_the_markers_carry_it(seen):
    scene, header = seen[0], Header('camera', 0)
    graph, segments = scene.graph, CloudView(scene_messages.segments_message(header, scene))
    assert_array_equal(colours_of(segments), scene.segments.colours)
    sent = CloudView(scene_messages.graph_message(header, graph))
    assert_array_equal(scene_messages.graph_from_message(sent).colours, graph.colours)
    drawn = graph_markers(graph, 1, true_colour=True)[0].colours
    assert_array_equal(np.rint(255 * drawn[:, :3]), graph.colours)


def test_it_is_saved_and_loaded(seen, tmp_path):
    save_graph(tmp_path / 'graph.npz', seen[0].graph)
    scene = SceneModel()
    scene.load(load_graph(tmp_path / 'graph.npz').graph)
    assert_array_equal(scene.graph.colours, seen[0].graph.colours)


@pytest.mark.parametrize(
    ('colours', 'cause'),
    [(np.zeros((5, 3), 'u1'), 'each of the 4 points'), (np.full((4, 3), 0.5), 'from 0 to 255')],
)
def test_colours_that_do_not_fit_are_refused(colours, cause):
    with pytest.raises(ValueError, match=cause):
        SceneModel().update(np.ones((4, 3)), colours=colours)


def test_a_card_and_a_knife_are_objects_and_a_stain_and_a_shadow_are_none():
    def blemishes(colours, x, y, _):
        colours[np.hypot(x - 0.15, y - 0.2) < 0.05] = 90, 40, 10
        colours[(np.abs(x + 0.1) < 0.05) & (np.abs(y + 0.2) < 0.08)] //= 2

    flat = [
        on_table('box', (0.085, 0.055, 0.002), 0, 0.1, yaw=0.4),
        on_table('box', (0.18, 0.016, 0.003), 0.1, -0.1, yaw=1.0),
    ]
    scene, view = watch(flat, blemishes)
    assert len(scene.objects) == 2
    for number in range(2):
        labels = scene.labels(view.points[view.solids == number])
        assert np.mean(labels == id_of(scene, view, number)) > 0.75
        assert id_of(scene, view, number)


def test_flush_boxes_part_at_their_dark_seams():
    def seams(colours, _, y, solids):
        colours[solids >= 0] = 230, 230, 220
        colours[(solids >= 0) & (np.abs(np.abs(y) - 0.04) < 0.001)] = 90

    boxes = [on_table('box', (0.15, 0.08, 0.05), 0, y) for y in (-0.08, 0, 0.08)]
    scene, view = watch(boxes, seams)
    assert len({id_of(scene, view, number) for number in range(3)}) == len(scene.objects) == 3


def test_a_printed_box_stays_one():
    def labels(colours, x, y, solids):
        colours[(solids == 0) & (y > 0.02)] = 30, 30, 120
        colours[(np.abs(x) < 0.04) & (np.abs(y + 0.05) < 0.04)] = 250
        colours[(np.abs(x) < 0.03) & (np.abs(y + 0.05) < 0.03) & (y % 0.012 < 0.002)] = 0

    scene, _ = watch([on_table('box', (0.15, 0.24, 0.05), 0, 0)], labels)
    assert len(scene.objects) == 1
