"""Cards, pens and plates, which are within a support's noise. Colour proposes them.

One sample's height says nothing, but the mean of a patch tells a thing from a stain or a shadow.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from gng_perception.geometry import length
from gng_perception.geometry.planes import Plane
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.observation import ScanObservation
from gng_perception.sensing.colour import opponent

# A sample differs from the support around it by this contrast, and this many times the usual one.
CONTRAST, USUAL_CONTRASTS = 0.2, 4.0
# A sample is in a shadow if it is darker, and its hue changes by under this share of the darkening.
SHADE = 0.5
# A patch of LEAST_SAMPLES such samples is an object if its mean height is over THINNEST metres, and
# over ERRORS standard errors. A known object needs only KEPT of that height.
LEAST_SAMPLES, THINNEST, ERRORS, KEPT = 10, 0.001, 2.0, 0.6
# The support's colour and height are means over this many bins of the scan, or where it does not
# show there, over this many.
WINDOW, WIDE_WINDOW = 9, 41


def mark_flat_things(
    local: LocalGraph, seen: ScanObservation, matches: Matches, supports: list[Plane]
) -> None:
    """Put nodes on flat objects, and store the support's colour to tell their samples by."""
    scan, sight = seen.scan, seen.of(local)
    assert scan.colours is not None
    winners, was_flat = matches.pairs[:, 0], local.backdrops[:, 3] > 0
    # The middle of a known thing has no plane beside it.
    limits = matches.owners.thicknesses
    limits = np.where(was_flat & (limits == 0), local.thicknesses, limits).take(winners)
    local.backdrops[local.last_seen >= seen.previous_time] = 0
    on_plane, found = matches.owners_of(np.arange(len(winners)))[1], []
    on_plane |= was_flat.take(winners)
    for plane in supports:
        heights = plane.heights(scan.points)
        rows = np.flatnonzero(on_plane & (np.abs(heights) < 3 * limits))
        if len(rows) > WINDOW**2:
            samples = scan.bins[rows], opponent(scan.colours[rows]), heights[rows]
            raised, backdrops = _raised(*samples, was_flat[winners[rows]])
            found.append((rows[raised], backdrops[raised]))
    for rows, backdrops in found:
        matches.add_nodes(rows, sight.least_spacings(scan.ranges[rows], False))
        local.backdrops[matches.pairs[rows, 0]] = backdrops


def _raised(
    bins: np.ndarray, colours: np.ndarray, heights: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mask of a support's samples that are on things; and for each, a row of `Nodes.backdrops`."""
    rows, columns = (bins - bins.min(axis=0)).T
    shape = rows.max() + 1, columns.max() + 1
    cells, values = rows * shape[1] + columns, np.column_stack([colours, heights])
    # At first the support is what has its commonest hue, for the light on it may vary.
    contrasts = length((colours - np.median(colours[::16], axis=0)) * (1, 1, 0.4))
    for _ in range(2):
        plain = contrasts < max(CONTRAST, USUAL_CONTRASTS * np.median(contrasts[::16])) / 2
        means, shown = _local_means(cells[plain], values[plain], shape)
        means = means.take(cells, axis=0)
        contrasts = length(change := colours - means[:, :3])
    least = max(CONTRAST, USUAL_CONTRASTS * np.median(contrasts[::16]))
    shaded = np.hypot(change[:, 0], change[:, 1]) < -SHADE * change[:, 2]
    differs, rises = (contrasts > least) & ~shaded, heights - means[:, 3]

    image = np.bincount(cells[differs], minlength=len(shown)).reshape(shape)
    patches = ndimage.label(image, np.ones((3, 3)))[0].take(cells) * differs
    # Only near the support's own samples is its height known.
    counted = shown.take(cells) & differs
    counts = np.bincount(patches, counted).clip(1)
    mean_rises = np.bincount(patches, rises * counted) / counts
    errors = rises[plain].std() / np.sqrt(counts / 4)  # neighbours err alike
    needed = np.maximum(THINNEST, ERRORS * errors)
    needed *= np.where(np.bincount(patches, known) > counts / 2, KEPT, 1)
    things = (counts >= LEAST_SAMPLES) & (mean_rises > needed)
    means[:, 3] = least
    return things[patches] & differs, means


def _local_means(
    cells: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of an image, the means of the values around it, and whether many are near."""
    size = shape[0] * shape[1]
    sums = [np.bincount(cells, column, size) for column in (*values.T, None)]
    image = np.array(sums, np.float32).reshape(-1, *shape)
    near, wide = (
        ndimage.uniform_filter(image, (0, side, side), mode='constant').reshape(-1, size)
        for side in (WINDOW, WIDE_WINDOW)
    )
    both = near + 0.01 * wide
    return (both[:-1] / both[-1].clip(1e-6)).T, near[-1] > 0.3
