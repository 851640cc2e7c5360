"""Excel and OpenDocument workbooks, read in a second process whose memory is capped.

Their reader allocates the whole rectangle that a sheet spans, and aborts its process if it cannot. One stray
cell in a file of a few kilobytes can ask for 500 GB, and no format has to declare that beforehand.
"""

import logging
import os
import pickle
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from monitor.errors import UserError
from monitor.files.header import HEAD_LINES, find_header

log = logging.getLogger(__name__)

_BASE_BYTES = 3 << 30
_BYTES_PER_FILE_BYTE = 50
# Each thread's buffers would count against the cap.
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_MADE_UP = "\x1f"
"""Begins what fastexcel adds to a blank or repeated column name."""


def read_workbook(path: Path) -> tuple[pl.DataFrame, int]:
    """Return the first sheet that holds numbers, and the row on which they begin."""
    cap = _BASE_BYTES + _BYTES_PER_FILE_BYTE * path.stat().st_size
    command = [sys.executable, "-P", "-m", __name__, str(path), str(cap)]
    done = subprocess.run(command, env=os.environ | _ONE_THREAD, capture_output=True)
    if done.returncode < 0:
        raise UserError(
            f"it needs more than the {cap / 2**30:.1f} GB of memory that a file of its size may take. "
            "Clear any stray cell far from the table, or use CSV."
        )
    if done.returncode:
        raise UserError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    frame, first_line, chosen = pickle.loads(done.stdout)
    if chosen:
        log.warning("%s has several sheets. Reading %r, the first with numbers.", path, chosen)
    return frame, first_line


def _first_table(path: str) -> tuple[pl.DataFrame, int, str | None]:
    """The last item is the sheet's name, if there was a choice."""
    book = fastexcel.read_excel(path)
    for name in book.sheet_names:
        # Each load parses the whole sheet. One is enough if the header is the first row.
        try:
            frame, typed = _load(book, name, header_row=0), True
        except fastexcel.UnsupportedColumnTypeCombinationError:  # such as a header above durations
            frame, typed = _load(book, name, header_row=0, dtypes="string"), False
        top = [column.partition(_MADE_UP)[0] for column in frame.columns]
        header = find_header([list(map(_text, row)) for row in (top, *frame.head(HEAD_LINES - 1).rows())])
        if header.has_values:
            if header.rows != 1 or not typed:
                del frame
                frame = _load(book, name, header_row=None, skip_rows=header.rows)
            chosen = name if len(book.sheet_names) > 1 else None
            blank = pl.repeat(None, len(frame), eager=True)  # has no type, so takes no memory
            columns = [column if column.count() else blank for column in frame]
            return pl.DataFrame(dict(zip(header.names, columns, strict=True))), header.rows + 1, chosen
    raise UserError("no sheet has a table of numbers.")


def _load(book: fastexcel.ExcelReader, name: str, skip_rows: int = 0, **options: Any) -> pl.DataFrame:
    options |= {"unnamed_column_prefix": _MADE_UP, "duplicate_column_separator": _MADE_UP}
    return pl.DataFrame(book.load_sheet(name, skip_rows=skip_rows, schema_sample_rows=None, **options))


def _text(cell: object) -> str:
    return "" if cell is None else f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _main(path: str, cap: int) -> None:
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    cap = min([cap, *(limit for limit in limits if limit != resource.RLIM_INFINITY)])
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        pickle.dump(_first_table(path), sys.stdout.buffer)
    except MemoryError:
        os.abort()
    except (UserError, fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        sys.exit(str(error).splitlines()[0])


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
