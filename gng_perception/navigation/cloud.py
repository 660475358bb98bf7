"""A graph for a whole map's cloud, which has no viewpoint for a `SceneModel` to measure from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from gng_perception.gas import Graph, Network
from gng_perception.geometry import dot, unit
from gng_perception.navigation.drivable import upward_normals

# Metres: the voxel size for downsampling, and the least spacing of nodes.
VOXEL, LEAST_SPACING = 0.04, 0.1
# A patch is this many points. Where the cloud is sparse, its radius sets the nodes' spacing.
PATCH = 10
# In patch radii: the node spacing, and the widest gap that is bridged as a sampling accident.
SPACING, WIDEST_GAP = 0.8, 3.6
# An edge passes through a surface if, at both ends, the sine of its angle to the surface exceeds
# this.
THROUGH = 0.5


@dataclass(frozen=True, eq=False)
class CloudGraph(Graph):
    normals: np.ndarray  # (k, 3) unit vectors, none of which points down


def graph_of_cloud(points: ArrayLike) -> CloudGraph:
    """Cover (n, 3) points, in metres and with z up, with nodes, and join adjacent ones."""
    cloud = _thinned(np.asarray(points, float))
    tree, network = cKDTree(cloud, balanced_tree=False), Network()
    distances, patches = tree.query(cloud, PATCH)
    # The median over a patch, so that a stray point does not cover a wide area.
    radii = np.maximum(np.median(distances[patches, -1], axis=1), LEAST_SPACING / SPACING)
    seeds = network.cover(cloud, SPACING * radii)
    if len(seeds) <= 2 * PATCH:
        raise ValueError('the points are too few or too close together for a map in metres')
    normals = upward_normals(cloud[patches[seeds]])

    # Averaging a node's points removes their noise.
    positions, winners = network.positions(), network.nearest_two(cloud)[:, 0]
    wins = np.maximum(np.bincount(winners, minlength=len(seeds)), 1)
    for axis, offsets in enumerate((cloud - positions[winners]).T):
        positions[:, axis] += np.bincount(winners, offsets, len(seeds)) / wins
    network.place(positions)

    network.link(network.nearest_two(cloud))
    return CloudGraph(positions, _edges(network, normals, radii[seeds]), network.ids(), normals)


def _edges(network: Network, normals: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the edges, after also linking the nodes nearest to midpoints of nearby node pairs.

    The cloud alone is too sparse to produce every edge.
    """
    positions = network.positions()
    gaps, near = cKDTree(positions).query(positions, range(2, 2 * PATCH + 2))
    rows, columns = np.nonzero(gaps < WIDEST_GAP * np.minimum(radii[:, None], radii[near]))
    pairs = np.column_stack([rows, near[rows, columns]]).astype(np.intc)
    closest = network.nearest_two(0.55 * positions[pairs[:, 0]] + 0.45 * positions[pairs[:, 1]])

    # The two faces of a thin floor or wall are near each other too, but must not be joined.
    around = normals[near[:, :PATCH]]
    facing = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 2]

    def steepness(edges: np.ndarray) -> np.ndarray:
        along = unit(np.subtract(*positions.take(edges.T, axis=0)))
        return np.abs(dot(along, facing.take(edges.T, axis=0))).min(axis=0)

    network.link(closest)
    hidden = pairs[steepness(closest) > THROUGH]  # a node of the other face won the midpoint
    network.link(hidden[steepness(hidden) < 0.1])
    edges = network.edges()
    return edges[steepness(edges) < THROUGH]


def _thinned(cloud: np.ndarray) -> np.ndarray:
    if cloud.ndim != 2 or cloud.shape[1] != 3:
        raise ValueError(f'a map needs points of shape (n, 3), not {cloud.shape}')
    cloud = cloud[np.isfinite(cloud).all(axis=1)]
    voxels = np.floor(cloud / VOXEL)
    order = np.lexsort(voxels.T)
    cloud = cloud[order[np.diff(voxels[order], axis=0, prepend=np.inf).any(axis=1)]]
    if len(cloud) <= PATCH:
        raise ValueError('the points are too few or too close together for a map in metres')
    return cloud
