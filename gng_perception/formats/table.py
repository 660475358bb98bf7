"""Points as rows of text: CSV and XYZ, as programs, spreadsheets and people write them."""

from __future__ import annotations

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from gng_perception.formats.checks import check_count
from gng_perception.formats.point_layout import MAX_POINTS

# In order of precedence: beside any of the first three, a comma is a decimal mark.
_SEPARATORS = ';\t|, '
_MAX_TITLE_LINES = 100
_SYNONYMS = {
    'x': 'easting|points[:_]0',
    'y': 'northing|points[:_]1',
    'z': 'elevation|height|altitude|depth|points[:_]2',
}
_ASK_FOR_HEADER = 'name the columns x, y and z in a header line'


@dataclass(frozen=True)
class _Layout:
    start: int  # the index of the first line of numbers
    separator: str
    axes: list[int]  # the columns of x, y and, if there is one, z
    widths: range  # how many cells a row may have
    named: bool


def read_table(path: Path) -> np.ndarray:
    lines = path.read_text('utf-8-sig', 'replace').split('\n')
    if len(lines) > MAX_POINTS:
        check_count(sum(map(bool, lines)) - 1)
    layout = _find_layout(lines)
    points = np.frombuffer(array('d', _coordinates(lines, layout))).reshape(-1, len(layout.axes))
    counts_rows = len(points) > 3 and points[0, 0] in (0, 1) and (np.diff(points[:, 0]) == 1).all()
    if counts_rows and not layout.named and layout.widths.start > 3:
        raise ValueError(f'the first column may be x or a row number: {_ASK_FOR_HEADER}')
    return points


def _find_layout(lines: list[str]) -> _Layout:
    top = lines[:_MAX_TITLE_LINES]
    headers = [index for index, line in enumerate(top) if _names_axes(line)]
    for start in range(headers[0] + 1 if headers else 0, len(top)):
        if separator := _separator_of(top[start]):
            break
    else:
        raise ValueError('found no rows of two or more numbers in UTF-8 text')

    width = len(_trimmed(_split(top[start], separator)))
    for line in reversed(top[:start]):
        names = _trimmed(_split(line.lstrip('#/% '), separator))
        if axes := _axes_among(names):
            widths = range(max(width, max(axes) + 1), max(width, len(names)) + 1)
            if separator == ' ' and len(names) != width and axes != list(range(len(axes))):
                continue  # a title, or names with spaces: they do not line up with the columns
            if width > len(names):
                raise ValueError(f'line {start + 1} has {width} values under {len(names)} names')
            return _Layout(start, separator, axes, widths, named=True)

    above = _split(top[start - 1], separator) if start else []
    if width > 3 and len(_trimmed(above)) == width and not _is_comment(top[start - 1]):
        raise ValueError(f'cannot tell which of {", ".join(above)} are wanted: {_ASK_FOR_HEADER}')
    return _Layout(start, separator, list(range(min(width, 3))), range(width, width + 1), False)


def _coordinates(lines: list[str], layout: _Layout) -> Iterator[float]:
    marks = set()
    rows = _rows(islice(lines, layout.start, None), layout.separator)
    for number, cells in enumerate(rows, start=layout.start + 1):
        filled = len(_trimmed(cells))
        if not filled or _is_comment(cells[0]):
            continue
        if len(cells) < layout.widths.start or filled >= layout.widths.stop:
            raise ValueError(
                f'line {number} has {filled} values, not {layout.widths.start}; '
                'is the file truncated?'
            )
        for column in layout.axes:
            cell = cells[column]
            if '.' in cell or ',' in cell:
                marks.add('.' in cell)
            if len(marks) > 1:
                raise ValueError(f'line {number}: {cell!r} mixes decimal commas with points')
            try:
                yield _number(cell)
            except ValueError:
                raise ValueError(f'line {number}: {cell.strip()!r} is not a number') from None


def _separator_of(line: str) -> str | None:
    """What parts the numbers on this line, if it is a row of numbers."""
    if _is_comment(line):
        return None
    for separator in _SEPARATORS:
        cells = _split(line, separator)
        # "1,5 2,5" has two numbers between commas too, but also the cell "5 2".
        torn = any(
            len(words) > 1 and all(map(_is_number, words)) for words in map(str.split, cells)
        )
        if sum(map(_is_number, cells)) >= 2 and not torn:
            return separator
    return None


def _names_axes(line: str) -> bool:
    return any(_axes_among(_split(line, separator)) for separator in _SEPARATORS)


def _axes_among(names: list[str]) -> list[int]:
    """The columns of x, y and z; none if x or y is absent."""
    x, y, z = (_column_of(axis, names) for axis in 'xyz')
    if x is None or y is None or x == y:
        return []
    return [x, y] if z is None else [x, y, z]


def _column_of(axis: str, names: list[str]) -> int | None:
    """The column called "x" or "X (m)", or else like "pos.x", or else like "easting"."""
    for pattern in (rf'^\s*{axis}\s*($|[(\[])', rf'(\b|_){axis}(\b|_)', _SYNONYMS[axis]):
        found = [column for column, name in enumerate(names) if re.search(pattern, name, re.I)]
        if len(found) == 1:
            return found[0]
    return None


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == ' ':
        yield from (line.replace('"', '').split() for line in lines)
        return
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f'this is not a table in UTF-8 text: {error}') from None


def _split(line: str, separator: str) -> list[str]:
    return next(_rows([line], separator))


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _is_comment(text: str) -> bool:
    """A spreadsheet's #N/A or #DIV/0! is not one."""
    return bool(re.match(r'\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))', text))


def _number(cell: str) -> float:
    return float(cell.replace(',', '.').replace('−', '-'))


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True
