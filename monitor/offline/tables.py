"""Files as the complete tables of numbers that the offline estimators need."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress

from estimators.validation import Floats, Indices
from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.files.load import read_events
from monitor.terminal import counted

log = logging.getLogger(__name__)

MIN_ROWS = 10


@dataclass(frozen=True)
class Table:
    """The rows of a file that have a value in every channel."""

    values: Floats
    keys: pl.Series
    times: NDArray[np.datetime64] | None
    rows: NDArray[np.int64]
    """Each row's place in the file, from 0."""
    length: int
    """The number of the file's last readable row."""

    def take(self, indices: Indices) -> Self:
        times = None if self.times is None else self.times[indices]
        return type(self)(
            self.values[indices], self.keys.gather(indices), times, self.rows[indices], self.length
        )

    def by_key(self) -> dict[str, Self]:
        """Return each machine's rows, in the order that the machines first appear."""
        groups = self.keys.to_frame("key").with_row_index().group_by("key", maintain_order=True).agg("index")
        return {key: self.take(np.array(indices)) for key, indices in groups.iter_rows()}

    def place(self, index: int) -> str:
        """Name a row by its number in the file, from 1 and without the header, and by its time."""
        times = self.times
        time = "" if times is None else f" ({np.datetime_as_string(times[index], 's').replace('T', ' ')} UTC)"
        return f"row {self.rows[index] + 1:,}{time}"

    def print_csv(self, **columns: NDArray[np.generic]) -> None:
        """Print one line per row of the file, blank where the row was left out."""
        known = pl.DataFrame({"row": self.rows + 1, **columns})
        every = pl.DataFrame({"row": np.arange(1, self.length + 1)})
        sys.stdout.write(every.join(known, on="row", how="left", maintain_order="left").write_csv())


def read_tables(paths: Sequence[Path], events: EventsConfig) -> tuple[list[str], list[Table]]:
    """Return the channels that every file has, matched by name, and each file's complete rows."""
    files = [read_events(path, events) for path in paths]
    columns = [dict(zip(chosen.channels, batch.values.T, strict=True)) for chosen, batch in files]
    names = []
    for name in dict.fromkeys(name for each in columns for name in each):
        lacking = [
            path
            for path, each in zip(paths, columns, strict=True)
            if np.isfinite(each.get(name, np.nan)).mean() < 0.5
        ]
        if lacking:
            log.warning("Left out column %s: it is absent or mostly blank in %s.", name, lacking[0])
        else:
            names.append(name)
    if not names:
        raise UserError(f"No column of numbers is filled in {' and '.join(map(str, paths))} alike.")

    tables = []
    for path, (_, batch), each in zip(paths, files, columns, strict=True):
        values = np.column_stack([each[name] for name in names])
        complete = np.flatnonzero(np.isfinite(values).all(axis=1))
        if dropped := len(values) - len(complete):
            log.warning("Left out %s of %s with missing values.", counted(dropped, "row"), path)
        if len(complete) < MIN_ROWS:
            raise UserError(
                f"{path} has {counted(len(complete), 'complete row')}, and {MIN_ROWS} are needed."
            )
        assert batch.rows is not None
        tables.append(
            Table(values, batch.keys, batch.times, batch.rows, int(batch.rows[-1]) + 1).take(complete)
        )
    return names, tables


def progress_bar() -> Progress:
    """Return a bar that shows on a terminal's standard error, and nowhere else."""
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
