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
from monitor.files.table import cells_of
from monitor.timestamps import parse_times
from monitor.validation import suggest

_TIME_NAME = re.compile(
    r"(?i)[_@]?((unix|epoch|event|date)[ _]?)?(time[ _]?(stamp)?|ts|date|epoch)(\W*_?[mun]?s\W?)?"
)
_TIME_WORD = re.compile(r"(?i)time|date|(\b|_)(t|ts|at)(\b|_)")
_KEY_NAME = re.compile(r"(?i)(tags\.)?(key|machine|asset|device|equipment|host)[ _]?(?P<label>id|name)?")
_DATE_ONLY = r"^[^:]*\d[-/. ]\w+[-/. ,]+\d[^:]*$"
_CLOCK_ONLY = r"(?i)^\s*\d\d?:\d\d[\d:.,]*( ?[ap]m)?\s*$"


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
    labels: str | None = None
    """Marks the known faults."""

    def used(self) -> list[str]:
        named = (self.time, self.clock, self.key, self.mode, self.labels, *self.channels.values())
        return [name for name in dict.fromkeys(named) if name is not None]

    def time_cells(self, frame: pl.DataFrame) -> pl.Series | None:
        if self.time is None:
            return None
        cells = cells_of(frame, self.time)
        if self.clock:
            date, clock = (
                part.cast(pl.String).str.strip_chars() for part in (cells, cells_of(frame, self.clock))
            )
            return date + " " + clock
        if self.decimal == "comma" and cells.dtype == pl.String and holds_numbers(sample(cells), "comma"):
            return cells.str.replace(",", ".", literal=True)
        return cells


def choose_columns(
    frame: pl.DataFrame, events: EventsConfig, absent_ok: bool, labels: str | None = None
) -> Columns:
    """Honour what `events` names, in any letter case, and infer the rest."""
    samples = {name: sample(cells_of(frame, name)) for name in frame.columns}

    def find(name: str, role: str) -> str:
        if name in samples:
            return name
        matches = [column for column in samples if column.casefold() == name.strip().casefold()]
        if len(matches) != 1 and not (absent_ok and role in ("channel", "ignored")):
            raise UserError(f"it has no {role} column {name!r}. {suggest(name, samples)}")
        return matches[0] if len(matches) == 1 else name

    roles = {"time": events.time, "key": events.key, "mode": events.mode, "labels": labels}
    time, key, mode, labels = (name and find(name, role) for role, name in roles.items())
    skipped = {find(name, "ignored"): "ignored" for name in events.ignore}
    named = {name: find(name, "channel") for name in events.channels}
    channels = {name: column for name, column in named.items() if column not in skipped and column != labels}
    taken = {time, key, mode, labels, *skipped, *channels.values()}
    free = {name: cells for name, cells in samples.items() if name not in taken}

    decimal = events.decimal
    if decimal == "auto":
        decimal = find_decimal(
            [samples[name] for name in channels.values() if name in samples] or free.values()
        )
    time = time or _find_time(free, events.time_format, decimal)
    if time is None and events.time_format != "auto":
        raise UserError(f"no column fits the time format {events.time_format!r}. Name one with --time.")
    clock = None
    if time and _mostly(samples[time], _DATE_ONLY):
        clock = next((name for name, cells in free.items() if _mostly(cells, _CLOCK_ONLY)), None)
    key = key or next((name for name, cells in free.items() if _is_key(name, cells, decimal)), None)

    nameless = {unnamed(number) for number in range(1, frame.width + 1)}
    for name, cells in free.items():
        if name in (time, clock, key) or (name in nameless and not len(cells)):
            continue
        if named or name in nameless:
            skipped[name] = "not listed" if named else "no name"
        elif holds_numbers(cells, decimal) or not len(
            cells
        ):  # an empty one may be a sensor that starts later
            channels[name] = name
        else:
            skipped[name] = "not numbers"
    _check_channels(channels, skipped)
    return Columns(time, clock, key, mode, channels, skipped, decimal, labels)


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


def holds_times(cells: pl.Series, time_format: str) -> bool:
    formats = ("day-first", "month-first") if time_format == "auto" else (time_format,)
    readable = max(np.count_nonzero(~np.isnat(parse_times(cells, each))) for each in formats)
    return bool(2 * readable >= max(1, len(cells)))


def _find_time(samples: dict[str, pl.Series], time_format: str, decimal: Decimal) -> str | None:
    """Prefer a column named as the time, then one of dates, then numbers with a hint in their name."""
    ranks = {}
    for name, cells in samples.items():
        named = _TIME_NAME.fullmatch(name)
        if not holds_numbers(cells, decimal):
            if holds_times(cells, time_format):
                ranks[name] = 0 if named else 2
        elif named:
            ranks[name] = 1
        elif _TIME_WORD.search(name):
            numbers = parse_numbers(cells, decimal).drop_nulls()
            if numbers[0] >= 1e9 or (name == "t" and numbers.is_sorted() and numbers[0] < numbers[-1]):
                ranks[name] = 3
    return min(ranks, key=ranks.__getitem__, default=None)


def _mostly(cells: pl.Series, pattern: str) -> bool:
    textual = cells.dtype in (pl.String, pl.Date, pl.Time)
    return textual and 2 * int(cells.cast(pl.String).str.contains(pattern).sum()) > len(cells)


def _is_key(name: str, cells: pl.Series, decimal: Decimal) -> bool:
    match = _KEY_NAME.fullmatch(name)
    if match is None or not len(cells):
        return False
    return bool(match["label"]) or name.lower() in ("key", "machine") or not holds_numbers(cells, decimal)
