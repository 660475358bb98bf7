"""A picture of one recall: the cue, its result, the energy on the way and the free-energy map."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gng_perception.memory.free_energy import FreeEnergyMap
from gng_perception.memory.hopfield import Recall

CELL_COLOURS = ListedColormap(['white', '0.75', '#1b2a41'])  # off, unobserved, on
MAX_ROWS = 20


def plot_recall(cue: np.ndarray, recall: Recall, landscape: FreeEnergyMap) -> Figure:
    figure = Figure((11, 4.6), layout='constrained')
    panels = figure.subplot_mosaic('crm;eem', gridspec_kw={'width_ratios': (1, 1, 3.2)})
    for key, title, cells in (('c', 'cue', cue), ('r', recall.outcome.value, recall.state)):
        panels[key].imshow(cells, cmap=CELL_COLOURS, vmin=-1, vmax=1)
        panels[key].set(title=title, xticks=[], yticks=[])
    panels['e'].plot(recall.energies, marker='.')
    panels['e'].set(xlabel='sweep', ylabel='energy')
    panels['e'].xaxis.set_major_locator(MaxNLocator(integer=True))
    _plot_map(panels['m'], landscape)
    return figure


def _plot_map(axes: Axes, landscape: FreeEnergyMap) -> None:
    shown = np.sort(np.argsort(-landscape.cue_overlaps)[:MAX_ROWS])
    rows = np.arange(len(shown))
    energies = np.ma.masked_invalid(landscape.free_energy[shown])
    mesh = axes.pcolormesh(landscape.bin_edges, np.arange(len(shown) + 1) - 0.5, energies)
    axes.plot(landscape.cue_overlaps[shown], rows, 'D', c='crimson', mec='white', label='the cue')
    labels = [f'{landscape.names[row]} ({landscape.shares[row]:.0%})' for row in shown]
    axes.set_yticks(rows, labels, parse_math=False)
    axes.set(
        title=f'Samples at temperature {landscape.temperature:g}',
        xlabel='overlap with the pattern',
        ylabel='pattern (share of the samples nearest to it)',
        ylim=(len(shown) - 0.5, -0.5),
    )
    axes.legend(loc='lower left')
    axes.figure.colorbar(mesh, ax=axes, label='free energy')
