"""Seeded ray-cast worlds with hazards for a wheeled robot, and the truth about a route in them."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from gng_perception import SceneModel
from gng_perception.geometry import inverse, look_at, transform, upright_pose
from gng_perception.io.camera import DepthCamera, Lidar, Solid
from gng_perception.scene import SceneGraph
from gng_perception.simulation.pose_errors import PoseErrors

SENSORS = {
    '16 rings': Lidar(16, 900, np.radians(30)),
    '32 rings': Lidar(32, 720, np.radians(60)),
    'camera': DepthCamera(160, 120),
}


@dataclass(frozen=True)
class Block(Solid):
    """A box whose top falls by `drop` from its +x end to its -x end."""

    drop: float = 0.0

    def local(self, points):
        return transform(inverse(upright_pose(self.position, self.yaw)), points)

    def top(self, x):
        return self.size[2] + self.drop * (x / self.size[0] - 0.5)

    def distances(self, origin, rays):
        (long, wide, high), start = self.size, self.local(origin)
        faces = np.array([*np.eye(3)[:2], *-np.eye(3), (-self.drop / long, 0, 1)])
        room = np.array([long, wide, long, wide, 0, 2 * high - self.drop]) / 2 - faces @ start
        closing = faces @ (self.local(origin + rays) - start).T
        with np.errstate(divide='ignore', invalid='ignore'):
            crossings = room[:, None] / closing
        enter = np.where(closing < 0, crossings, -np.inf).max(axis=0)
        leave = np.where(closing >= 0, crossings, np.inf).min(axis=0)
        return np.where((enter > 0) & (enter <= leave), enter, np.inf)


def block(x, y, z, drop=0.0):
    """From its ranges along the axes."""
    size = tuple(float(high - low) for low, high in (x, y, z))
    return Block('box', size, (np.mean(x), np.mean(y), z[0]), drop=drop)


@dataclass(frozen=True)
class Course:
    blocks: tuple
    tour: np.ndarray  # the corners of a safe way along which it is mapped, from start to goal

    def turned(self, yaw):
        pose = upright_pose((0, 0, 0), yaw)
        blocks = [
            replace(b, position=tuple(transform(pose, np.array(b.position))), yaw=b.yaw + yaw)
            for b in self.blocks
        ]
        return Course(tuple(blocks), transform(pose, self.tour))

    def mapped(self, sensor='32 rings', seed=0, stride=0.4):
        """The scene after the tour there and back, with the pose errors of a real robot."""
        scene, rng = SceneModel(), np.random.default_rng(seed)
        stops = resampled(np.concatenate([self.tour, self.tour[-2::-1]]), stride)
        for number, (here, ahead) in enumerate(zip(stops, np.diff(stops, axis=0), strict=False)):
            eye, yaw = np.add(here, (0, 0, 0.6)), np.arctan2(ahead[1], ahead[0])
            pose = upright_pose(eye, yaw)
            if sensor == 'camera':
                yaw += 0.6 * (number % 3 - 1)
                pose = look_at(eye, np.add(eye, (np.cos(yaw), np.sin(yaw), -0.3)))
            points = SENSORS[sensor].view(self.blocks, pose, rng).points
            told = PoseErrors().reported(pose, number, rng) if number else pose
            scene.update(points, 0.1 * number, told, sensor_origin=(0, 0, 0))
        return scene

    def hazards(self, route, robot):
        """The points of a route at which the robot would hit something, tip or hang in the air."""
        centres = resampled(route, 0.06)
        angles, radii = np.meshgrid(np.linspace(0, 2 * np.pi, 25), np.linspace(0, 1, 12))
        disc = np.stack([radii * np.cos(angles), radii * np.sin(angles), 0 * radii], axis=-1)
        spots = centres[:, None, None] + robot.robot_radius * disc
        spans = np.array([_span(each, spots) for each in self.blocks])
        bottoms, tops = spans[:, 0], spans[:, 1]
        ground = np.where(bottoms < spots[..., 2] + 0.15, tops, -100).max(axis=0)
        low_roof = (tops > ground) & (bottoms < ground + robot.robot_height)
        rises = np.abs(np.diff(ground, axis=1))
        slope = np.tan(robot.max_slope) * robot.robot_radius
        bad = low_roof.any(axis=(0, 2, 3)) | (
            np.abs(ground - spots[..., 2])[:, 0, 0] > max(0.1, robot.max_step)
        )
        bad |= rises.max(axis=(1, 2)) > robot.max_step + slope / 11
        bad |= rises.sum(axis=1).max(axis=1) > robot.max_step + slope
        return centres[bad]


def _span(each, spots):
    """The heights of a block's underside and top at these spots; empty beside it."""
    x, y, _ = np.moveaxis(each.local(spots), -1, 0)
    inside = (np.abs(x) <= each.size[0] / 2) & (np.abs(y) <= each.size[1] / 2)
    base = each.position[2]
    return np.where(inside, base, np.inf), np.where(inside, base + each.top(x), -np.inf)


def ground_heights(blocks, spots):
    """Of what something at these spots stands on."""
    bottoms, tops = np.array([_span(each, spots) for each in blocks]).swapaxes(0, 1)
    return np.where(bottoms < spots[..., 2] + 0.15, tops, -100).max(axis=0)


def length_of(route):
    return np.linalg.norm(np.diff(route, axis=0), axis=1).sum()


def resampled(route, stride):
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(route, axis=0), axis=1)))
    stops = np.linspace(0, along[-1], 2 + int(along[-1] / stride))
    return np.column_stack([np.interp(stops, along, column) for column in np.transpose(route)])


def _hall(*things, floor=True):
    """12 m by 8 m."""
    walls = [block((x - 0.1, x + 0.1), (-4, 4), (-2, 3)) for x in (-6.1, 6.1)]
    walls += [block((-6, 6), (y - 0.1, y + 0.1), (-2, 3)) for y in (-4.1, 4.1)]
    return (*things, *walls, *[block((-6, 6), (-4, 4), (-2, 0))] * floor)


# In each world the straight way from start to goal is barred, and the safe way is to the north.
def _detour(rise=0.0):
    corners = (-4, -2, 0), (-4, 2.8, 0), (-3, 2.8, 0), (1, 2.8, rise), (4, 2.8, rise), (4, -2, rise)
    return np.array(corners, float)


def _ramp(rise):
    return block((-3, 1), (1.6, 4), (0, rise), drop=rise)


def kerb(rng):
    rise = rng.uniform(0.09, 0.18)
    return Course(_hall(block((1, 6), (-4, 4), (0, rise)), _ramp(rise)), _detour(rise))


def stairs(rng):
    rise, tread = rng.uniform(0.1, 0.18), rng.uniform(0.28, 0.45)
    steps = [block((1 - k * tread, 1), (-4, -0.5), (0, (4 - k) * rise)) for k in (1, 2, 3)]
    level = block((1, 6), (-4, 4), (0, 4 * rise))
    return Course(_hall(*steps, level, _ramp(4 * rise)), _detour(4 * rise))


def drop_off(rng):
    half, depth = rng.uniform(0.25, 1.0), rng.uniform(0.15, 1.5)
    banks = [block(x, (-4, 4), (-2, 0)) for x in ((-6, -half), (half, 6))]
    bridge, bed = block((-1, 1), (1.6, 4), (-2, 0)), block((-1, 1), (-4, 4), (-2, -depth))
    return Course(_hall(*banks, bridge, bed, floor=False), _detour())


def overhang(rng):
    half, height = rng.uniform(0.05, 0.6), rng.uniform(0.35, 0.85)
    low = block((-half, half), (-4, 1.6), (height, height + rng.uniform(0.05, 0.2)))
    return Course(_hall(low, block((-half, half), (1.6, 4), (1.4, 1.6))), _detour())


def narrow_gap(rng):
    half = rng.uniform(0.15, 0.28)
    parts = (-4, -2 - half), (-2 + half, 2.25), (3.35, 4)
    return Course(_hall(*(block((-0.05, 0.05), y, (0, 2)) for y in parts)), _detour())


def clutter(rng):
    """Pallets, posts and crates."""
    sizes = [(1.2, 0.8, 0.14), (0.08, 0.08, 1.5), (0.4, 0.4, 0.4)] * 3
    spots = rng.uniform((-2.5, -3.5, 0), (2.5, 1.2, 0), (9, 3))
    things = [
        Block('box', s, tuple(p), rng.uniform(0, 3)) for s, p in zip(sizes, spots, strict=True)
    ]
    return Course(_hall(*things), _detour())


def pit(rng):
    """A shaft in the middle of the straight way."""
    half = rng.uniform(0.25, 0.5)
    floors = [block(x, (-4, 4), (-2, 0)) for x in ((-6, -2.5 - half), (-2.5 + half, 6))]
    floors += [block((-3, -2), y, (-2, 0)) for y in ((-4, -2 - half), (-2 + half, 4))]
    return Course(_hall(*floors, floor=False), _detour())


def storeys(rng):
    """The goal is on a deck, straight above the start."""
    rise = rng.uniform(1.35, 1.6)
    deck = block((3, 6), (-4, 4), (rise - 0.15, rise))
    ramp = block((-4, 3), (1.6, 4), (0, rise), drop=rise)
    low = (4.5, -2, 0), (-5, -0.5, 0), (-5, 2.8, 0), (-4, 2.8, 0)
    high = (3, 2.8, rise), (4.5, 2.8, rise), (4.5, -2, rise)
    return Course(_hall(deck, ramp), np.array([*low, *high]))


KINDS = {
    each.__name__: each
    for each in (kerb, stairs, drop_off, overhang, narrow_gap, clutter, pit, storeys)
}


def course(kind, seed):
    rng = np.random.default_rng(seed)
    return KINDS[kind](rng).turned(rng.uniform(0, 2 * np.pi))


def surface_points(blocks, spacing=0.07, seed=0):
    """A whole map's cloud: the blocks' faces within the hall, less what is inside another."""
    rng, faces = np.random.default_rng(seed), []
    for each in blocks:
        for axis, side in itertools.product(range(3), (0, 1)):
            shares = rng.random((int(np.prod(np.delete(each.size, axis)) / spacing**2), 3))
            shares[:, axis] = 1.0002 * side - 0.0001
            x, y = ((shares[:, :2] - 0.5) * each.size[:2]).T
            local = np.column_stack([x, y, shares[:, 2] * each.top(x)])
            faces.append(transform(upright_pose(each.position, each.yaw), local))
    points = np.concatenate(faces)
    kept = (points[:, 2] > -1.9) & (points[:, 2] < 2.9)
    for each in blocks:
        bottom, top = _span(each, points)
        kept &= (points[:, 2] < bottom) | (points[:, 2] > top)
    return points[kept] + rng.normal(0, 0.003, (kept.sum(), 3))


def lattice(heights, spacing=0.2):
    """An exact graph of a height map, from x = y = 0. NaN is unseen."""
    rows = np.arange(heights.size).reshape(heights.shape)
    positions = np.column_stack(
        [*np.indices(heights.shape).reshape(2, -1) * spacing, heights.ravel()]
    )
    pairs = (rows[:-1], rows[1:]), (rows[:, :-1], rows[:, 1:]), (rows[:-1, :-1], rows[1:, 1:])
    edges = np.concatenate([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    seen = np.isfinite(heights.ravel())
    edges, count = (np.cumsum(seen) - 1)[edges[seen[edges].all(axis=1)]], seen.sum()
    blank, up = np.zeros(count, np.uint32), np.tile([0.0, 0, 1], (count, 1))
    ids = np.arange(1, count + 1, dtype=np.uint32)
    return SceneGraph(positions[seen], edges, ids, up, blank.astype(np.uint8), blank, blank > 0)


def yard(barrier=0.5, gate=True):
    """8 m by 6 m, with a barrier of this height at x = 4 that ends at y = 4 if there is a gate."""
    heights = np.zeros((41, 31))
    heights[19:22, : 21 if gate else None] = barrier
    return lattice(heights)
