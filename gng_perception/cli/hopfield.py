"""`gng hopfield`: the associative memory by itself, on small two-dimensional patterns."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import numpy as np

    from gng_perception.memory import HopfieldMemory, Recall

SHARE = click.FloatRange(0, 1, max_open=True)
FILE = click.Path(dir_okay=False, path_type=Path)
TRIAL_CELLS = 35_000  # the comparison makes cues of about this many cells in all


@click.command()
@click.argument('patterns', type=FILE, required=False)
@click.option('--cue', metavar='NAME', help='The stored pattern to damage.  [default: the first]')
@click.option('--cue-file', type=FILE, help='Recall from the pattern in this file instead.')
@click.option('--flip', type=SHARE, default=0.15, show_default=True, help='Share of cells to flip.')
@click.option('--hide', type=SHARE, default=0.0, help='Share of cells to hide, from the bottom.')
@click.option('--rule', help='hebbian, storkey, projection or dense.  [default: dense]')
@click.option('--dynamics', help='synchronous, asynchronous or boltzmann.  [default: asynchronous]')
@click.option('--temperature', type=float, help='Of the boltzmann dynamics, and of the map.')
@click.option('--seed', type=int, help='Seeds the damage and the dynamics.')
@click.option('--plot', type=FILE, help='Draw the energy and the free-energy map to this file.')
def hopfield(
    patterns: Path | None,
    cue: str | None,
    cue_file: Path | None,
    flip: float,
    hide: float,
    plot: Path | None,
    **options: Any,
) -> None:
    """Recall a damaged pattern, and compare the storage rules.

    The patterns are the ten digits, or those in the text file PATTERNS. There each has a name
    and a colon on one line, and then rows of # (on), . (off) and ? (unobserved).

    \b
    Examples:
      gng hopfield --cue 3 --flip 0.2
      gng hopfield --rule hebbian --dynamics boltzmann --plot recall.png
      gng hopfield letters.txt --cue-file smudged.txt
    """
    import numpy as np

    from gng_perception.memory import HopfieldMemory, corrupt, digits, read_patterns

    if cue and cue_file:
        raise click.UsageError('give --cue or --cue-file, not both')
    stored = read_patterns(patterns) if patterns else digits()
    settings = {name: value for name, value in options.items() if value is not None}
    memory = HopfieldMemory(stored, **settings)
    if cue_file:
        start, *others = read_patterns(cue_file).values()
        if others:
            raise ValueError(f'{cue_file}: a cue file holds one pattern, not {len(others) + 1}')
    elif (name := cue or memory.names[0]) in stored:
        start = corrupt(stored[name], np.random.default_rng(memory.parameters.seed), flip, hide)
    else:
        raise ValueError(f'there is no pattern {cue!r}; the names are {", ".join(stored)}')

    recall = memory.recall(start)
    _show(start, recall)
    _compare(memory, flip, hide)
    if plot:
        from gng_perception.formats.atomic import replacing
        from gng_perception.memory import free_energy_map
        from gng_perception.viz.recall_picture import plot_recall

        warmth = {'temperature': settings['temperature']} if settings.get('temperature') else {}
        with replacing(plot) as scratch:
            figure = plot_recall(start, recall, free_energy_map(memory, start, **warmth))
            figure.savefig(scratch, format=plot.suffix[1:] or 'png')
        click.echo(f'\nwrote {plot}')


def _show(cue: np.ndarray, recall: Recall) -> None:
    from gng_perception.memory import draw

    for before, after in zip(['cue', *draw(cue)], ['recalled', *draw(recall.state)], strict=True):
        click.echo(f'{before:{max(cue.shape[1], 3)}}    {after}')
    name = '' if recall.name is None else f': {recall.name}'
    first, *_, last = recall.energies
    click.echo(f'\nEnded in {recall.outcome.value}{name}')
    click.echo(f'Energy went from {first:.2f} to {last:.2f} in {len(recall.energies) - 1} sweeps')


def _compare(memory: HopfieldMemory, flip: float, hide: float) -> None:
    from dataclasses import asdict

    from gng_perception.memory import RULES, HopfieldMemory
    from gng_perception.memory.pairwise import MAX_CELLS
    from gng_perception.memory.trials import make_trials, nearest_rate, recall_rate

    patterns, settings = memory.patterns, memory.parameters
    count = min(max(TRIAL_CELLS // patterns[0].size, 20), 1000)
    trials = make_trials(patterns, count, flip, hide, settings.seed)
    click.echo(f'\nOver {count} cues with {flip:.0%} of the cells flipped and {hide:.0%} hidden:\n')
    click.echo(f'{"rule":16}{"stable":>10}{"recalled":>10}')
    for rule in RULES if patterns[0].size <= MAX_CELLS else ['dense']:
        rival = HopfieldMemory(patterns, **asdict(settings) | {'rule': rule})
        stable = f'{sum(map(rival.is_stable, patterns))} of {len(patterns)}'
        click.echo(f'{rule:16}{stable:>10}{recall_rate(rival, trials):10.1%}')
    click.echo(f'{"nearest pattern":26}{nearest_rate(patterns, trials):10.1%}')
