"""Timestamps in every usual spelling. Each value is judged alone, so batching cannot change its meaning."""

import re
from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.errors import UserError

_UNIT_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "excel": 86_400e6}
TIME_FORMATS = ("auto", "day-first", "month-first", *_UNIT_MICROSECONDS)

_NAT = np.iinfo(np.int64).min
_EARLIEST, _LATEST = np.array(["1900", "2262"], "datetime64[us]").astype(np.int64)
_EXCEL_EPOCH_DAYS = 25_569

_DAY_AND_MONTH = r"^(\d\d?)[-/](\d\d?)[-/]\d\d"
_SHAPE = re.compile(
    r"""(?: \d{4} (?P<ymd>[-/.]) \d\d? (?P=ymd) \d\d?
          | \d\d? (?P<dmy>[-/.]) \d\d? (?P=dmy) (?P<year>\d{4}|\d\d)
          | \d\d? (?P<named>[-/ ]) [a-z]{3,9} (?P=named) (?P<named_year>\d{4}|\d\d)
          | [a-z]{3,9} [ ] \d\d? (?P<comma>,?) [ ] \d{4}
          | (?P<compact>\d{8}) (?=T\d{6}) )
        (?: (?P<gap>[T_ ]|,[ ])
            (?: \d\d?:\d\d (?P<seconds>:\d\d)? | (?P<compact_time>\d{6}) ) (?P<fraction>[.,]\d+)?
            (?P<half>[ ]?[ap]m)? (?P<zone>[ ]?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))? )?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def parse_times(
    column: pl.Series, time_format: str = "auto", timezone: str = "UTC"
) -> NDArray[np.datetime64]:
    """Return UTC microseconds, with NaT for whatever is blank or unreadable.

    `time_format` is one of TIME_FORMATS or a strftime pattern. `timezone` applies to times that name none.
    """
    if column.dtype.is_numeric() and "%" not in time_format:
        micros = _from_numbers(column, time_format, timezone)
    elif column.dtype in (pl.Datetime, pl.Date):
        micros = _from_datetimes(column, timezone)
    else:
        micros = _from_text(column.cast(pl.String, strict=False), time_format, timezone)
    return micros.view("datetime64[us]")


def day_order(column: pl.Series) -> str | None:
    """Judge dates like 01/02/2026: "day-first", "month-first", "ambiguous", or None if absent."""
    if column.dtype != pl.String:
        return None
    parts = column.str.strip_chars().str.extract_groups(_DAY_AND_MONTH).struct.unnest().drop_nulls()
    first, second = (parts.cast(pl.Int8, strict=False).to_numpy() > 12).sum(axis=0)
    if first == second:
        return "ambiguous" if len(parts) else None
    return "day-first" if first > second else "month-first"


def _from_numbers(column: pl.Series, time_format: str, timezone: str) -> NDArray[np.int64]:
    numbers = column.cast(pl.Float64).to_numpy()
    size = np.abs(numbers)
    # By size: 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
    unit = _UNIT_MICROSECONDS.get(time_format) or np.select(
        [size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3
    )
    with np.errstate(over="ignore", invalid="ignore"):
        if time_format == "excel":  # local days, good to a millisecond
            micros = ((numbers - _EXCEL_EPOCH_DAYS) * unit).round(-3)
        else:
            micros = (numbers * unit).round()
    whole = np.where((micros >= _EARLIEST) & (micros < _LATEST), micros, _NAT).astype(np.int64)
    return (
        _from_datetimes(pl.Series(whole.view("datetime64[us]")), timezone)
        if time_format == "excel"
        else whole
    )


def _from_datetimes(column: pl.Series, timezone: str) -> NDArray[np.int64]:
    if not getattr(column.dtype, "time_zone", None) and timezone != "UTC":
        local = column.cast(pl.Datetime("us"))
        column = local.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
    micros = column.dt.epoch("us").fill_null(_NAT).to_numpy()
    return np.where((micros >= _EARLIEST) & (micros < _LATEST), micros, _NAT)


def _from_text(text: pl.Series, time_format: str, timezone: str) -> NDArray[np.int64]:
    if "%" in time_format:
        try:
            return _by_pattern(text.str.strip_chars(), time_format, timezone)
        except pl.exceptions.PolarsError as error:
            raise UserError(
                f"The time format {time_format!r} is unusable: {str(error).splitlines()[0]}"
            ) from None
    micros = np.full(len(text), _NAT)
    first = (text[0] or "").strip() if len(text) else ""
    # Nearly always, the first value's spelling fits all of them.
    if pattern := _pattern(first, time_format):
        micros = _by_pattern(text, _fixed_width(pattern, first), timezone)
    if len(rest := np.flatnonzero(micros == _NAT)):
        text = text.str.strip_chars()
        if pattern:
            micros[rest] = _by_pattern(text[rest], pattern, timezone)
    if len(rest := np.flatnonzero(micros == _NAT)):
        micros[rest] = _from_numbers(text[rest].cast(pl.Float64, strict=False), time_format, timezone)
        rest = rest[micros[rest] == _NAT]
        rows_by_pattern = defaultdict(list)
        for row, value in zip(rest.tolist(), text[rest].to_list(), strict=True):
            if value and (pattern := _pattern(value, time_format)):
                rows_by_pattern[pattern].append(row)
        for pattern, rows in rows_by_pattern.items():
            micros[rows] = _by_pattern(text[rows], pattern, timezone)
    return micros


def _fixed_width(pattern: str, value: str) -> str:
    """Narrow a pattern to the number of decimals in `value`, which polars parses seven times as fast."""
    decimals = re.search(r"\d{6}\.(\d+)|:\d\d\.(\d+)", value)
    digits = len(decimals[1] or decimals[2]) if decimals else 0
    return pattern.replace("%.f", {0: "", 3: ".%3f", 6: ".%6f", 9: ".%9f"}.get(digits, "%.f"))


def _by_pattern(text: pl.Series, pattern: str, timezone: str) -> NDArray[np.int64]:
    if pattern.endswith(("Z", "UTC", "GMT")):
        timezone = "UTC"
    return _from_datetimes(text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False), timezone)


def _pattern(value: str, time_format: str) -> str | None:
    """Return the strftime pattern that a value is written in."""
    shape = _SHAPE.fullmatch(value)
    if shape is None:
        return None
    year = "%y" if len(shape["year"] or shape["named_year"] or "") == 2 else "%Y"
    if shape["ymd"]:
        date = shape["ymd"].join(["%Y", "%m", "%d"])
    elif shape["named"]:
        date = shape["named"].join(["%d", "%B", year])
    elif shape["compact"]:
        date = "%Y%m%d"
    elif not shape["dmy"]:
        date = f"%B %d{shape['comma']} %Y"
    elif time_format == "month-first":
        date = shape["dmy"].join(["%m", "%d", year])
    elif time_format == "day-first" or shape["dmy"] == ".":
        date = shape["dmy"].join(["%d", "%m", year])
    else:
        return None
    if not shape["gap"]:
        return date
    hour = "%I" if shape["half"] else "%H"
    clock = "%H%M%S" if shape["compact_time"] else f"{hour}:%M:%S" if shape["seconds"] else f"{hour}:%M"
    if (shape["fraction"] or ".").startswith(","):
        digits = len(shape["fraction"]) - 1
        clock += f",%{digits}f" if digits in (3, 6, 9) else ",unreadable"
    elif clock.endswith("%S"):
        clock += "%.f"
    half = re.sub("(?i)[ap]m", "%p", shape["half"] or "")
    zone = re.sub("[-+].*|z", "%#z", shape["zone"] or "")
    return f"{date}{shape['gap']}{clock}{half}{zone}"
