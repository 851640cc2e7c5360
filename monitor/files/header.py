"""Finds a table's header among title rows, export details and rows of units."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from monitor.errors import UserError
from monitor.files.table import MAX_COLUMNS

HEAD_LINES = 200

# The comma comes last, since it is also a decimal mark.
_SEPARATORS = "\t;|,"
_VALUE = re.compile(r"[-+−(]?[.,]?\d[-+\d\s.,:/'eTZ)]*|[-+]?(nan|inf)", re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    rows: int
    """How many rows, or lines, come before the data."""
    has_values: bool
    """False if no row of numbers or dates was there to confirm the choice."""


def find_delimited_header(lines: Sequence[str]) -> tuple[str, Header]:
    """Return the separator and the header of a delimited file, given its first lines."""
    candidates = [separator for separator in _SEPARATORS if len(_typical(_split(lines, separator)[0])) > 1]
    if not candidates or "," not in lines[0]:
        candidates.append(";")  # one column, perhaps with decimal commas
    separator = candidates[0]
    if len(candidates) > 1:
        named = (each for each in candidates if _header_row(_split(lines, each)[0]) is not None)
        separator = next(named, separator)
    rows, ends = _split(lines, separator)
    header = find_header(rows)
    return separator, header._replace(rows=ends[header.rows])


def find_header(rows: Sequence[Sequence[str]]) -> Header:
    """Columns without a name are called `column 1` and so on, and a repeated name gets a number."""
    typical, index = _typical(rows), _header_row(rows)
    if len(typical) > MAX_COLUMNS:
        raise UserError(f"it has {len(typical):,} columns, and the limit is {MAX_COLUMNS:,}.")
    first = next((row for row in rows if any(row)), typical)
    if index is None and len(first) != len(typical):
        raise UserError(
            f"its rows have {len(typical)} fields, but no line above them names that many columns. "
            "Add a header line with one name for each."
        )
    cells = [] if index is None else list(rows[index])
    while len(cells) > len(typical) and not cells[-1]:
        cells.pop()
    names: dict[str, None] = {}
    for number, cell in enumerate(cells + [""] * (len(typical) - len(cells)), 1):
        name = cell or (f"column {number}" if index is None else unnamed(number))
        while name in names:
            name += f" ({number})"
        names[name] = None
    return Header(list(names), 0 if index is None else index + 1, any(_values(typical)))


def unnamed(number: int) -> str:
    """The name of a column that the header leaves blank, such as a pandas index."""
    return f"unnamed {number}"


def _split(lines: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and how many lines the first 0, 1, 2... of them take."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    with suppress(csv.Error):
        for row in reader:
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    return rows, ends


def _values(row: Sequence[str]) -> tuple[bool, ...]:
    return tuple(map(bool, map(_VALUE.fullmatch, row)))


def _words(row: Sequence[str]) -> int:
    return len({cell for cell in row if cell and not _VALUE.fullmatch(cell)})


def _typical(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """Return the first row with the commonest pattern of values and text."""
    patterns = [(_values(row), row) for row in rows if any(row)]
    counts = Counter(pattern for pattern, _ in reversed(patterns))
    commonest = max(counts, key=lambda pattern: (any(pattern), counts[pattern]), default=())
    return next((row for pattern, row in patterns if pattern == commonest), [])


def _header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the row above the data with the most distinct words, if any has more than the data."""
    typical = _typical(rows)
    if not typical:
        return None
    start = rows.index(typical)
    from_pandas = start == 0 and list(typical) == [str(number) for number in range(len(typical))]
    if from_pandas or not any(_values(typical)):
        return start
    width = len(typical) - (not typical[-1])
    best, most, gap = None, _words(typical), False
    for index, row in enumerate(rows[:start]):
        gap = gap or not any(row)
        # On a tie the upper row wins, as names stand above units, unless an empty row follows it.
        if len(row) >= width and (_words(row) > most or (gap and best is not None and _words(row) == most)):
            best, most, gap = index, _words(row), False
    return best
