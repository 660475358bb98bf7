"""Numbers as people write them: with a decimal point or comma, and perhaps grouped digits."""

from __future__ import annotations

import re
from collections.abc import Iterable

# Such as 1,234.5 or 1.234.567, which can be read in one way only.
_GROUPED_BY_COMMAS = re.compile(r'[-+]?\d{1,3}(,\d{3})+(,\d{3}|\.\d*)')
_GROUPED_BY_POINTS = re.compile(r'[-+]?\d{1,3}(\.\d{3})+(\.\d{3}|,\d*)')
# Such as 1,200, which can be read in two.
_EITHER = re.compile(r'[-+]?[1-9]\d{0,2}[.,]\d{3}')
_PLAIN_SIGNS = str.maketrans('−', '-', "'\u2019\u00a0\u202f")


def decimal_mark(cells: Iterable[tuple[int, str]], commas_likely: bool) -> str:
    """The mark that all these cells use, each given with its line number.

    With `commas_likely`, a comma that every cell has is taken for decimal without other proof.
    """
    proven: set[str] = set()
    grouping: set[str] = set()
    doubtful: dict[str, tuple[int, str]] = {}
    all_have_commas = True
    for line, cell in cells:
        cell = _plain(cell)
        all_have_commas &= ',' in cell
        mark = max('.,', key=cell.rfind)
        if _GROUPED_BY_COMMAS.fullmatch(cell):
            proven.add('.')
            grouping.add(',')
        elif _GROUPED_BY_POINTS.fullmatch(cell):
            proven.add(',')
            grouping.add('.')
        elif _EITHER.fullmatch(cell):
            doubtful.setdefault(mark, (line, cell))
        elif mark in cell:
            proven.add(mark)
        if len(proven) > 1:
            raise ValueError(f'line {line}: {cell!r} mixes decimal commas with points')

    unexplained = doubtful.keys() - proven - grouping
    if not unexplained:
        return proven.pop() if proven else '.'
    if not proven and (unexplained == {'.'} or (commas_likely and all_have_commas)):
        return unexplained.pop()
    mark = min(unexplained)
    line, cell = doubtful[mark]
    raise ValueError(
        f'line {line}: {cell!r} may mean {cell.replace(mark, "")} or {to_number(cell, mark)}; '
        'save the file with decimal points and no thousands separators'
    )


def to_number(cell: str, mark: str) -> float:
    cell = _plain(cell)
    if _EITHER.fullmatch(cell) or (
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
    return cell.strip().translate(_PLAIN_SIGNS)
