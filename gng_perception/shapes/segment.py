"""One object of a labelled cloud, with what the sensor saw around it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import frame_around, length, make_pose, unit
from gng_perception.shapes.colours import colour_cues
from gng_perception.shapes.depth_image import IDENTITY, DepthImage, project
from gng_perception.shapes.sampling import centroid, voxel_ids

SURROUNDINGS = 2.0  # the radius of the backdrop that is kept, in the object's radii
MAX_ANGLE = 1.2  # radians from the object's middle, beyond which a pinhole image is of no use
PIXELS_ACROSS = 56  # across an object; finer takes longer and resolves only noise
PATCH = 0.016  # radians; errors are averaged over patches this wide


@dataclass(frozen=True, eq=False)
class Segment:
    """An object's points in its view frame: the origin is the viewpoint, and z points at it."""

    pose: np.ndarray  # from the view frame to the cloud's
    points: np.ndarray
    backdrop: np.ndarray  # the other points in about the same direction
    backdrop_labels: np.ndarray
    has_rays: bool = True  # if not, the viewpoint is a guess and no space is known to be free
    colours: np.ndarray | None = None  # uint8 RGB of the points

    @classmethod
    def seen_from(
        cls,
        viewpoint: np.ndarray,
        points: np.ndarray,
        backdrop: np.ndarray,
        labels: np.ndarray,
        has_rays: bool = True,
        colours: np.ndarray | None = None,
    ) -> Segment:
        """A segment from points in the cloud's frame."""
        pose = make_pose(viewpoint)
        ahead = centroid(points) - viewpoint
        pose[:3, :3] = axes = frame_around(unit(ahead)) if ahead.any() else np.eye(3)
        points, backdrop = (points - viewpoint) @ axes, (backdrop - viewpoint) @ axes
        return cls(pose, points, backdrop, labels, has_rays, colours)

    @cached_property
    def centre(self) -> np.ndarray:
        return centroid(self.points)

    @cached_property
    def distance(self) -> float:
        return max(float(length(self.centre)), 1e-3)

    @cached_property
    def radius(self) -> float:
        return max(float(length(self.points - self.centre).max()), 1e-3)

    @cached_property
    def reach(self) -> float:
        """How far from the z axis the backdrop goes, as x/z."""
        return float(np.tan(surroundings_angle(self.radius, self.distance)))

    @cached_property
    def rays(self) -> np.ndarray:
        return project(self.points)

    @cached_property
    def backdrop_rays(self) -> np.ndarray:
        return project(self.backdrop)

    @cached_property
    def patches(self) -> np.ndarray:
        """Each point's patch. Patches are by direction, which noise in range does not change."""
        return voxel_ids(self.rays[:2].T, PATCH)

    @cached_property
    def solid_angle(self) -> float:
        """The object's solid angle, counted in squares that bridge the gaps between rays."""
        square = self.radius / self.distance * max(0.1, 3 / len(self.points) ** 0.5)
        return float(voxel_ids(self.rays[:2].T, square).max() + 1) * square**2

    @cached_property
    def ray_spacing(self) -> float:
        return (self.solid_angle / len(self.points)) ** 0.5

    @cached_property
    def colour_cues(self) -> np.ndarray | None:
        return None if self.colours is None else colour_cues(self.colours)

    @cached_property
    def image(self) -> DepthImage:
        """A depth image of object and backdrop. The object's rays have the first indices."""
        pixel = max(self.ray_spacing * 0.7, self.reach / 60)
        return DepthImage.draw(np.hstack([self.rays, self.backdrop_rays]), pixel, self.reach, 3)

    def sees_through(
        self, points: np.ndarray, margin: float, to_view: np.ndarray = IDENTITY
    ) -> np.ndarray:
        """Whether the sensor measured something more than `margin` beyond each point.

        No return says nothing, since the surface may be black or shiny.
        """
        return self.image.is_behind(points, margin, to_view) & self.has_rays

    def thinned(self) -> Segment:
        """A copy with one point for each pixel, so that dense and sparse clouds count alike."""
        width = min(2 * self.radius / self.distance, self.reach)
        pixel = width / PIXELS_ACROSS
        if not self.has_rays:  # points may then lie behind each other
            own = np.unique(voxel_ids(self.points, pixel * self.distance), return_index=True)[1]
        else:
            own = _one_per_pixel(self.rays, pixel, width)
        others = _one_per_pixel(self.backdrop_rays, max(pixel, self.reach / 50), self.reach)
        if not len(own):
            return self
        return Segment(
            self.pose,
            self.points.take(own, axis=0),
            self.backdrop.take(others, axis=0),
            self.backdrop_labels.take(others),
            self.has_rays,
            None if self.colours is None else self.colours.take(own, axis=0),
        )

    def keeping(self, kept: np.ndarray) -> Segment:
        """A copy with the points that are not `kept` moved to the backdrop."""
        dropped = self.points.compress(~kept, axis=0)
        return Segment(
            self.pose,
            self.points.compress(kept, axis=0),
            np.vstack([self.backdrop, dropped]),
            np.append(self.backdrop_labels, np.zeros(len(dropped), self.backdrop_labels.dtype)),
            self.has_rays,
            None if self.colours is None else self.colours.compress(kept, axis=0),
        )


def surroundings_angle(radius: float, distance: float) -> float:
    return min(float(np.arctan2(SURROUNDINGS * radius + 0.02, distance)), MAX_ANGLE)


def _one_per_pixel(rays: np.ndarray, pixel: float, reach: float) -> np.ndarray:
    """The index of the first ray in each pixel. Taking the nearest would bias the depth."""
    level = np.vstack([rays[:2], np.ones(rays.shape[1])])
    return DepthImage.draw(level, pixel, reach).visible
