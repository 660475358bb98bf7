"""The stored patterns: a surface's occupancy grid from every direction and at every roll."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import frame_around, make_pose, upright_pose
from gng_perception.shapes._raster import splat
from gng_perception.shapes.colours import colour_pattern
from gng_perception.shapes.depth_image import DepthImage, project
from gng_perception.shapes.sampling import centroid, sphere_directions, subsample
from gng_perception.shapes.surface import TemplateSurface

# Views are about 17° apart and rolls 20°, which is within ICP's basin of convergence.
VIEWS, ROLLS = 150, 18
VIEW_RANGE = 5.0  # in the template's diameters
SIDE = 16  # cells along each edge of a grid
CELLS_ACROSS = 13  # cells across the template's diameter
DIMENSIONS = 48  # principal components that are kept of each template's patterns
MIN_OBSERVED = 0.5  # a view is stored if this share of it is measured, relative to the best view

VIEW_TURNS = np.array([frame_around(direction).T for direction in sphere_directions(VIEWS)])
ROLL_TURNS = np.array(
    [upright_pose((0, 0, 0), 2 * np.pi * k / ROLLS)[:3, :3] for k in range(ROLLS)]
)


@dataclass(frozen=True, eq=False)
class ViewPatterns:
    """The occupancy grids of one surface from all sides, each about its visible centroid."""

    cell: float  # metres
    views: np.ndarray  # which of VIEW_TURNS are stored
    centroids: np.ndarray  # of each view, in the surface's frame
    used: np.ndarray  # the cells that any pattern occupies
    basis: np.ndarray  # (used cells, DIMENSIONS)
    patterns: np.ndarray  # (views × ROLLS, DIMENSIONS)
    colour_grids: np.ndarray  # each view's colour histogram, or empty

    @classmethod
    def of(cls, surface: TemplateSurface) -> ViewPatterns:
        # Cell sizes come in steps, so that templates of about one size share a cue.
        cell = 2 ** (round(3 * np.log2(surface.size / CELLS_ACROSS)) / 3)
        visible = [_visible_discs(surface, turn, cell) for turn in VIEW_TURNS]
        observed = np.array([np.mean(discs < surface.observed) for discs in visible])
        views = np.flatnonzero(observed >= MIN_OBSERVED * observed.max())
        centroids, grids = np.empty((len(views), 3)), []
        totals = np.zeros(SIDE**3, np.float32)
        for row, view in enumerate(views):
            points = surface.points.take(visible[view], axis=0)
            centroids[row] = centroid(points)
            rolled = ROLL_TURNS @ VIEW_TURNS[view] @ (points - centroids[row]).T / cell
            grids.append(occupancy(rolled, SIDE).reshape(ROLLS, -1))
            totals += grids[-1].sum(axis=0)
        used = np.flatnonzero(totals > 0.002 * len(views))
        patterns = np.empty((len(views) * ROLLS, len(used)), np.float32)
        for grid, rows in zip(grids, np.split(patterns, len(views)), strict=True):
            grid.take(used, axis=1, out=rows, mode='clip')  # this mode writes without a buffer
        basis = _principal_axes(patterns)
        known = (discs[discs < surface.observed] for discs in map(visible.__getitem__, views))
        colours = [colour_pattern(surface.colours[d]) for d in known if len(surface.colours)]
        return cls(cell, views, centroids, used, basis, patterns @ basis, np.array(colours))

    def uprightness(self, up: np.ndarray) -> np.ndarray:
        """For each pattern, the cosine between the surface's z axis and `up` in the view frame."""
        return (VIEW_TURNS[self.views, :, 2] @ (up @ ROLL_TURNS).T).ravel()

    def poses(self, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """From the view frame to the surface's, for patterns whose centroids lie at `centres`."""
        views, rolls = np.divmod(rows, ROLLS)
        poses = np.tile(np.eye(4), (len(rows), 1, 1))
        turns = (ROLL_TURNS[rolls] @ VIEW_TURNS[self.views[views]]).transpose(0, 2, 1)
        poses[:, :3, :3] = turns
        poses[:, :3, 3] = self.centroids[views] - np.einsum('nij,nj->ni', turns, centres)
        return poses


def occupancy(clouds: np.ndarray, side: int) -> np.ndarray:
    """Occupancy grids of unit length. The square root weakens the effect of point density."""
    grids = splat(clouds, side)
    grids /= np.float32(clouds.shape[2])
    return np.sqrt(grids, out=grids)


def _visible_discs(surface: TemplateSurface, turn: np.ndarray, cell: float) -> np.ndarray:
    distance = VIEW_RANGE * surface.size
    pose = make_pose((0, 0, distance))
    pose[:3, :3] = turn
    pixel = max(cell / 2, 1.5 * surface.spacing) / distance
    return DepthImage.draw(project(surface.points, pose), pixel, 0.52 / VIEW_RANGE).visible


def _principal_axes(patterns: np.ndarray) -> np.ndarray:
    """The principal axes, by subspace iteration, which is much faster than a full SVD."""
    axes = subsample(patterns, DIMENSIONS).T
    for _ in range(2):
        axes = np.linalg.qr(patterns.T @ (patterns @ axes))[0]
    return np.ascontiguousarray(axes)
