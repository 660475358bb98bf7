"""The fine nodes that are on no large plane, as merging and the background's score read them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas.graph import edges_among
from gng_perception.geometry import dot, frame_around
from gng_perception.mapping.view import GraphView
from gng_perception.sensing.colour import opponent
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.finder import Surfaces

# Metres: the elevation of what is this far from every plane, or farther.
ALOFT = 0.3


@dataclass(frozen=True, eq=False)
class Patches:
    graph: GraphView
    scan: Scan
    rows: np.ndarray  # in the graph
    edges: np.ndarray
    axes: np.ndarray  # 3×3, with up as the last column
    positions: np.ndarray  # relative to the sensor, along `axes`
    normals: np.ndarray
    spacings: np.ndarray
    elevations: np.ndarray  # the height over the nearest large plane
    beside: np.ndarray  # the height over a large plane that an edge leads to; NaN for none
    coloured: np.ndarray
    colours: np.ndarray  # opponent; zero without

    @classmethod
    def of(cls, graph: GraphView, chosen: np.ndarray, surfaces: Surfaces, scan: Scan) -> Patches:
        rows, axes = np.flatnonzero(chosen), frame_around(surfaces.up)
        points, planes = (
            graph.positions.take(rows, axis=0),
            surfaces.local_planes.take(rows, axis=0),
        )
        elevations, colours = np.full(len(rows), ALOFT), graph.colours.take(rows, axis=0)
        for plane in surfaces.planes.found.values():
            heights = plane.heights(points)
            np.minimum(
                elevations, heights, out=elevations, where=heights > -graph.thicknesses[rows]
            )
        beside, coloured = dot(points, planes[:, :3]) - planes[:, 3], colours[:, 3] > 0
        return cls(
            graph,
            scan,
            rows,
            (np.cumsum(chosen) - 1).take(edges_among(graph.edges, chosen)),
            axes,
            (points - scan.origin) @ axes,
            graph.normals.take(rows, axis=0) @ axes,
            graph.spacings[rows],
            elevations,
            np.where(dot(planes[:, :3], planes[:, :3]) > 0, beside, np.nan),
            coloured,
            opponent(colours) * coloured[:, None],
        )

    def depths_beyond(self, points: np.ndarray) -> np.ndarray:
        """How far behind each of these points the sensor's ray ended: NaN if it gave no return."""
        depths = self.scan.image.depths_beyond(points.reshape(-1, 3) @ self.to_image.T)
        return depths.reshape(points.shape[:-1])

    @property
    def to_image(self) -> np.ndarray:
        """The rotation from `axes` to the frame of the scan's range image."""
        return self.scan.pose[:3, :3].T @ self.axes


def squashed(values: np.ndarray) -> np.ndarray:
    """Map values into the range from -1 to 1, which keeps an outlier from swaying a score."""
    return values / (1 + np.abs(values))
