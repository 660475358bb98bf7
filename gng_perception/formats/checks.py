"""The checks and limits that all readers share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from gng_perception.formats.point_layout import MAX_POINTS

MAX_BYTES = 2 * 1024**3
DAMAGED = 'the file is truncated or damaged'


@contextlib.contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    """Check that the file is within the limits, and put its name in any ValueError."""
    file = Path(path).expanduser()
    size = file.stat().st_size
    try:
        if file.is_dir():
            raise ValueError('this is a folder, not a file')
        if not size:
            raise ValueError('the file is empty')
        if size > MAX_BYTES:
            raise ValueError(f'the file is larger than the limit of {MAX_BYTES >> 30} GiB')
        yield file
    except ValueError as error:
        raise ValueError(f'{path}: {error}') from None


def check_count(points: int) -> None:
    if points < 1:
        raise ValueError('the file holds no points')
    if points > MAX_POINTS:
        raise ValueError(f'the file holds more than the limit of {MAX_POINTS:,} points')


def check_complete(found: int, expected: int, what: str = 'points') -> None:
    if found < expected:
        raise ValueError(f'{DAMAGED}: it has {found:,} of {expected:,} {what}')
