"""Bins and shelves are background, and what is in them are objects."""

import numpy as np
import pytest
from scenes import id_of

from gng_perception import SceneModel
from gng_perception.geometry import look_at
from gng_perception.io.camera import DepthCamera, Solid

FLOOR = Solid('box', (8, 8, 0.1), (0, 0, -0.1))


def walls(deep, wide, high, z, sides):
    sizes = {'x': (0.008, wide, high), 'y': (deep, 0.008, high)}
    places = {'x': np.array([deep / 2, 0, 0]), 'y': np.array([0, wide / 2, 0])}
    return [Solid('box', sizes[a], tuple(int(f'{s}1') * places[a] + (0, 0, z))) for s, a in sides]


def contents(z):
    return [
        Solid('cylinder', (0.07, 0.07, 0.1), (0.03, 0.11, z)),
        Solid('box', (0.1, 0.06, 0.05), (-0.04, -0.01, z), 0.4),
        Solid('sphere', (0.07,) * 3, (0.04, -0.11, z)),
    ]


TOTE = [
    Solid('box', (0.3, 0.42, 0.01), (0, 0, 0)),
    *walls(0.3, 0.42, 0.2, 0, ['+x', '-x', '+y', '-y']),
]
BOARDS = [Solid('box', (0.3, 0.42, 0.015), (0, 0, z - 0.015)) for z in (0.5, 0.8)]
SHELF = [*BOARDS, *walls(0.3, 0.42, 1.2, 0, ['+x', '+y', '-y'])]


@pytest.mark.parametrize('with_pose', [True, False])
@pytest.mark.parametrize(
    ('container', 'z', 'eye'), [(TOTE, 0.01, (-0.15, 0.03, 0.75)), (SHELF, 0.5, (-0.7, 0.04, 0.72))]
)
def test_only_the_things_inside_are_objects(container, z, eye, with_pose):
    scene, rng, pose = SceneModel(), np.random.default_rng(0), look_at(eye, (0, 0, z + 0.05))
    for _ in range(8):
        view = DepthCamera().view([*contents(z), *container, FLOOR], pose, rng)
        scene.update(view.points, sensor_pose=pose if with_pose else None)
    assert len({id_of(scene, view, number) for number in range(3)} - {0}) == 3
    structure = (view.solids >= 3) & (view.solids < 3 + len(container))
    assert np.mean(scene.labels(view.points[structure]) > 0) < 0.05
