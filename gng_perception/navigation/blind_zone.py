"""The ground around a robot that has not moved yet, which is too near for its sensors to see.

Straight lanes, as wide as the robot, are tried in all directions. A lane is presumed level if it
meets level ground just where the sensor's view begins. It is rejected if the lowest rays hit
anything else, or nothing.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_dilation, maximum_filter1d, minimum_filter1d
from scipy.spatial import cKDTree

from gng_perception.geometry import inverse, length, make_pose, transform
from gng_perception.navigation.drivable import Drivable
from gng_perception.navigation.ends import ABOVE, BELOW, ground_cell
from gng_perception.navigation.sight import Sight, blind_range
from gng_perception.navigation.terrain import Terrain
from gng_perception.navigation.window import Window

# Metres: the widest blind zone that is crossed, and how much wider than the robot a lane is on
# each side.
MAX_BLIND_RANGE, SPARE = 4.0, 0.12
# The number of lane directions, and the metres between the points that are checked.
BEARINGS, STRIDE = 72, 0.04
# Nodes are means, so the nearest lie beyond the lowest ray's hit: by INSET metres plus INSET_SHARE
# of its range.
INSET, INSET_SHARE = 0.08, 0.03
# Metres of tolerance on the ground's border, when the view's start is estimated from it alone.
RAGGED = 0.25
# The tangent of the narrowest half field of view expected. A lane's sides need not be seen nearer
# than this allows.
NARROWEST_VIEW = np.tan(np.radians(25))
# A lane extends to a LiDAR's next ring, if that is on level ground within this share of its length.
NEXT_RING = 0.2
# Metres of the seen ground around the zone that are kept with it. The nodes at its border follow
# the view as the robot sets out, and would leave a gap.
OVERLAP = 1.3
# Metres. A longer edge may span something that gave no returns.
LONGEST_EDGE = 0.6
# A pit or low obstacle on the lowest ring may extend unseen toward the robot, so lanes keep
# WIDE_BERTH bearings away from it. An obstacle over TALL metres shows its front and needs no such
# berth; it is taken to be THICK metres thick.
WIDE_BERTH, TALL, THICK = 6, 0.35, 0.3
# No ground is presumed within this many metres of a node below the robot's level.
BESIDE_DROP = 0.4
# A robot is at rest within AT_REST metres of its first position. Motion over MAX_SPEED m/s is taken
# for a jump in localisation.
AT_REST, MAX_SPEED = 0.15, 2.0
# While the robot neither moves nor turns, the zone is recomputed every REDRAW seconds. It is the
# union of the last DRAWS results, since an edge along a ring may be missing for a scan.
REDRAW, DRAWS = 0.7, 3

_ANGLES = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False)
_HEADINGS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def blind_zone(terrain: Terrain, pose: np.ndarray, sights: Sequence[Sight] = ()) -> np.ndarray:
    """Return a point in each cell of presumed ground, for a robot at this 4×4 pose.

    Without `sights`, the view is taken to begin at the nearest ground that is wide enough.
    """
    robot, half = terrain.robot, terrain.robot.robot_radius + SPARE
    reach = (1 + NEXT_RING) * MAX_BLIND_RANGE + half
    window = Window.around(pose[:3, 3], reach)
    drivable = terrain.drivable_in(window)
    ground = _seen_ground(drivable) if sights else _open_ground(terrain, window)
    turn, pose = pose[:3, :3], _ground_plane(pose, ground, robot.step, wary=bool(sights))
    ground = transform(inverse(pose), ground)
    level = ground[np.abs(ground[:, 2]) <= robot.step]

    # Each lane is a set of parallel lines: its axes are bearing, side, distance, and x and y.
    limits = _blind_ranges(pose, turn, sights, level)[:, None] * (1 + INSET_SHARE) + INSET
    sides = np.linspace(-half, half, 2 * int(half / STRIDE) + 3)
    along = np.arange(0, min(1.5 * max(limits.max(), half / NARROWEST_VIEW), reach), STRIDE)
    headings, middle = _HEADINGS[:, None, None], len(sides) // 2
    lanes = headings * along[:, None] + headings[..., ::-1] * (-1, 1) * sides[:, None, None]

    seen = _Raster(level, reach + half, STRIDE).holds(lanes)
    firsts = np.where(seen.any(axis=2), along[seen.argmax(axis=2)], np.inf)
    met = firsts <= np.maximum(limits, np.abs(sides) / NARROWEST_VIEW + 3 * INSET)
    good = met.all(axis=1) & (limits[:, 0] <= MAX_BLIND_RANGE)
    if sights and all(sight.all_round for sight in sights):
        solids = transform(inverse(pose), drivable.solids(STRIDE))
        tall = solids[(solids[:, 2] > TALL) & (solids[:, 2] < 2 * ABOVE)]
        walled = _Raster(tall, reach + half, THICK).holds(lanes[:, middle]) & (along <= limits)
        doubtful = minimum_filter1d(~met[:, middle] & ~walled.any(axis=1), 2, mode='wrap')
        good &= ~maximum_filter1d(doubtful, 2 * WIDE_BERTH + 2, mode='wrap')
    if not (good.any() or sights):
        return np.empty((0, 3))

    lasts = (along * (seen & (along <= (1 + NEXT_RING) * firsts[..., None]))).max(axis=2)
    footprint = lanes[:, middle, along <= half].reshape(-1, 2)
    flat = np.concatenate([lanes[good][along <= lasts[good, :, None]], footprint])
    points = transform(pose, np.column_stack([flat, np.zeros(len(flat))]))
    if sights:
        area = terrain.area(window)
        cells = area.to_world(area.places[~area.blocked])
        x, y, z = transform(inverse(pose), cells).T
        beyond = (np.hypot(x, y) < limits.max() + OVERLAP) & (np.abs(z) <= robot.step)
        points = np.concatenate([points, cells[beyond]])
    return _clear_of_drops(_one_per_cell(points, robot.resolution), drivable, robot.step)


class BlindZone:
    """The presumed ground around the robot's first pose.

    It only shrinks once the robot has moved, since the ground around later poses has been seen.
    """

    def __init__(self) -> None:
        self.at_rest, self._points = False, np.empty((0, 3))
        self._first = self._last = self._heading = np.zeros(3)
        self._time = self._drawn = -np.inf
        self._draws: list[np.ndarray] = []  # the newest first

    def update(
        self, terrain: Terrain, pose: np.ndarray, sights: Sequence[Sight], time: float
    ) -> Terrain:
        """Return the terrain with the zone added.

        A pose that is on neither seen nor presumed ground starts a new zone.
        """
        position, robot, here = pose[:3, 3], terrain.robot, Window.around(pose[:3, 3])
        if length(position - self._last) > AT_REST + MAX_SPEED * abs(time - self._time):
            self.at_rest, self._points = False, np.empty((0, 3))
        self._last, self._time = position, time
        self.at_rest &= bool(length(position - self._first) < AT_REST)
        if not self.at_rest:
            reach = (1 + NEXT_RING) * blind_range(sights, pose) + OVERLAP
            near = self._points[length(self._points[:, :2] - position[:2]) < reach]
            self._points = _clear_of_drops(near, terrain.drivable_in(here), robot.step)
            presuming = terrain.presuming(self._points)
            if ground_cell(presuming.area(here), position) >= 0:
                return presuming
            self.at_rest, self._first, self._drawn, self._draws = True, position, -np.inf, []
        if abs(time - self._drawn) > REDRAW or pose[:3, 0] @ self._heading < 0.99:
            self._draws = [blind_zone(terrain, pose, sights), *self._draws[: DRAWS - 1]]
            self._points = np.concatenate(self._draws)
            self._drawn, self._heading = time, pose[:3, 0]
        return terrain.presuming(self._points)


class _Raster:
    """A bitmap around the origin that marks everything within `width` of the points."""

    def __init__(self, points: np.ndarray, reach: float, width: float) -> None:
        self._middle = int(reach / STRIDE) + 2
        marked = np.zeros((2 * self._middle + 1,) * 2, bool)
        marked[self._cells(points[length(points[:, :2]) < reach])] = True
        self._marked = binary_dilation(marked, iterations=round(width / STRIDE))

    def _cells(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple((points[..., k] / STRIDE + (self._middle + 0.5)).astype(int) for k in (0, 1))

    def holds(self, points: np.ndarray) -> np.ndarray:
        return self._marked[self._cells(points)]


def _seen_ground(drivable: Drivable) -> np.ndarray:
    """Return points on the ground's nodes and edges.

    Triangles would not do: at rest, a LiDAR's rings have none between them.
    """
    paths = drivable.paths[length(np.subtract(*drivable.centres[drivable.paths.T])) < LONGEST_EDGE]
    return np.concatenate([drivable.centres[drivable.nodes], drivable.along(paths, STRIDE)])


def _open_ground(terrain: Terrain, window: Window) -> np.ndarray:
    """Return the cells that the robot can cover as points, leaving out tiny components."""
    area = terrain.area(window)
    sizes = area.regions.areas[area.regions.of_cells] * np.isfinite(area.costs)
    cells = area.within_reach(np.flatnonzero(sizes > 0.2 * sizes.max(initial=0)))
    return area.to_world(area.places[cells])


def _ground_plane(pose: np.ndarray, ground: np.ndarray, step: float, wary: bool) -> np.ndarray:
    """Return the robot's pose or its levelled pose, whichever fits more ground points.

    The robot's tilt may come from a ramp, or only from a jolt.
    """
    planes = [
        _lowered_to_ground(each, transform(inverse(each), ground), step, wary)
        for each in (make_pose(pose[:3, 3]), pose)
    ]
    heights = [transform(inverse(each), ground)[:, 2] for each in planes]
    return planes[np.argmax(np.sum(np.abs(heights) <= step, axis=1))]


def _lowered_to_ground(pose: np.ndarray, ground: np.ndarray, step: float, wary: bool) -> np.ndarray:
    """Return the pose, lowered to the ground around it. `ground` is in the pose's frame.

    A robot's frame may be above the ground. With `wary`, the lower ground must lie on opposite
    sides of the robot, since on one side only it may be a drop.
    """
    x, y, z = ground[length(ground[:, :2]) < MAX_BLIND_RANGE].T
    under = (z < BELOW) & (z > -(BELOW if wary else ABOVE))
    if not under.any() or np.mean(np.abs(z[under]) <= step) > 0.2:
        return pose
    eighths = np.unique(np.floor(np.arctan2(y, x)[under] * 4 / np.pi)) % 4
    if wary and len(np.unique(eighths)) == len(eighths):  # no two are opposite
        return pose
    lowered = pose.copy()
    lowered[:3, 3] += np.median(z[under]) * pose[:3, 2]
    return lowered


def _blind_ranges(
    pose: np.ndarray, turn: np.ndarray, sights: Sequence[Sight], level: np.ndarray
) -> np.ndarray:
    """Return, for each heading, the metres from the robot at which a sensor first sees ground.

    `turn` is the robot's rotation when the sights were placed; `pose` may have been levelled since.
    """
    robot = pose.copy()
    robot[:3, :3] = turn
    nearest = np.inf if sights else length(level[:, :2]).min(initial=np.inf) + RAGGED
    begins = np.full(BEARINGS, nearest)
    for sight in sights:
        offset = transform(inverse(pose), sight.origin)[:2]
        ahead = _HEADINGS @ offset if sight.all_round else length(offset)  # a camera has to turn
        begins = np.minimum(begins, sight.blind_range(robot) + ahead)
    return np.minimum(begins, 2 * MAX_BLIND_RANGE)


def _one_per_cell(points: np.ndarray, resolution: float) -> np.ndarray:
    """Keep one point per cell. If cells are finer than STRIDE, fill those in between too."""
    parts = int(np.ceil(STRIDE / resolution))
    shifts = np.mgrid[:parts, :parts, :1].reshape(3, -1).T - ((parts - 1) / 2, (parts - 1) / 2, 0)
    points = (points[:, None] + shifts * STRIDE / parts).reshape(-1, 3)
    x, y = (
        np.floor((points[:, :2] - Window.around(points).snapped(resolution).low) / resolution)
        .astype(int)
        .T
    )
    owners = np.full((x.max() + 1, y.max() + 1), -1)
    owners[x, y] = np.arange(len(points))
    return points[owners[owners >= 0]]


def _clear_of_drops(points: np.ndarray, drivable: Drivable, step: float) -> np.ndarray:
    if not len(points):
        return points
    depths = points[:, 2].min() - drivable.centres[:, 2]
    near = Window.around(points, BESIDE_DROP).holds(drivable.centres)
    lower = drivable.centres[near & (depths > 1.5 * step) & (depths < ABOVE), :2]
    if not len(lower):
        return points
    return points[
        np.isinf(cKDTree(lower).query(points[:, :2], distance_upper_bound=BESIDE_DROP)[0])
    ]
