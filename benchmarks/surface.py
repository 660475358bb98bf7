"""What learning gains over covering alone: the surface error at equal numbers of nodes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from street_scans import clips
from surfaces import Fit, fit

from benchmarks.report import table
from gng_perception.io.frames import Frame
from gng_perception.io.sources import open_source

# Covering gets this many tries to come within this share of the nodes that learning uses.
TRIES, TOLERANCE = 5, 0.03


def run(data: Path) -> None:
    desk = list(islice(open_source(data / 'tum_desk'), 30))
    drive = [scan.frame for scan in islice(next(clips(data / 'streets' / 'drive')), 12)]
    rows = []
    for name, frames, budgets in (
        ('tum_desk', desk, (500, 1000, 2000)),
        ('drive', drive, (1500, 3000, 6000)),
    ):
        for view_nodes in budgets:
            learned = fit(frames, view_nodes=view_nodes)
            covered = covering(frames, view_nodes, learned.nodes)
            cells = [
                (f'{each.nodes:,}', f'{1000 * each.error:.1f} mm') for each in (learned, covered)
            ]
            ratio = f'{learned.error / covered.error:.2f}'
            rows.append([name, f'{view_nodes:,}', *cells[0], *cells[1], ratio])
    table(
        'Surface error, beside covering alone with as many nodes in use',
        ['recording', 'view_nodes', 'in use', 'error', 'covering: in use', 'error', 'ratio'],
        rows,
    )


def covering(frames: Sequence[Frame], view_nodes: int, in_use: int) -> Fit:
    """Without learning, at the `view_nodes` that comes nearest to having this many in use."""
    fits = []
    for _ in range(TRIES):
        fits.append(fit(frames, view_nodes=view_nodes, steps_per_frame=0))
        if abs(fits[-1].nodes / in_use - 1) < TOLERANCE:
            break
        view_nodes = round(view_nodes * in_use / fits[-1].nodes)
    return min(fits, key=lambda each: abs(each.nodes - in_use))
