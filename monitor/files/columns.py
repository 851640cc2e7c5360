"""Decides from a file's first rows which column is the time, the key and each channel."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.config.schema import EventsConfig
from monitor.engine.settings import MAX_CHANNELS
from monitor.errors import UserError
from monitor.files.header import unnamed
from monitor.files.numbers import Decimal, find_decimal, holds_numbers, parse_numbers, sample
from monitor.timestamps import parse_times
from monitor.validation import suggest

_TIME_NAME = re.compile(
    r"(?i)[_@]?((unix|epoch|event|date)[ _]?)?(time[ _]?(stamp)?|ts|date|epoch)(\W*_?[mun]?s\W?)?"
)
_TIME_WORD = re.compile(r"(?i)time|date|(\b|_)(t|ts|at)(\b|_)")
_KEY_NAME = re.compile(r"(?i)(tags\.)?(key|machine|asset|device|equipment|host)[ _]?(?P<label>id|name)?")
_CLOCK = r"(?i)^\s*\d\d?:\d\d[\d:.,]*( ?[ap]m)?\s*$"


@dataclass(frozen=True)
class Columns:
    """Names are the file's own, except the keys of `channels`, which are the names that alerts use."""

    time: str | None
    clock: str | None
    """The time of day, when `time` holds only the date."""
    key: str | None
    mode: str | None
    channels: dict[str, str]
    skipped: dict[str, str]
    """Why each other column is not watched."""
    decimal: Decimal

    def used(self) -> list[str]:
        named = (self.time, self.clock, self.key, self.mode, *self.channels.values())
        return [name for name in dict.fromkeys(named) if name is not None]

    def time_cells(self, frame: pl.DataFrame) -> pl.Series | None:
        if self.time is None:
            return None
        cells = frame[self.time]
        if self.clock:
            date, clock = (frame[name].cast(pl.String).str.strip_chars() for name in (self.time, self.clock))
            return date + " " + clock
        return (
            parse_numbers(cells, "comma")
            if self.decimal == "comma" and holds_numbers(cells, "comma")
            else cells
        )


def choose_columns(frame: pl.DataFrame, events: EventsConfig, absent_ok: bool) -> Columns:
    """Honour what `events` names, in any letter case, and infer the rest."""

    def find(name: str, role: str) -> str:
        matches = [column for column in frame.columns if column.casefold() == name.strip().casefold()]
        if name in frame.columns or (absent_ok and not matches and role in ("channel", "ignored")):
            return name
        if len(matches) != 1:
            raise UserError(f"it has no {role} column {name!r}. {suggest(name, frame.columns)}")
        return matches[0]

    roles = {"time": events.time, "key": events.key, "mode": events.mode}
    time, key, mode = (name and find(name, role) for role, name in roles.items())
    skipped = {find(name, "ignored"): "ignored" for name in events.ignore}
    named = {name: find(name, "channel") for name in events.channels}
    channels = {name: column for name, column in named.items() if column not in skipped}
    free = [column for column in frame if column.name not in {time, key, mode, *skipped, *channels.values()}]

    decimal = events.decimal
    if decimal == "auto":
        decimal = find_decimal([frame[c] for c in channels.values() if c in frame.columns] or free)
    time = time or _find_time(free, events.time_format, decimal)
    clock = _find_clock(frame[time], free) if time else None
    key = key or next((column.name for column in free if _is_key(column, decimal)), None)

    blank_names = {unnamed(number) for number in range(1, frame.width + 1)}
    for column in free:
        if column.name in (time, clock, key) or (column.name in blank_names and not len(sample(column))):
            continue
        if named:
            skipped[column.name] = "not listed"
        elif column.name in blank_names:
            skipped[column.name] = "no name"
        # A column that is empty so far may be a sensor that starts later.
        elif holds_numbers(column, decimal) or not len(sample(column)):
            channels[column.name] = column.name
        else:
            skipped[column.name] = "not numbers"
    _check_channels(channels, skipped)
    return Columns(time, clock, key, mode, channels, skipped, decimal)


def _check_channels(channels: dict[str, str], skipped: dict[str, str]) -> None:
    if not channels:
        reasons = "".join(f" {name[:40]!r}: {why}." for name, why in list(skipped.items())[:10])
        raise UserError(
            f"it has no column of numbers to watch.{reasons} "
            "Columns are separated by commas, semicolons, tabs or bars."
        )
    if len(channels) > MAX_CHANNELS:
        raise UserError(
            f"it has {len(channels):,} channels, and the limit is {MAX_CHANNELS:,}. "
            "Choose some with --channel (events.channels in a config)."
        )


def holds_times(column: pl.Series, time_format: str) -> bool:
    cells = sample(column)
    formats = ("day-first", "month-first") if time_format == "auto" else (time_format,)
    readable = max(np.count_nonzero(~np.isnat(parse_times(cells, each))) for each in formats)
    return bool(2 * readable >= max(1, len(cells)))


def _find_time(columns: list[pl.Series], time_format: str, decimal: Decimal) -> str | None:
    """Prefer a column named as the time, then one of dates, then rising numbers with a hint in their name."""
    ranks = {}
    for column in columns:
        named = _TIME_NAME.fullmatch(column.name)
        if not holds_numbers(column, decimal):
            if not column.dtype.is_nested() and holds_times(column, time_format):
                ranks[column.name] = 0 if named else 2
        elif named:
            ranks[column.name] = 1
        elif _TIME_WORD.search(column.name):
            numbers = parse_numbers(sample(column), decimal).drop_nulls()
            if numbers[0] >= 1e9 or (column.name == "t" and numbers.is_sorted() and numbers[0] < numbers[-1]):
                ranks[column.name] = 3
    return min(ranks, key=ranks.__getitem__, default=None)


def _find_clock(time: pl.Series, columns: list[pl.Series]) -> str | None:
    def mostly(column: pl.Series, pattern: str) -> bool:
        if column.dtype not in (pl.String, pl.Date, pl.Time):
            return False
        cells = sample(column).cast(pl.String)
        return 2 * cells.str.contains(pattern).sum() > len(cells)

    if not mostly(time, r"^[^:]*\d[-/. ]\w+[-/. ,]+\d[^:]*$"):
        return None
    return next((column.name for column in columns if mostly(column, _CLOCK)), None)


def _is_key(column: pl.Series, decimal: Decimal) -> bool:
    name = _KEY_NAME.fullmatch(column.name)
    if name is None or column.dtype.is_nested() or not len(sample(column)):
        return False
    return (
        bool(name["label"]) or not holds_numbers(column, decimal) or column.name.lower() in ("key", "machine")
    )
