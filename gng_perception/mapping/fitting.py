"""Fitting each node to its patch of the surface."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import at_ends, edges_among
from gng_perception.mapping._fitting import Patches, paint
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Ownership
from gng_perception.mapping.observation import ScanObservation
from gng_perception.mapping.orientation import consistent_signs


def fit_patches(local: LocalGraph, seen: ScanObservation, ownership: Ownership) -> np.ndarray:
    """Give each node in view its normal, spacing and colour, and move it onto its patch.

    Return the mask of the nodes whose patches are flat, and sampled all over.
    """
    scan, patches = seen.scan, Patches(local, seen, ownership)
    patches.mark_seen()
    normals = patches.measure_normals()
    if not scan.rays_known:
        # Under an overhang, such as a ball's, an edge to the table looks like a convex corner.
        edges = local.edges[np.equal(*at_ends(local.edges, local.planes > 0))]
        normals *= consistent_signs(local.positions, normals, edges, scan.origin)[:, None]
    patches.turn(normals)
    patches.weigh_steps(edges_among(local.edges, local.ground))
    patches.move()
    if scan.colours is not None:
        paint(scan.colours, ownership.owners, local.colours)
    return patches.resize()
