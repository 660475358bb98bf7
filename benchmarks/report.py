"""Time, memory and tables, for all benchmarks."""

from __future__ import annotations

import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def cpu_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median CPU time of `work`, over all threads of this process."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return sorted(times)[len(times) // 2]


def command_seconds(*words: object) -> float:
    """The CPU time of a whole command, with its start-up."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    subprocess.run([*map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return used() - before


def gng_seconds(*arguments: object) -> float:
    return command_seconds(Path(sys.executable).with_name('gng'), *arguments)


def megabytes(kind: str = 'VmRSS', pid: int | str = 'self') -> float:
    """A process's resident memory, or with VmHWM its peak."""
    return int(re.findall(rf'{kind}:\s*(\d+)', Path(f'/proc/{pid}/status').read_text())[0]) / 1024


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, ready for docs/benchmarks.md."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ['-' * width for width in widths])
    print(f'\n{title}\n')
    for row in cells:
        print('|', ' | '.join(map(str.ljust, row, widths)), '|', flush=True)


def span(values: Iterable[float], form: str = '.1%') -> str:
    ordered = sorted(values)
    return ' to '.join(dict.fromkeys(format(each, form) for each in (ordered[0], ordered[-1])))
