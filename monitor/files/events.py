"""Turns a file's rows into events, and reports each row and cell that cannot be read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.errors import UserError
from monitor.files.columns import Columns
from monitor.files.numbers import filled, find_decimal, parse_numbers, sample
from monitor.files.table import Chunk, cells_of
from monitor.pipeline.rejections import LOGGED_PER_MINUTE, Rejections
from monitor.pipeline.source import DEFAULT, MAX_KEY_BYTES, Batch
from monitor.timestamps import parse_times

UNREADABLE_ROW = "unreadable_row"
UNREADABLE_VALUE = "unreadable_value"

_HEALTHY = r"(?i)^([-+]?0*[.,]?0*|false|no|normal|ok|good|healthy)$"


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelledBatch(Batch):
    faulty: NDArray[np.bool_]


@dataclass
class EventReader:
    """Reads the chunks of one file."""

    name: str
    columns: Columns
    time_format: str
    timezone: str
    default_key: str
    rejections: Rejections

    def read(self, chunk: Chunk, first_row: int) -> Batch:
        """`first_row` is how many rows, readable or not, came before this chunk."""
        columns, frame, lines = self.columns, chunk.frame, chunk.lines
        keep = np.ones(len(frame), bool)

        def reject(rows: NDArray[np.bool_], fault: Callable[[int], str]) -> None:
            self._report(UNREADABLE_ROW, lines, rows & keep, lambda i: f"{fault(i)}. Skipped the row.")
            keep[rows] = False

        times = None
        if (stamps := columns.time_cells(frame)) is not None:
            times = parse_times(stamps, self.time_format, self.timezone)
            reject(np.isnat(times), lambda i: f"{_shown(stamps[i])} is not a time")

        keys = pl.Series([self.default_key]).new_from_index(0, len(frame))
        if columns.key:
            keys = _labels(cells_of(frame, columns.key)).fill_null("")
            sizes = keys.str.len_bytes().to_numpy()
            reject(sizes == 0, lambda _: f"its key, {columns.key}, is blank")
            reject(sizes > MAX_KEY_BYTES, lambda _: f"its key is longer than {MAX_KEY_BYTES:,} bytes")
            garbled = keys.str.contains("\ufffd", literal=True).to_numpy()
            reject(garbled, lambda _: "its key is not UTF-8 text (save the file as CSV UTF-8)")

        values, unreadable = self._values(frame)
        if unreadable:
            dirty = np.logical_or.reduce(list(unreadable.values()))
            reject(dirty & np.isnan(values).all(axis=1), lambda _: "none of its values is a number")
        for name, cells in unreadable.items():
            fault = partial(_not_a_number, name, cells_of(frame, name))
            self._report(UNREADABLE_VALUE, lines, cells & keep, fault)

        modes = _labels(cells_of(frame, columns.mode)).replace("", None) if columns.mode else None
        rows = np.arange(first_row, first_row + len(frame))
        if chunk.broken:
            rows += np.searchsorted([line for line, _ in chunk.broken], lines)
        batch = Batch(DEFAULT, values, keys, times, modes, rows)
        batch = batch if keep.all() else batch.filter(keep)
        if columns.labels is None:
            return batch
        parts = (getattr(batch, field.name) for field in fields(Batch))
        return LabelledBatch(*parts, faulty=_faulty(cells_of(frame, columns.labels))[keep])

    def _values(self, frame: pl.DataFrame) -> tuple[NDArray[np.float64], dict[str, NDArray[np.bool_]]]:
        """Return the channels' values, and the cells that hold something else, by column."""
        cells = {name: cells_of(frame, name) for name in self.columns.channels.values()}
        numbers = [parse_numbers(column, self.columns.decimal) for column in cells.values()]
        unreadable = {
            name: _unreadable(column, parsed)
            for (name, column), parsed in zip(cells.items(), numbers, strict=True)
            if parsed.null_count() > column.null_count()
        }
        if unreadable and self.columns.decimal == "auto":  # there were only whole numbers until now
            with suppress(UserError):
                decimal = find_decimal(
                    sample(cells[name].filter(pl.Series(rows))) for name, rows in unreadable.items()
                )
                if decimal != "auto":
                    self.columns = replace(self.columns, decimal=decimal)
                    return self._values(frame)
        return np.stack([column.to_numpy() for column in numbers], axis=1), unreadable

    def _report(
        self, reason: str, lines: NDArray[np.int64], bad: NDArray[np.bool_], fault: Callable[[int], str]
    ) -> None:
        rows = np.flatnonzero(bad)
        first = rows[:LOGGED_PER_MINUTE].tolist()
        for row in first:
            count = 1 + (len(rows) - len(first)) * (row == first[-1])
            self.rejections.add(reason, f"{self.name}, line {lines[row]}: {fault(row)}", count)


def _unreadable(cells: pl.Series, numbers: pl.Series) -> NDArray[np.bool_]:
    failed = numbers.is_null().to_numpy(writable=True)
    failed[failed] = filled(cells.filter(numbers.is_null())).to_numpy()
    return failed


def _labels(column: pl.Series) -> pl.Series:
    """Return labels as text. Machine 7 is the same one whether a format stores it as 7 or as 7.0."""
    text = column.cast(pl.String, strict=False)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text.str.strip_chars()


def _faulty(labels: pl.Series) -> NDArray[np.bool_]:
    text = _labels(labels)
    return (filled(text) & ~text.str.contains(_HEALTHY)).fill_null(False).to_numpy()


def _not_a_number(name: str, column: pl.Series, row: int) -> str:
    return f"{_shown(column[row])} in {name} is not a number. Taken as missing."


def _shown(cell: object) -> str:
    return "a blank" if cell is None else repr(str(cell)[:60])
