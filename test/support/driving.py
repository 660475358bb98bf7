"""How well a robot could drive where a real LiDAR was driven. The benchmarks use it too."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from courses import length_of
from scipy.spatial import cKDTree
from street_scans import clips, description

from gng_perception import SceneModel
from gng_perception.geometry import length, transform
from gng_perception.navigation import plan_route

# In scans. The first ones pass over the sensor's own blind spot.
FIRST, PERIOD, BACK, AHEAD = 30, 10, 12, 20
# The square under the sensor in which the ground must have no gap, in metres.
UNDER = np.mgrid[-1:1.1:0.25, -1:1.1:0.25].reshape(2, -1).T
# Metres: from the way, and over the road, for a node to be in the lane; and from all of a scan's
# points of that height, for it to be a trail.
LANE, HEIGHTS, DETACHED = 2.0, (0.25, 2.2), 1.5


@dataclass
class Drive:
    gaps: list[float] = field(default_factory=list)  # from a spot to a ground node, at most
    trails: list[int] = field(default_factory=list)  # nodes in the lane behind, where nothing is
    detours: list[float] = field(default_factory=list)  # a route over the way driven; inf for none


def drive(folder: Path, scans: int | None = None, **robot: float) -> Drive:
    frames = [scan.frame for scan in next(clips(folder))]
    way = np.array([f.pose[:3, 3] for f in frames]) - (0, 0, description(folder)['sensor_height'])
    scene, found = SceneModel(), Drive()
    for number, frame in enumerate(frames[:scans]):
        scene.update(frame.points, frame.stamp, frame.pose)
        if number < FIRST or number % PERIOD:
            continue
        graph, here = scene.graph, way[number]
        ground = cKDTree(graph.positions[graph.ground, :2])
        found.gaps.append(ground.query(here[:2] + UNDER)[0].max())
        points = transform(frame.pose, frame.points)
        things = cKDTree(_in_lane(points, way[:number], LANE + 1))
        nodes = _in_lane(graph.positions, way[:number], LANE)
        found.trails.append(int(np.sum(things.query(nodes)[0] > DETACHED)))
        for driven in way[number - BACK : number + 1][::-1], way[number : number + AHEAD + 1]:
            route = plan_route(graph, here, driven[-1], **robot)
            found.detours.append(np.inf if route is None else length_of(route) / length_of(driven))
    return found


def _in_lane(points: np.ndarray, way: np.ndarray, width: float) -> np.ndarray:
    """Those that would block it, seen from above."""
    offsets = points - way[cKDTree(way[:, :2]).query(points[:, :2])[1]]
    low, high = HEIGHTS
    blocking = (length(offsets[:, :2]) < width) & (low < offsets[:, 2]) & (offsets[:, 2] < high)
    return points[blocking, :2]
