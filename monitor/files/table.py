"""What every file format offers: its rows, a chunk at a time, and a way to resume."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

FINGERPRINT_BYTES = 1 << 16
MAX_COLUMNS = 5000
CHUNK_CELLS = 2_000_000
"""The most in one chunk, for formats in which a few bytes can stand for many cells."""


class Chunk(NamedTuple):
    frame: pl.DataFrame
    lines: NDArray[np.int64]
    """The line of the file, from 1, on which each row of `frame` begins."""
    broken: Sequence[tuple[int, str]] = ()
    """The line and the fault of each row that could not be split into cells, in order."""


NO_ROWS = Chunk(pl.DataFrame(), np.empty(0, np.int64))


class Bookmark(Struct, frozen=True):
    """A place in one file. It is saved in the state file, whose version covers it."""

    offset: int
    line: int
    fingerprint: int
    """A checksum of the file's beginning, which tells it from a later file of the same name."""


class Table(Protocol):
    name: str
    fixed_columns: bool
    """False if later rows may bring columns that the first ones lack."""

    @property
    def drained(self) -> bool:
        """True if the latest read took all that there was."""

    def read(self, timeout_s: float) -> Chunk | None:
        """Return the next rows, possibly none so far, or None at the end."""

    def expect(self, used: Collection[str], numeric: Collection[str]) -> None:
        """Learn which columns are used and which hold plain numbers, to read the rest of the file faster."""

    def fraction_read(self) -> float: ...

    def bookmark(self) -> Bookmark | None:
        """Return the place after the last chunk, or None for a pipe."""

    def resume(self, bookmark: Bookmark) -> bool:
        """Go to a bookmark. Return False, and stay, if it belongs to another file."""

    def close(self) -> None: ...


def cells_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """Return a column without its name, which polars might take for a pattern. An absent one is all blank."""
    try:
        cells = frame.get_column(name)
    except pl.exceptions.ColumnNotFoundError:
        return pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
        return pl.repeat(f"({cells.dtype.base_type()})", len(frame), eager=True)
    return cells.alias("").cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells.alias("")


def without_empty_rows(chunk: Chunk) -> Chunk:
    """Drop rows of empty cells, which spreadsheets leave between and below the data."""
    frame = chunk.frame
    if any(column.dtype.is_numeric() and not column.null_count() for column in frame):
        return chunk
    blank = pl.repeat(True, len(frame), eager=True)
    for name in frame.columns:
        column = cells_of(frame, name)
        blank &= column.is_null() | (column == "") if column.dtype == pl.String else column.is_null()
        if not blank.any():
            return chunk
    return chunk._replace(frame=frame.filter(~blank), lines=chunk.lines[~blank.to_numpy()])
