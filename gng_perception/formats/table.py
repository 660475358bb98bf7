"""Points as rows of text: CSV, XYZ and PTS, as programs, spreadsheets and people write them."""

from __future__ import annotations

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from gng_perception.formats.checks import check_complete, check_count
from gng_perception.formats.decimals import decimal_mark, is_number, to_number
from gng_perception.formats.mesh import Mesh, as_bytes
from gng_perception.formats.point_layout import MAX_POINTS

SUFFIXES = ('.csv', '.tsv', '.txt', '.asc', '.pts', '.xyz', '.xyzi', '.xyzn', '.xyzrgb')

# In order of precedence: with any of the first three as separator, a comma is part of a number.
_SEPARATORS = ';\t|, '
_MAX_TITLE_LINES = 100
_SYNONYMS = {
    'x': r'\beast(ing)?\b|points[:_]0',
    'y': r'\bnorth(ing)?\b|points[:_]1',
    'z': r'\b(elev(ation)?|height|alt(itude)?|depth)(\b|_)|points[:_]2',
}
# Beside x and y, these columns leave a cloud 2-D. Any other might be z under another name.
_NOT_AN_AXIS = re.compile(
    r'|id|index|point|name|label|class|cluster|intensity|t|time(stamp)?|[rgb]|red|green|blue', re.I
)
_ASK_FOR_HEADER = 'name the columns x, y and z in a header line'


@dataclass(frozen=True)
class _Layout:
    start: int  # the index of the first line of numbers
    separator: str
    axes: list[int]  # the columns of x, y and, if there is one, z
    widths: range  # how many cells a row may have
    named: bool
    channels: list[int] = field(default_factory=list)  # the columns of red, green and blue


def read_table(path: Path) -> Mesh:
    lines = path.read_text('utf-8-sig', 'replace').split('\n')
    if len(lines) > MAX_POINTS:
        check_count(sum(map(bool, lines)) - 1)
    if lines[0].lower().split()[:1] == ['ncols']:
        raise ValueError('this is an Esri elevation grid, not a row for each point')
    announced = _take_counts(lines) if path.suffix.lower() == '.pts' else 0
    layout = _find_layout(lines)
    points = np.frombuffer(_values(lines, layout)).reshape(-1, len(layout.axes))
    check_complete(len(points), announced)
    if not layout.named and _starts_with_point_numbers(points, layout.widths.start):
        raise ValueError(f'the first column may be x or a row number: {_ASK_FOR_HEADER}')
    is_xyzrgb = path.suffix.lower() == '.xyzrgb' and layout.widths.start == 6
    channels = layout.channels or [3, 4, 5] * (is_xyzrgb and not layout.named)
    with suppress(ValueError):  # points are of use without their colours
        if channels:
            values = np.frombuffer(_values(lines, replace(layout, axes=channels)))
            return Mesh(points, colours=as_bytes(values.reshape(-1, 3)))
    return Mesh(points)


def _take_counts(lines: list[str]) -> int:
    """Return the sum of a PTS file's point counts, one line before each scan, and blank them."""
    total = 0
    for index, line in enumerate(lines):
        if line.strip().isdecimal():
            total += int(line)
            lines[index] = ''
    return total


def _starts_with_point_numbers(points: np.ndarray, width: int) -> bool:
    """Whether the first column has whole numbers that never repeat, unlike a coordinate."""
    first, others = points[:, 0], points[:, 1:]
    if width < 3 or len(first) < 2 or (first != first.round()).any() or first.min() < 0:
        return False
    steps, is_long = np.diff(first), len(first) > 3
    others_have_fractions = bool((others != others.round()).any())
    if width == 3:
        return bool(is_long and others_have_fractions and (steps > 0).all())
    is_unique = len(np.unique(first)) == len(first)
    return bool((is_unique and others_have_fractions) or (is_long and (steps > 0).all()))


def _find_layout(lines: list[str]) -> _Layout:
    top = lines[:_MAX_TITLE_LINES]
    headers = [index for index, line in enumerate(top) if _names_axes(line)]
    for start in range(headers[0] + 1 if headers else 0, len(top)):
        if separator := _separator_of(top[start]):
            break
    else:
        raise ValueError('found no rows of two or more numbers in UTF-8 text')

    width = len(_trimmed(_split(top[start], separator)))
    # A full row of nothing but digits is no title, even if its numbers are hard to tell apart.
    for index in range(start - 1, headers[0] if headers else -1, -1):
        is_numeric = re.fullmatch(r'[-+\s.,;|"]*\d[-+\s.,;|"\d]*', top[index])
        if is_numeric and sum(map(bool, _split(top[index], separator))) >= width:
            start = index
    for line in reversed(top[:start]):
        names = _trimmed(_split(line.lstrip('#/% '), separator))
        if axes := _axes_among(names):
            widths = range(max(width, max(axes) + 1), max(width, len(names)) + 1)
            if separator == ' ' and len(names) != width and axes != list(range(len(axes))):
                continue  # a title, or names with spaces: they do not line up with the columns
            if width > len(names):
                raise ValueError(f'line {start + 1} has {width} values under {len(names)} names')
            if len(axes) == 2:
                _check_no_third_axis(names, axes, _split(top[start], separator))
            return _Layout(start, separator, axes, widths, True, _channels_among(names[:width]))

    above = _split(top[start - 1], separator) if start else []
    if width > 3 and len(_trimmed(above)) == width and not _is_comment(top[start - 1]):
        raise ValueError(f'cannot tell which of {", ".join(above)} are wanted: {_ASK_FOR_HEADER}')
    return _Layout(start, separator, list(range(min(width, 3))), range(width, width + 1), False)


def _check_no_third_axis(names: list[str], axes: list[int], first_row: list[str]) -> None:
    for column, (name, cell) in enumerate(zip(names, first_row, strict=False)):
        if column not in axes and is_number(cell) and not _NOT_AN_AXIS.fullmatch(name.strip()):
            raise ValueError(
                f'no column is called z, but {name.strip()!r} may be it: '
                'rename that column, or remove it for a 2-D cloud'
            )


def _coordinates(lines: list[str], layout: _Layout) -> Iterator[tuple[int, str]]:
    """The text of each coordinate, with its line number."""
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
        no_return = not any(cells[column] for column in layout.axes)  # as pandas writes NaN
        for column in layout.axes:
            yield number, 'nan' if no_return else cells[column]


def _values(lines: list[str], layout: _Layout) -> array[float]:
    if layout.separator != ';':
        with suppress(ValueError):
            return array('d', (float(cell) for _, cell in _coordinates(lines, layout)))
    return array('d', _local_numbers(lines, layout))


def _local_numbers(lines: list[str], layout: _Layout) -> Iterator[float]:
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    mark = decimal_mark(_coordinates(lines, layout), commas_likely=layout.separator == ';')
    for number, cell in _coordinates(lines, layout):
        try:
            yield to_number(cell, mark)
        except ValueError:
            raise ValueError(f'line {number}: {cell.strip()!r} is not a number') from None


def _separator_of(line: str) -> str | None:
    """What separates the numbers on this line, if it is a row of numbers."""
    if _is_comment(line):
        return None
    for separator in _SEPARATORS:
        cells = _split(line, separator)
        # "1,5 2,5" has two numbers between commas too, but also the cell "5 2".
        is_wrong = separator == ',' and any(
            len(words) > 1 and all(map(is_number, words)) for words in map(str.split, cells)
        )
        if sum(map(is_number, cells)) >= 2 and not is_wrong:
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


def _channels_among(names: list[str]) -> list[int]:
    names = [name.strip().lower() for name in names]
    found = [each for each in (['red', 'green', 'blue'], [*'rgb']) if set(each) <= set(names)]
    return [names.index(name) for name in found[0]] if found else []


def _column_of(axis: str, names: list[str]) -> int | None:
    """Return an axis's column: named "x" or "X (m)", else like "pos.x", else like "easting"."""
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
    """Whether the text starts a comment. A spreadsheet's #N/A or #DIV/0! does not."""
    return bool(re.match(r'\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))', text))
