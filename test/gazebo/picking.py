"""A two-finger hand over a table of loose things, which it holds by friction alone."""

import numpy as np
from gripper import urdf_of
from scipy.spatial.transform import Rotation

from gng_perception.geometry import make_pose
from gng_perception.grasping import Gripper
from gng_perception.io.camera import Solid

STEP, PERIOD = 2_000_000, 200_000_000  # nanoseconds, of the physics and of the camera
FRICTION, MASS = 0.5, 0.15  # kilograms, of each thing
CAMERA = make_pose((-0.5, 0, 0.6), Rotation.from_euler('y', 0.8).as_quat())
HOME = np.array([0.1, 0, 0.75, 0, 0, 0])  # x, y and z, and turns about z, x and y
DOWN = make_pose((0, 0, 0), (0, 1, 0, 0))  # the hand with its turns at zero
# A finger is a spring of 300 N/m. Told to go this far past the middle, it presses with 15 to 27 N.
SQUEEZE = -0.05
BOXES = dict(zip(('left', 'right', 'palm'), Gripper().boxes(0), strict=True))
URDF = urdf_of([Solid('box', tuple(b[1] - b[0]), (0, 0, 0), name=k) for k, b in BOXES.items()])
# Each with its child, kind, axis, stiffness and damping. A finger's parent is the palm.
JOINTS = {
    'x': ('bridge', 'prismatic', '1 0 0', 20_000, 500),
    'y': ('carriage', 'prismatic', '0 1 0', 20_000, 500),
    'z': ('quill', 'prismatic', '0 0 1', 20_000, 500),
    'yaw': ('wrist', 'revolute', '0 0 1', 300, 8),
    'roll': ('knuckle', 'revolute', '1 0 0', 300, 8),
    'pitch': ('palm', 'revolute', '0 1 0', 300, 8),
    'left_slide': ('left', 'prismatic', '0 -1 0', 300, 150),
    'right_slide': ('right', 'prismatic', '0 1 0', 300, 150),
}


def scattered(seed):
    """The built-in can and box, and three things that have no template, each at a random turn."""
    rng = np.random.default_rng(seed)
    width = rng.uniform(0.03, 0.06)
    shapes = {
        'can': ('cylinder', (0.07, 0.07, 0.12)),
        'box': ('box', (0.1, 0.06, 0.16)),
        'block': ('box', rng.uniform((0.04, 0.03, 0.04), (0.09, 0.06, 0.1))),
        'bar': ('box', rng.uniform((0.12, 0.025, 0.025), (0.16, 0.05, 0.05))),
        'round': ('sphere', (0.06,) * 3) if seed % 2 else ('cylinder', (width, width, 0.08)),
    }
    places = rng.permutation([(x, y, 0) for x in (-0.08, 0.14) for y in (-0.21, 0, 0.21)])
    places[:, :2] += rng.uniform(-0.02, 0.02, (6, 2))
    return [
        Solid(kind, tuple(size), tuple(place), rng.uniform(0, np.pi), name)
        for (name, (kind, size)), place in zip(shapes.items(), places, strict=False)
    ]


def joints_at(pose):
    """For a grasp's pose, or for its twin with the fingers swapped if that is nearer."""
    turns = [
        Rotation.from_matrix(pose[:3, :3] * (side, side, 1) @ DOWN[:3, :3]).as_euler('ZXY')
        for side in (1, -1)
    ]
    return np.append(pose[:3, 3], min(turns, key=np.linalg.norm))


def trajectory(start, legs):
    """A gz.msgs.JointTrajectory. A leg is its seconds, the six joints, and a finger's place."""
    points, time, start = [], 0, np.append(start[0], [start[1]] * 2)
    for seconds, joints, finger in legs:
        end = np.append(joints, [finger] * 2)
        for share in np.linspace(0, 1, round(seconds * 50) + 1)[1:]:
            time += 20_000_000
            values = start + (end - start) * (1 - np.cos(np.pi * share)) / 2
            values[:3] -= HOME[:3]
            when = 'sec: {}, nsec: {}'.format(*divmod(time, 10**9))
            points.append(
                f'points {{positions: {values.round(5).tolist()} time_from_start {{{when}}}}}'
            )
        start = end
    return f'joint_names: {list(JOINTS)} ' + ' '.join(points)


def world(things):
    table = Solid('box', (1.2, 1.2, 0.04), (0.1, 0, -0.04), name='table')
    systems = ('physics', 'Physics'), ('user-commands', 'UserCommands')
    systems += ('scene-broadcaster', 'SceneBroadcaster'), ('sensors', 'Sensors')
    return f"""<sdf version="1.9"><world name="picking">
      <physics name="fine" type="ignored">
        <max_step_size>{STEP / 1e9}</max_step_size><real_time_factor>0</real_time_factor>
      </physics>
      {''.join(_system(*each) for each in systems)}
      {_model(table, static=True)}{''.join(map(_model, things))}{_hand()}
      <model name="camera"><static>true</static>{_pose(CAMERA)}<link name="body">
        <sensor name="depth" type="depth_camera">
          <topic>sensor</topic><gz_frame_id>camera</gz_frame_id>
          <update_rate>{1e9 / PERIOD}</update_rate>
          <camera>
            <horizontal_fov>1.1</horizontal_fov>
            <image><width>400</width><height>300</height></image>
            <clip><near>0.1</near><far>3</far></clip>
            <noise><type>gaussian</type><mean>0</mean><stddev>0.0015</stddev></noise>
          </camera>
        </sensor>
      </link></model>
    </world></sdf>"""


def _system(file, name, settings=''):
    names = f'filename="gz-sim-{file}-system" name="gz::sim::systems::{name}"'
    return f'<plugin {names}>{settings}</plugin>'


def _pose(pose):
    values = [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]
    return f'<pose rotation_format="quat_xyzw">{" ".join(map(str, values))}</pose>'


def _link(name, mass, inertias, shape='', pose=''):
    moments = ''.join(f'<i{a}{a}>{i}</i{a}{a}>' for a, i in zip('xyz', inertias, strict=True))
    rubbing = f'<friction><ode><mu>{FRICTION}</mu><mu2>{FRICTION}</mu2></ode></friction>'
    solid = (
        f'<visual name="shape">{shape}</visual>'
        f'<collision name="shape">{shape}<surface>{rubbing}</surface></collision>'
    )
    inertial = f'<inertial><mass>{mass}</mass><inertia>{moments}</inertia></inertial>'
    return f'<link name="{name}">{pose}{inertial}{solid if shape else ""}</link>'


def _shape(kind, size):
    x, y, z = size
    measures = {
        'box': f'<size>{x} {y} {z}</size>',
        'sphere': f'<radius>{x / 2}</radius>',
        'cylinder': f'<radius>{x / 2}</radius><length>{z}</length>',
    }
    return f'<geometry><{kind}>{measures[kind]}</{kind}></geometry>'


def _model(solid, static=False):
    squares, pose = np.square(solid.size), ' '.join(map(str, [*solid.centre, 0, 0, solid.yaw]))
    link = _link(
        'body', MASS, MASS * (squares.sum() - squares) / 12, _shape(solid.kind, solid.size)
    )
    place = f'<static>{int(static)}</static><pose>{pose}</pose>'
    return f'<model name="{solid.name}">{place}{link}</model>'


def _hand():
    """All its turns are about the point between the fingertips, which starts at HOME."""
    parts, gains, parent = [], [], 'world'
    for name, (child, kind, axis, stiffness, damping) in JOINTS.items():
        shape = pose = ''
        if child in BOXES:
            low, high = BOXES[child]
            shape, pose = _shape('box', high - low), _pose(DOWN @ make_pose((low + high) / 2))
        parts += [
            _link(child, 0.2, [0.005] * 3, shape, pose),
            f'<joint name="{name}" type="{kind}"><pose relative_to="__model__"/>'
            f'<parent>{parent}</parent><child>{child}</child><axis><xyz>{axis}</xyz>'
            f'<dynamics><damping>{damping}</damping></dynamics>'
            '<limit><lower>-9</lower><upper>9</upper></limit></axis></joint>',
        ]
        parent = 'palm' if parent == 'palm' else child
        gains.append(
            f'<joint_name>{name}</joint_name><position_p_gain>{stiffness}</position_p_gain>'
        )
    settings = f'<topic>hand</topic>{"".join(gains)}'
    controller = _system('joint-trajectory-controller', 'JointTrajectoryController', settings)
    return f'<model name="arm">{_pose(make_pose(HOME[:3]))}{"".join(parts)}{controller}</model>'
