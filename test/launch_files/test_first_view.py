"""RViz's frame and viewpoint, as chosen from the first graph."""

import json
import sys
import tempfile

import numpy as np
import yaml

from gng_perception.geometry import transform
from gng_perception.io.tabletop import CAMERA_POSE


def test_a_cameras_optical_frame_is_shown_upright_and_from_the_cameras_side(bench, tmp_path):
    import live

    config, link = tmp_path / 'view.rviz', tmp_path / 'link.json'
    bench.start('cloud_player', frame_id='"123"', rate=5)
    bench.start('gng_node')
    command = [
        sys.executable,
        '-m',
        'gng_perception.ros.launching.first_view',
        str(config),
        str(link),
    ]
    command += ['--ros-args', '-r', f'__ns:={bench.namespace}']
    viewer = live.Process(['env', '-C', tempfile.gettempdir(), *command])
    bench.processes.append(viewer)
    bench.until(lambda: viewer.popen.poll() is not None)
    assert viewer.popen.returncode == 0, viewer.log

    parent, child, pose = json.loads(link.read_text())
    manager = yaml.safe_load(config.read_text())['Visualization Manager']
    assert (parent, child) == ('123', manager['Global Options']['Fixed Frame'])
    to_world = CAMERA_POSE @ pose
    assert to_world[2, 2] > 0.999

    view = manager['Views']['Current']
    focus = transform(to_world, np.array([view['Focal Point'][axis] for axis in 'XYZ']))
    towards_eye = to_world[:3, :2] @ (np.cos(view['Yaw']), np.sin(view['Yaw']))
    assert np.all((focus > (-0.4, -0.6, 0)) & (focus < (1.7, 0.6, 1)))
    assert towards_eye[0] < -0.9
