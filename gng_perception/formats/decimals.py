"""Numbers as people write them: with a decimal point or comma, and perhaps grouped digits."""

from __future__ import annotations

import re
from collections.abc import Iterable

# Unambiguous grouping, such as 1,234.5 or 1.234.567.
_GROUPED_BY_COMMAS = re.compile(r'[-+]?\d{1,3}(,\d{3})+(,\d{3}|\.\d*)')
_GROUPED_BY_POINTS = re.compile(r'[-+]?\d{1,3}(\.\d{3})+(\.\d{3}|,\d*)')
_GROUPED_BY_SPACES = re.compile(r'[-+]?\d{1,3}( \d{3})+([.,]\d*)?')
# Ambiguous numbers such as 1,200, whose mark may be decimal or grouping.
_AMBIGUOUS = re.compile(r'[-+]?[1-9]\d{0,2}[.,]\d{3}')
_PLAIN_SIGNS = str.maketrans('−', '-', "'\u2019\u00a0\u202f")


def decimal_mark(cells: Iterable[tuple[int, str]], commas_likely: bool) -> str:
    """Return the decimal mark of the cells, which are (line number, text) pairs.

    If no cell settles it, a point is taken as decimal. With `commas_likely`, only a mark that every
    cell has is. Any other ambiguity raises ValueError.
    """
    proven: set[str] = set()
    grouping: set[str] = set()
    doubtful: dict[str, tuple[int, str]] = {}
    in_every_cell = {'.', ','}
    for line, cell in cells:
        cell = _plain(cell)
        in_every_cell.intersection_update(cell)
        mark = max('.,', key=cell.rfind)
        if _GROUPED_BY_COMMAS.fullmatch(cell):
            proven.add('.')
            grouping.add(',')
        elif _GROUPED_BY_POINTS.fullmatch(cell):
            proven.add(',')
            grouping.add('.')
        elif _AMBIGUOUS.fullmatch(cell):
            doubtful.setdefault(mark, (line, cell))
        elif mark in cell:
            proven.add(mark)
        if len(proven) > 1:
            raise ValueError(f'line {line}: {cell!r} mixes decimal commas with points')

    unexplained = doubtful.keys() - proven - grouping
    if not unexplained:
        return proven.pop() if proven else '.'
    if not proven and unexplained == (in_every_cell if commas_likely else {'.'}):
        return unexplained.pop()
    mark = min(unexplained)
    line, cell = doubtful[mark]
    raise ValueError(
        f'line {line}: {cell!r} may mean {cell.replace(mark, "")} or {to_number(cell, mark)}; '
        'save the file with decimal points and no thousands separators'
    )


def to_number(cell: str, mark: str) -> float:
    cell = _plain(cell)
    if _AMBIGUOUS.fullmatch(cell) or (
        _GROUPED_BY_COMMAS if mark == '.' else _GROUPED_BY_POINTS
    ).fullmatch(cell):
        cell = cell.replace(',' if mark == '.' else '.', '')
    return float(cell.replace(mark, '.'))


def is_number(cell: str) -> bool:
    for mark in '.,':
        try:
            to_number(cell, mark)
        except ValueError:
            continue
        return True
    return False


def _plain(cell: str) -> str:
    cell = cell.strip().translate(_PLAIN_SIGNS)
    return cell.replace(' ', '') if _GROUPED_BY_SPACES.fullmatch(cell) else cell
