"""Files whose cells have types: Parquet, and Excel and OpenDocument workbooks."""

import logging
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import fastexcel
import numpy as np
import polars as pl

from monitor.errors import UserError
from monitor.files.delimited import without_empty_rows
from monitor.files.extent import refuse_vast_sheets
from monitor.files.header import HEAD_LINES, find_header
from monitor.files.table import FINGERPRINT_BYTES, Bookmark, Chunk

log = logging.getLogger(__name__)

_CHUNK_CELLS = 2_000_000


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
            self._rows, self._first_line = (
                _sheet(path) if workbook else (pl.scan_parquet(path, glob=False), 1)
            )
            self._count: int = self._rows.select(pl.len()).collect().item()
            self._step = max(1, _CHUNK_CELLS // max(1, len(self._rows.collect_schema())))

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
        except (
            pl.exceptions.PolarsError,
            fastexcel.FastExcelError,
            BadZipFile,
            zlib.error,
            OSError,
            UserError,
        ) as error:
            kind = "a workbook" if self._workbook else "Parquet"
            raise UserError(f"Cannot read {self.name} as {kind}: {str(error).splitlines()[0]}") from None


def _sheet(path: Path) -> tuple[pl.LazyFrame, int]:
    """Return the first sheet that holds numbers, and the row on which they begin."""
    book = fastexcel.read_excel(path)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        refuse_vast_sheets(path)
    for name in book.sheet_names:
        head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_LINES, dtypes="string")
        header = find_header([[(cell or "").strip() for cell in row] for row in head.to_polars().rows()])
        if header.has_values:
            if len(book.sheet_names) > 1:
                log.warning("%s has several sheets. Reading %r, the first with numbers.", path, name)
            body = book.load_sheet(name, header_row=None, skip_rows=header.rows, schema_sample_rows=None)
            frame = body.to_polars()
            frame.columns = header.names
            return frame.lazy(), header.rows + 1
    raise UserError("no sheet has a table of numbers.")
