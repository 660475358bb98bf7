from itertools import islice

import numpy as np
import pytest
from staging import SENSOR, one_object, photograph, stairs

from gng_perception.geometry import inverse, length, transform, upright_pose
from gng_perception.io.camera import Solid
from gng_perception.io.sources import open_source
from gng_perception.scene import SceneModel
from gng_perception.shapes import Primitive, ShapeMemory

CAN = Solid('cylinder', (0.07, 0.07, 0.12), (0, 0, 0))
DESK_BOX = (0.71, 0.48, 0.85)  # where a box stands in tum_desk


@pytest.fixture(scope='module')
def memory():
    memory = ShapeMemory()
    for seed, yaw in enumerate([0.4, 3.5, 2.0, 5.1]):
        view = one_object(stairs(yaw, (0.02 * seed, 0, 0)), seed=seed)
        memory.teach('stairs', *view, 1, new_pose=seed == 1)  # the back, before any link to it
    memory.teach('can', *photograph([CAN]), 1)
    return memory


def test_four_views_join_into_one_shape_with_one_frame(memory):
    assert memory.templates['stairs'].parts == 1
    poses = []
    for yaw in (1.2, 2.8, 4.3, 5.9):
        (found,) = memory.recall(*one_object(stairs(yaw, (0, 0.1, 0)), seed=9))
        assert found.name == 'stairs'
        poses.append(inverse(upright_pose((0, 0.1, 0), yaw)) @ SENSOR @ found.pose)
        np.testing.assert_allclose(sorted(found.box.size), (0.09, 0.09, 0.14), atol=0.01)
    assert np.ptp(poses, axis=0)[:3, 3].max() < 0.004


def test_one_view_of_a_round_thing_is_enough_and_its_back_is_filled_in(memory):
    (found,) = memory.recall(*photograph([Solid('cylinder', CAN.size, (0.1, -0.15, 0))], seed=1))
    assert found.name == 'can'
    cells = transform(SENSOR, found.cells)
    np.testing.assert_allclose(cells.mean(axis=0), (0.1, -0.15, 0.06), atol=0.008)


@pytest.mark.parametrize(
    'things',
    [
        stairs(1.0)[:1],
        [Solid('box', (0.14, 0.09, 0.09), (0, 0, 0), 0.4)],
        [Solid('cylinder', (0.07, 0.07, 0.14), (0, 0, 0))],
        [Solid('cylinder', (0.085, 0.085, 0.12), (0, 0, 0))],
    ],
)
def test_other_things_stay_unknown(memory, things):
    assert memory.recall(*one_object(things))[0].name is None


def test_a_view_of_another_resting_pose_is_kept_beside_the_first():
    memory = ShapeMemory()
    sizes = (0.1, 0.06, 0.16), (0.16, 0.1, 0.06)
    for size in sizes:
        memory.teach('box', *photograph([Solid('box', size, (0, 0, 0), 0.6)]), 1, new_pose=True)
    assert memory.templates['box'].parts == 2
    for size in sizes:
        assert memory.recall(*photograph([Solid('box', size, (0, 0, 0), 0.8)]))[0].name == 'box'


def test_a_taught_object_is_named_when_it_is_lifted_or_stacked(memory):
    lifted, block = (
        Solid('cylinder', CAN.size, (0, 0, 0.1)),
        Solid('box', (0.2, 0.2, 0.1), (0, 0, 0)),
    )
    for things in [lifted], [lifted, block]:
        assert memory.recall(*photograph(things, seed=2))[0].name == 'can'


def test_an_object_taught_on_a_stand_does_not_include_the_stand():
    memory, stand = ShapeMemory(), Solid('box', (0.04, 0.04, 0.08), (0, 0, 0))
    memory.teach('can', *photograph([Solid('cylinder', CAN.size, (0, 0, 0.08)), stand]), 1)
    (found,) = memory.recall(*photograph([CAN], seed=1))
    assert found.name == 'can'
    assert found.box.size[2] == pytest.approx(0.12, abs=0.005)


def test_another_thing_under_a_taught_name_is_refused(memory):
    before, brick = memory.templates, photograph([Solid('box', (0.2, 0.1, 0.06), (0, 0, 0), 0.6)])
    with pytest.raises(ValueError, match='new_pose=True'):
        memory.teach('can', *brick, 1)
    assert memory.templates == before
    assert memory.recall(*brick)[0].name is None


def test_teaching_says_what_is_missing_and_loses_nothing():
    memory = ShapeMemory()
    memory.add('ball', Primitive('sphere', (0.1,)))
    before = memory.templates
    points, labels = photograph([CAN, Solid('sphere', (0.02,) * 3, (0.2, 0.2, 0))])
    with pytest.raises(ValueError, match='was not taught'):
        memory.teach('ball', points, labels, 1)
    with pytest.raises(ValueError, match=r'the ids are \[1, 2\]'):
        memory.teach('can', points, labels, 7)
    with pytest.raises(ValueError, match='bring it nearer'):
        memory.teach('can', points, labels, 2)
    with pytest.raises(ValueError, match='surface that it stands on'):
        memory.teach('can', points[labels == 1], labels[labels == 1], 1)
    assert memory.templates == before


def test_a_box_taught_from_one_real_frame_is_named_in_later_ones_and_nothing_else_is(data):
    def box_among(frame, segments):
        centres = {
            key: transform(frame.pose, segments.points[segments.labels == key]).mean(axis=0)
            for key in np.unique(segments.labels)[1:]
        }
        return min(centres, key=lambda key: length(centres[key] - DESK_BOX))

    scene, memory, named = SceneModel(seed=0), ShapeMemory(), []
    for index, frame in enumerate(islice(open_source(data / 'tum_desk'), 0, 66, 2)):
        scene.update(frame.points, frame.stamp, frame.pose)
        segments = scene.segments
        if index == 10:
            memory.teach('box', segments.points, segments.labels, box_among(frame, segments))
        elif index > 10 and index % 2:
            ids = [d.object_id for d in memory.recall(segments.points, segments.labels) if d.name]
            assert ids in ([], [box_among(frame, segments)])
            named.append(bool(ids))
    assert np.mean(named) > 0.7


def test_a_thing_that_is_held_before_clutter_is_taught():
    points, labels = photograph([Solid('cylinder', CAN.size, (0, 0, 0.1))])
    # The table is scattered along its rays, so that there is no plane.
    points[labels == 0] *= np.random.default_rng(0).uniform(1.5, 3, (np.sum(labels == 0), 1))
    memory = ShapeMemory()
    memory.teach('can', points, labels, 1)
    assert memory.recall(points, labels)[0].name == 'can'
