"""Opens a file as a table, by its ending."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from monitor.errors import UserError
from monitor.files.lines import can_reread
from monitor.files.table import Chunk, Table
from monitor.files.text import TextTable

_PARQUET = (".parquet", ".pq")
_WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_table(path: Path, *, live: bool = False, follow: bool = False) -> Table:
    suffix = path.suffix.lower()
    try:
        if suffix in _PARQUET + _WORKBOOK:
            from monitor.files.typed import TypedTable

            return TypedTable(path, workbook=suffix in _WORKBOOK)
        return TextTable(path, live, follow)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def can_follow(path: Path) -> bool:
    return can_reread(path) and path.suffix.lower() not in (".gz", *_PARQUET, *_WORKBOOK)


def chunks(path: Path) -> Generator[Chunk, None, None]:
    """Yield a whole file's chunks."""
    with closing(open_table(path)) as table:
        while (chunk := table.read(1.0)) is not None:
            yield chunk
