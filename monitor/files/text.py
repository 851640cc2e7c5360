"""A text file or pipe as a table. Its first lines tell CSV from JSON Lines."""

import codecs
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from monitor.errors import UserError
from monitor.files.delimited import DelimitedParser
from monitor.files.header import HEAD_LINES, find_delimited_header
from monitor.files.jsonlines import JsonLinesParser
from monitor.files.lines import CHUNK_BYTES, LineStream, occurrences
from monitor.files.table import NO_ROWS, Bookmark, Chunk

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class TextTable:
    """A `live` table starts at its first row of values; another waits for enough lines to be sure."""

    def __init__(self, path: Path, live: bool, follow: bool) -> None:
        self._stream = LineStream(path, follow)
        self._live = live
        self._parser: DelimitedParser | JsonLinesParser | None = None
        self.name = self._stream.name
        self.fixed_columns = True

    @property
    def drained(self) -> bool:
        return self._stream.drained

    def read(self, timeout_s: float) -> Chunk | None:
        stream = self._stream
        data = stream.peek(timeout_s)
        if data is None:
            return None
        try:
            if self._parser is None:
                data = data[self._start(data) :]
            if self._parser is None or not data:
                return NO_ROWS
            tidy = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
            tidy += b"" if tidy.endswith(b"\n") else b"\n"
            lines = range(stream.line, stream.line + occurrences("\n", tidy))
            chunk, taken = self._parser.parse(tidy, lines, stream.ended)
        except UserError as error:
            raise UserError(f"Cannot read {self.name}: {error}") from None
        size = len(data) if taken == len(lines) else sum(map(len, _first_lines(data, taken)))
        stream.consume(size, taken, backlog=0 < taken < len(lines))
        return chunk

    def _start(self, data: bytes) -> int:
        """Choose the parser if enough has arrived, consume the header, and return its size."""
        lines = _first_lines(data, HEAD_LINES)
        text = [line.decode("utf-8-sig", errors="replace") for line in lines]
        first = next((line.strip() for line in text if line.strip()), "")
        if "\0" in first:
            raise UserError(
                "it is not UTF-8 text. Save it as CSV UTF-8, "
                "or give it the ending of its format: .gz, .parquet or .xlsx."
            )
        if re.match(r"\[\s*($|[{\[])|\{$", first):
            raise UserError("it is one JSON document. Write one object a line, as `jq -c '.[]'` does.")
        enough = self._stream.ended or len(lines) == HEAD_LINES or len(data) >= CHUNK_BYTES
        if not (enough or self._live):
            return 0
        if not first:
            blank = max(data[: len(data) - len(data.lstrip())].rstrip(b" \t\v\f"), b"".join(lines), key=len)
            size, count = len(blank), len(blank.splitlines())
        elif any(line.lstrip().startswith('{"') for line in text[:5]) or first.startswith("{"):
            self._parser, self.fixed_columns = JsonLinesParser(), False
            size, count = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8), 0
        else:
            separator, header = find_delimited_header(text)
            if not (enough or header.has_values):
                return 0
            if not header.names:
                raise UserError("its first lines hold no table.")
            self._parser = DelimitedParser(separator, header.names)
            size, count = sum(map(len, lines[: header.rows])), header.rows
        self._stream.consume(size, count)
        return size

    def expect(self, used: Collection[str], numeric: Collection[str]) -> None:
        if self._parser:
            self._parser.expect(used, numeric)

    def fraction_read(self) -> float:
        return self._stream.fraction_read()

    def bookmark(self) -> Bookmark | None:
        return self._stream.bookmark()

    def resume(self, bookmark: Bookmark) -> bool:
        return self._stream.resume(bookmark)

    def close(self) -> None:
        self._stream.close()


def _first_lines(data: bytes, count: int) -> list[bytes]:
    return [line[0] for line in islice(_LINE.finditer(data), count)]
