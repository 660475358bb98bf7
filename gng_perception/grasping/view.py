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

# Metres. A node this close to the return in its direction is already represented by the cloud.
IN_VIEW = 0.02
# Metres. The thickness assumed for surfaces out of view, whose far side no ray can test.
THICKNESS = 0.03


@dataclass(frozen=True, eq=False)
class View:
    """A graph and a cloud, in the graph's frame. The robot occludes, but is no obstacle."""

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
        """The obstacle points and labels: the cloud's, and the nodes that it does not show."""
        graph, beyond = self.graph, self.depths_beyond(self.graph.positions)
        unseen, out = ~(np.abs(beyond) < IN_VIEW), np.isnan(beyond) & self.viewpoint.has_rays
        backs = graph.positions[out] - THICKNESS * graph.normals[out]
        points = self.points[~self.body], graph.positions[unseen], backs
        labels = self.labels[~self.body], graph.labels[unseen], np.zeros(len(backs), np.uint32)
        return np.concatenate(points), np.concatenate(labels)

    @cached_property
    def up(self) -> np.ndarray:
        """The median normal of the support nodes, or zeros if there are none."""
        normals = self.graph.normals[self.graph.surfaces == Surface.SUPPORT]
        return unit(np.median(normals, axis=0)) if len(normals) else np.zeros(3)

    def normals_at(self, points: np.ndarray, object_id: int) -> np.ndarray:
        """The normal of the object's nearest node to each point; zeros if it has no nodes."""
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
