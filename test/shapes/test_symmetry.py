import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from staging import mesh_of, stairs

from gng_perception.geometry import inverse, make_pose
from gng_perception.shapes import Primitive, ScannedShape
from gng_perception.shapes.templates import build_models


@pytest.mark.parametrize(
    ('template', 'turns', 'round_axes'),
    [
        (Primitive('box', (0.1, 0.06, 0.16)), 4, 0),
        (Primitive('box', (0.1, 0.1, 0.1)), 24, 0),
        (Primitive('cylinder', (0.07, 0.12)), 8, 1),
        (Primitive('cone', (0.1, 0.14)), 4, 1),
        (Primitive('sphere', (0.09,)), 24, 3),
        (ScannedShape(*mesh_of(stairs())), 1, 0),
    ],
)
def test_the_nearest_pose_leaves_the_shape_where_it_is(template, turns, round_axes):
    (model,) = build_models(template)
    symmetry, surface = model.symmetry, model.surface
    assert (len(symmetry.turns), len(symmetry.round_axes)) == (turns, round_axes)
    poses = [make_pose((1, 2, 3), turn) for turn in Rotation.random(10, random_state=0).as_quat()]
    for pose, wanted in zip(poses, poses[::-1], strict=True):
        nearest = symmetry.nearest(pose, wanted)
        to_surface = make_pose(-surface.centre) @ inverse(pose) @ nearest
        assert surface.distances(model.points, to_surface).max() < 0.003
        assert np.sum((nearest * wanted)[:3, :3]) >= np.sum((pose * wanted)[:3, :3]) - 1e-9
        np.testing.assert_allclose(symmetry.nearest(nearest, pose), pose, atol=1e-9)
