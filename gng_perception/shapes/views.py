"""Templates taught by showing: views of an object, and the closed surface that they suggest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from gng_perception.geometry import frame_around, inverse, length, transform, unit
from gng_perception.shapes.sampling import voxel_centroids
from gng_perception.shapes.segment import Segment
from gng_perception.shapes.support import Observation, Support
from gng_perception.shapes.surface import TemplateSurface, scan_discs, with_normals

VOXEL = 0.0035  # of the range; a view's points are averaged in cubes of this size


@dataclass(frozen=True, eq=False)
class View:
    """One look at an object. Views with the same `part` have been joined, and share a frame."""

    points: np.ndarray  # in a frame whose origin is the sensor
    backdrop: np.ndarray
    support: Support
    pose: np.ndarray  # from that frame to the part's
    part: int = 0
    colours: np.ndarray | None = None  # uint8 RGB of the points

    @classmethod
    def of(cls, segment: Segment, support: Support) -> View:
        """A view in a new part, with its origin on the support and x away from the sensor."""
        columns = [each for each in (segment.points, segment.colours) if each is not None]
        means = voxel_centroids(np.hstack(columns), VOXEL * segment.distance)
        up = support.plane.normal
        points, colours = means[:, :3].copy(), np.rint(means[:, 3:]).astype(np.uint8)
        away = segment.centre - up * (up @ segment.centre)
        away = unit(away) if length(away) > 1e-6 else frame_around(up)[:, 0]
        pose = np.eye(4)
        pose[:3, :3] = away, np.cross(up, away), up
        across = points @ pose[:2, :3].T
        pose[:3, 3] = *(-(across.min(axis=0) + across.max(axis=0)) / 2), -support.plane.offset
        backdrop = segment.thinned().backdrop if segment.has_rays else points[:0]
        return cls(points, backdrop, support, pose, colours=colours if colours.size else None)

    @property
    def placed(self) -> np.ndarray:
        """The points in the part's frame."""
        return transform(self.pose, self.points)

    @cached_property
    def segment(self) -> Segment:
        labels = np.zeros(len(self.backdrop), int)
        return Segment.seen_from(np.zeros(3), self.points, self.backdrop, labels, len(labels) > 0)

    @property
    def to_part(self) -> np.ndarray:
        """From the segment's view frame to the part's."""
        return self.pose @ self.segment.pose

    @property
    def observation(self) -> Observation:
        return Observation(
            self.segment.thinned(), (self.support.moved(inverse(self.segment.pose)),)
        )


def surface_of(views: Sequence[View]) -> TemplateSurface:
    """The surface that the views of one part show, closed by guessed discs."""
    discs, spacing = scan_discs(np.vstack([view.placed for view in views]), 2500)
    guessed = _hidden_boundary(discs[:, :3], spacing, views)
    guessed = np.vstack([guessed, discs[0, :3] * (1, 1, 0)])  # at least one, on the support
    surface = TemplateSurface.of_discs(
        np.vstack([discs, with_normals(guessed)]), spacing, len(discs)
    )
    painted = [(view.placed, view.colours) for view in views if view.colours is not None]
    return surface.painted(*map(np.vstack, zip(*painted, strict=True))) if painted else surface


def _hidden_boundary(points: np.ndarray, spacing: float, views: Sequence[View]) -> np.ndarray:
    """Points on the unseen sides of the solid: the volume under `points`, less the free space."""
    corner = np.append(points[:, :2].min(axis=0) - 2.5 * spacing, -spacing / 2)
    cells = np.maximum((points - corner) / spacing, 0).astype(int)
    tops = np.zeros(cells[:, :2].max(axis=0) + 3, int)
    np.maximum.at(tops, (cells[:, 0], cells[:, 1]), cells[:, 2] + 1)
    solid = np.arange(tops.max()) < ndimage.grey_closing(tops, 3)[..., None]
    centres = corner + spacing * (np.argwhere(solid) + 0.5)
    free = np.zeros(len(centres), bool)
    for view in views:
        margin = spacing + 3 * view.support.noise
        free |= view.segment.sees_through(centres, margin, inverse(view.to_part))
    solid[solid] = ~free
    boundary = corner + spacing * (np.argwhere(solid & ~ndimage.binary_erosion(solid)) + 0.5)
    return boundary[cKDTree(points).query(boundary)[0] > 1.3 * spacing]
