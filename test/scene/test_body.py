import numpy as np
from scenes import QVGA
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.io.tabletop import CAMERA_POSE


def test_a_cloud_that_shows_only_the_robot_says_so():
    scene, view = SceneModel(), Stage(QVGA).view(on_table('box', (0.1, 0.1, 0.1), 0, 0))
    scene.update(view.points, 0, CAMERA_POSE, body=lambda points: np.ones(len(points), bool))
    assert len(scene) == 0
    assert "robot's own body" in scene.counts.why_empty
    assert scene.segments.body.all() and len(scene.segments.points) > 1000
