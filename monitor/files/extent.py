"""How far a workbook's sheets reach. Its reader allocates the whole rectangle, and aborts if it cannot."""

import re
import zipfile
from pathlib import Path

from monitor.errors import UserError

MAX_CELLS = 50_000_000

_DECLARED = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')


def refuse_vast_sheets(path: Path) -> None:
    """Check an .xlsx file. Its declared size is only a hint, as it counts cells that are merely formatted."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as part:
                block, rows, columns = part.read(1 << 20), 0, 0
                declared = _DECLARED.search(block, endpos=4096)
                while block and declared and _number(declared[1]) * int(declared[2]) > MAX_CELLS:
                    for letters, row in _FILLED.findall(block):
                        rows, columns = max(rows, int(row)), max(columns, _number(letters))
                    if rows * columns > MAX_CELLS:
                        raise UserError(
                            f"a sheet spans {rows:,} rows and {columns:,} columns, and the limit is "
                            f"{MAX_CELLS:,} cells. Clear any stray cell far from the table, or use CSV."
                        )
                    block = part.read(1 << 20)


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))
