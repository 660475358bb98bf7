"""`gng replay` on a bag that has the robot's description."""

import pytest
from command import gng
from gripper import CAN, gripper, link_poses, urdf_of
from recordings import Bag
from scenes import QVGA
from stage import Stage

from gng_perception.geometry import quaternion_of
from gng_perception.io.graph_file import load_graph
from gng_perception.io.tabletop import CAMERA_POSE
from gng_perception.sensing.body import RobotBody

ARM = gripper(height=0.2, y=0.25)


def nodes_on_the_arm(folder, *options, prefix='', urdf=None):
    placed = [(prefix + link, pose) for link, pose in link_poses(ARM).items()]
    with Bag(folder) as bag:
        bag.text('/robot_description', 1, urdf or urdf_of(ARM))
        for stamp in 1, 1.125, 1.25:
            for frame, pose in ('camera', CAMERA_POSE), *placed:
                bag.transform(stamp, 'world', frame, pose[:3, 3], quaternion_of(pose))
            bag.transform(stamp, 'camera', 'lens', (0, 0, 0.001), (0, 0, 1, 0))
            bag.cloud(stamp, Stage(QVGA).view(CAN, *ARM).points)
    gng('replay', bag.path, '--frame', 'world', '--graph', folder / 'graph.npz', *options)
    graph = load_graph(folder / 'graph.npz').graph
    assert graph.labels.any()
    return RobotBody(urdf_of(ARM)).at(link_poses(ARM), 0.005)(graph.positions).sum()


@pytest.mark.parametrize(
    ('prefix', 'options'), [('', ()), ('r1/', ()), ('', ('-p', 'sensor_frame:=lens'))]
)
def test_the_body_is_not_learned(tmp_path, prefix, options):
    assert nodes_on_the_arm(tmp_path, *options, prefix=prefix) == 0


@pytest.mark.parametrize('setting', ['filter_body:=false', 'frame_prefix:=other/'])
def test_the_nodes_parameters_count(tmp_path, setting):
    assert nodes_on_the_arm(tmp_path, '-p', setting) > 20


def test_a_description_that_is_no_urdf_stops_nothing(tmp_path):
    assert nodes_on_the_arm(tmp_path, urdf='robot.xacro') > 20
