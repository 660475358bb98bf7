"""What every reader checks, and what Open3D does not."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gng_perception.formats.optional import require
from gng_perception.formats.point_layout import MAX_POINTS

MAX_BYTES = 2 * 1024**3
DAMAGED = 'the file is truncated or damaged'


@contextlib.contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    """Yield the path of a file that is worth opening, and name it in any ValueError."""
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


@contextlib.contextmanager
def strict_open3d(purpose: str) -> Iterator[Any]:
    """Yield Open3D, and raise where it would only print that it failed and return garbage."""
    open3d = require('open3d', purpose)
    warnings = io.StringIO()
    with (
        contextlib.redirect_stdout(warnings),
        no_native_stderr(),
        open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Warning),
    ):
        try:
            yield open3d
        except RuntimeError:
            raise ValueError(DAMAGED) from None
    if 'unable to' in warnings.getvalue().lower():
        raise ValueError(DAMAGED)


@contextlib.contextmanager
def no_native_stderr() -> Iterator[None]:
    """Libraries inside Open3D, such as its PLY parser, write straight to the descriptor."""
    original = os.dup(2)
    try:
        with open(os.devnull, 'wb') as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(original, 2)
        os.close(original)
