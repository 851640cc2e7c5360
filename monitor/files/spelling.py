"""Settles how a file spells its times, or says which option would."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from monitor.errors import UserError
from monitor.files.columns import holds_times
from monitor.files.formats import chunks
from monitor.files.lines import can_reread
from monitor.files.numbers import parse_numbers, sample
from monitor.files.table import cells_of
from monitor.timestamps import day_order

_WHERE = "(events.time_format in a config)"
_SPREADSHEET_DAYS = (36_526, 54_789)  # 2000 to 2050


def settle_time_format(name: str, cells: pl.Series, stated: str, paths: Sequence[Path]) -> str:
    """`cells` begin the time column `name`; `paths` are all the files that may hold a telling date."""
    head = sample(cells)
    if len(head) and not holds_times(head, stated):
        raise UserError(
            f"{str(head[0])[:60]!r} in the column {name!r} is not a time. Name another column with "
            f"--time, or give a pattern such as --time-format '%d.%m.%Y %H:%M' {_WHERE}."
        )
    if stated != "auto":
        return stated
    numbers = parse_numbers(head, "auto").drop_nulls()
    if len(numbers) and numbers.is_between(*_SPREADSHEET_DAYS).all():
        raise UserError(
            f"the time {head[0]} may count spreadsheet days or seconds. "
            f"Settle it with --time-format excel or --time-format s {_WHERE}."
        )
    order = day_order(cells)
    if order != "ambiguous":
        return order or stated
    for path in filter(can_reread, paths):
        for chunk in chunks(path):
            order = day_order(cells_of(chunk.frame, name))
            if order in ("day-first", "month-first"):
                return order
    raise UserError(
        f"the date {head[0]!r} may have the day or the month first, and no other date tells. "
        f"Settle it with --time-format day-first or --time-format month-first {_WHERE}."
    )
