"""Rows from lines of CSV, whatever their separator."""

import csv
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import polars as pl

from monitor.files.lines import occurrences
from monitor.files.table import Chunk, without_empty_rows

# A quote still open after this many lines is a typo, and costs only its own line.
_MAX_ROW_LINES = 20


class DelimitedParser:
    def __init__(self, separator: str, names: list[str]) -> None:
        self._separator = separator
        self._names = names
        self._numeric: Collection[str] = ()

    def expect(self, used: Collection[str], numeric: Collection[str]) -> None:
        self._numeric = set(numeric)

    def parse(self, data: bytes, lines: range, final: bool) -> tuple[Chunk, int]:
        """Return the rows, and how many lines they took: a quoted cell may go on in the next chunk."""
        even = occurrences(self._separator, data) == len(lines) * (len(self._names) - 1)
        # polars keeps quotes that follow a space.
        if even and not (b'"' in data and f'{self._separator} "'.encode() in data):
            with suppress(pl.exceptions.PolarsError):
                frame = self._read(data)
                if len(frame) == len(lines):
                    return without_empty_rows(Chunk(frame, np.arange(lines.start, lines.stop))), len(lines)
        return self._parse_untidy(data, lines.start, final)

    def _read(self, data: bytes) -> pl.DataFrame:
        def read(numeric: Collection[str]) -> pl.DataFrame:
            schema = {name: pl.Float64 if name in numeric else pl.String for name in self._names}
            return pl.read_csv(
                data,
                has_header=False,
                separator=self._separator,
                schema=schema,
                encoding="utf8" if data.isascii() else "utf8-lossy",  # which takes a quarter longer
            )

        if self._numeric:
            with suppress(pl.exceptions.ComputeError):
                return read(self._numeric)
        return read(())

    def _parse_untidy(self, data: bytes, first_line: int, final: bool) -> tuple[Chunk, int]:
        """Pick out the lines that are not one plain row, and mend or reject each of them."""
        text = data.decode(errors="replace").split("\n")[:-1]
        lines = pl.Series(text, dtype=pl.String)
        separator, width = self._separator, len(self._names)
        cell = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
        bare = lines.str.replace_all('"[^"]*"', "") if b'"' in data else lines
        plain = (bare.str.count_matches(separator, literal=True) == width - 1) & (lines != "")
        if b'"' in data:
            plain &= lines.str.contains(f"^{cell}(?:[{separator}]{cell})*$")
        keep, broken, taken, resume = plain.to_numpy(writable=True), [], len(text), 0
        for index in np.flatnonzero(~keep).tolist():
            if index < resume or not text[index].strip(f" \t{separator}"):
                continue
            following = [f"{line}\n" for line in text[index : index + _MAX_ROW_LINES]]
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells = next(reader)
            except csv.Error:
                if not final and reader.line_num == len(following) < _MAX_ROW_LINES:
                    taken = index
                    break
                broken.append((first_line + index, "its quotes do not pair up"))
                continue
            if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                broken.append((first_line + index, f"it has {len(cells)} fields, not {width}"))
                continue
            text[index] = separator.join('"' + cell.replace('"', '""') + '"' for cell in cells[:width])
            resume = index + reader.line_num
            keep[index:resume] = False
            keep[index] = True
        kept = np.flatnonzero(keep[:taken])
        mended = "\n".join([text[index] for index in kept.tolist()]).encode()
        frame = self._read(mended) if mended else pl.DataFrame(schema=dict.fromkeys(self._names, pl.String))
        return without_empty_rows(Chunk(frame, first_line + kept, broken)), taken
