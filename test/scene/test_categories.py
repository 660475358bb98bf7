"""Classes from a 2-D detector."""

import numpy as np
import pytest
from images import camera_info
from scenes import QVGA, id_of
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.formats.images import Camera
from gng_perception.io.graph_file import load_graph, save_graph
from gng_perception.messages.cdr import Header
from gng_perception.messages.objects import objects_from_message, objects_message
from gng_perception.scene import ImageBox
from gng_perception.shapes import ShapeMemory
from gng_perception.world import NamedObjects, WorldObject

CAMERA = Camera.of(camera_info())
CAN = on_table('cylinder', (0.07, 0.07, 0.12), 0.1, 0.3)


def box_around(view, number, category, score=0.8):
    rows, columns = np.nonzero(view.solids.reshape(240, 320) == number)
    return ImageBox(category, score, columns.min(), rows.min(), columns.max(), rows.max())


def categories(scene, view):
    by_id = {each.id: each.category for each in scene.objects}
    return [by_id[id_of(scene, view, number)] for number in range(2)]


@pytest.fixture
def watched():
    """A box that goes by at 0.6 m/s, and the views of it, a tenth of a second apart."""
    scene, stage, views = SceneModel(), Stage(QVGA), []
    for frame in range(10):
        box = on_table('box', (0.08, 0.08, 0.1), 0, 0.02 * frame - 0.3)
        views.append(stage.view(box, CAN))
        scene.update(views[-1].points, frame / 30)
    return scene, views


def test_a_class_takes_two_images_and_outlasts_a_slip(watched):
    scene, (*_, view) = watched
    for seen, expected in ('cup', None), ('cup', 'cup'), ('cup', 'cup'), ('vase', 'cup'):
        scene.classify([box_around(view, 1, seen)], CAMERA)
        assert categories(scene, view) == [None, expected]
    for _ in range(12):
        scene.classify([], CAMERA)
    assert categories(scene, view) == [None, None]


def test_late_boxes_are_held_against_the_cloud_of_their_time(watched):
    scene, views = watched
    for stamp, expected in (None, None), (2 / 30, 'parcel'):
        for _ in range(2):
            scene.classify([box_around(views[2], 0, 'parcel')], CAMERA, stamp)
        assert categories(scene, views[-1]) == [expected, None]
    with pytest.raises(ValueError, match="their image's stamp"):
        scene.classify([], CAMERA, 50.0)


def test_a_class_is_saved_and_passes_through_recall_as_no_template(watched, tmp_path):
    scene, (*_, view) = watched
    for _ in range(3):
        scene.classify([box_around(view, 1, 'tin can')], CAMERA)
    save_graph(tmp_path / 'graph.npz', scene.graph)
    scene.load(load_graph(tmp_path / 'graph.npz').graph)
    listed = [WorldObject.remembered(each, 0) for each in scene.remembered_objects]
    _, received = objects_from_message(objects_message(Header('map', 0), listed))
    named = NamedObjects(ShapeMemory()).listed(received)
    assert {(each.name, each.category) for each in named} == {(None, None), (None, 'tin can')}
