"""Which way the normals point, in a cloud that does not say where it was seen from."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edge_vectors
from gng_perception.geometry import dot, unit

# The least agreement between two normals for one's side to be passed to the other.
LEAST_AGREEMENT = 0.7


def consistent_signs(
    positions: np.ndarray, normals: np.ndarray, edges: np.ndarray, viewpoint: np.ndarray
) -> np.ndarray:
    """1 or -1 for each normal, so that neighbours agree and most of each part faces the viewpoint.

    A cloud that was merged from several sensors has faces that no one viewpoint sees.
    """
    count = len(positions)
    along = unit(edge_vectors(edges, positions))
    first, second = at_ends(edges, normals)
    # On a circular arc, each end's normal is the other's mirror image. That holds round corners.
    agreement = dot(first, second) - 2 * dot(first, along) * dot(second, along)
    sure = np.flatnonzero(np.abs(agreement) > LEAST_AGREEMENT)
    sure = sure[np.argsort(-np.abs(agreement[sure]), kind='stable')]
    ranks = coo_matrix((np.arange(1.0, len(sure) + 1), edges[sure].T), (count, count))
    tree = sure[minimum_spanning_tree(ranks).data.astype(int) - 1]

    # Node i as it is and node i + count, flipped, are each joined to what they agree with.
    a, b = edges[tree].T
    flip = count * (agreement[tree] < 0)
    links = np.column_stack([np.r_[a, a + count], np.r_[b + flip, b + count - flip]])
    sides = connected_parts(2 * count, links.astype(np.int64))
    facing = dot(normals, unit(viewpoint - positions))
    votes = np.bincount(sides, np.r_[facing, -facing])
    return np.where(votes[sides[:count]] >= 0, 1.0, -1.0)
