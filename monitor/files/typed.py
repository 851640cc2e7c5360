"""Files whose cells have types: Parquet, and Excel and OpenDocument workbooks."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from monitor.errors import UserError
from monitor.files.table import CHUNK_CELLS, FINGERPRINT_BYTES, Bookmark, Chunk, without_empty_rows
from monitor.files.workbook import read_workbook


class TypedTable:
    """Parquet is read a slice at a time. A workbook, which holds a million rows at most, is read whole."""

    def __init__(self, path: Path, workbook: bool) -> None:
        self.name = str(path)
        self.fixed_columns = True
        self.drained = False
        with path.open("rb") as file:
            self._fingerprint = zlib.crc32(file.read(FINGERPRINT_BYTES))
        self._workbook = workbook
        self._offset = 0
        with self._explained():
            rows, self._first_line = (
                read_workbook(path) if workbook else (pl.scan_parquet(path, glob=False), 1)
            )
            self._rows = rows.lazy()
            self._count: int = self._rows.select(pl.len()).collect().item()
            self._step = max(1, CHUNK_CELLS // max(1, len(self._rows.collect_schema())))

    def read(self, timeout_s: float) -> Chunk | None:
        if self._offset >= self._count:
            return None
        with self._explained():
            frame = self._rows.slice(self._offset, self._step).collect()
        chunk = Chunk(frame, self._first_line + self._offset + np.arange(len(frame)))
        self._offset += len(frame)
        return without_empty_rows(chunk) if self._workbook else chunk

    def expect(self, used: Collection[str], numeric: Collection[str]) -> None:
        """The file's own types are already the quick ones."""

    def fraction_read(self) -> float:
        return self._offset / max(1, self._count)

    def bookmark(self) -> Bookmark:
        return Bookmark(self._offset, self._first_line + self._offset, self._fingerprint)

    def resume(self, bookmark: Bookmark) -> bool:
        if bookmark.fingerprint == self._fingerprint:
            self._offset = bookmark.offset
        return bookmark.fingerprint == self._fingerprint

    def close(self) -> None:
        """No file stays open."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError, UserError) as error:
            kind = "a workbook" if self._workbook else "Parquet"
            raise UserError(f"Cannot read {self.name} as {kind}: {str(error).splitlines()[0]}") from None
