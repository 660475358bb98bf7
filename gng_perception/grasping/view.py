"""What grasps are planned in: the graph, and the space that the last cloud showed to be free."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.geometry import transform, unit
from gng_perception.scene import SceneGraph, Segments, Surface
from gng_perception.sensing._range_image import RangeImage
from gng_perception.sensing.sensor import range_image_for
from gng_perception.shapes.recall.cloud import LabelledCloud, Viewpoint

# Metres. A node this near to the end of its ray is in the cloud too.
IN_VIEW = 0.02
# Metres. A surface that is out of view hides no ray, so it is taken to be this thick.
THICKNESS = 0.03


@dataclass(frozen=True, eq=False)
class View:
    """All in the graph's frame. The robot's own points hide things, but are no obstacles."""

    graph: SceneGraph
    points: np.ndarray
    labels: np.ndarray
    body: np.ndarray
    viewpoint: Viewpoint

    @classmethod
    def of(cls, graph: SceneGraph, segments: Segments) -> View:
        seen_from = Viewpoint.of(segments.points, segments.origin)
        viewpoint = Viewpoint(transform(segments.pose, seen_from.position), seen_from.has_rays)
        points = transform(segments.pose, segments.points.astype(float))
        return cls(graph, points, segments.labels, segments.body, viewpoint)

    @cached_property
    def cloud(self) -> LabelledCloud:
        return LabelledCloud(self.points, self.labels, self.viewpoint)

    @cached_property
    def solids(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that the hand must not touch, and their labels. The graph adds those that
        were seen earlier, from elsewhere."""
        graph, beyond = self.graph, self.depths_beyond(self.graph.positions)
        unseen, out = ~(np.abs(beyond) < IN_VIEW), np.isnan(beyond) & self.viewpoint.has_rays
        backs = graph.positions[out] - THICKNESS * graph.normals[out]
        points = self.points[~self.body], graph.positions[unseen], backs
        labels = self.labels[~self.body], graph.labels[unseen], np.zeros(len(backs), np.uint32)
        return np.concatenate(points), np.concatenate(labels)

    @cached_property
    def up(self) -> np.ndarray:
        """The supports' usual normal, or zeros if there are none."""
        normals = self.graph.normals[self.graph.surfaces == Surface.SUPPORT]
        return unit(np.median(normals, axis=0)) if len(normals) else np.zeros(3)

    def normals_at(self, points: np.ndarray, object_id: int) -> np.ndarray:
        """Those of the object's nearest nodes, or zeros if the graph has none of it."""
        rows = np.flatnonzero(self.graph.labels == object_id)
        if not len(rows):
            return np.zeros_like(points)
        tree = cKDTree(self.graph.positions[rows], balanced_tree=False, compact_nodes=False)
        return self.graph.normals[rows[tree.query(points)[1]]]

    def depths_beyond(self, points: np.ndarray) -> np.ndarray:
        """How far behind each point its ray ended: negative if it is hidden, NaN for no return."""
        if not self.viewpoint.has_rays:
            return np.full(points.shape[:-1], np.nan)
        rays = (points - self.viewpoint.position).reshape(-1, 3)
        return self._image.depths_beyond(rays).reshape(points.shape[:-1])

    @cached_property
    def _image(self) -> RangeImage:
        rays = self.points - self.viewpoint.position
        image = range_image_for(rays[:: 1 + len(rays) // 300])
        image.fill(rays)
        return image
