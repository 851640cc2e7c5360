"""Whole lines of bytes from a file, a gzip file or a pipe, in bounded memory."""

import gzip
import os
import select
import stat
import sys
import time
import zlib
from io import FileIO
from pathlib import Path

import numpy as np

from monitor.errors import UserError
from monitor.files.table import FINGERPRINT_BYTES, Bookmark

STDIN = Path("-")
CHUNK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 22


class LineStream:
    """With `follow`, the file ends only when it is replaced, and a half-written line waits for its end."""

    def __init__(self, path: Path, follow: bool) -> None:
        self.name = "standard input" if path == STDIN else str(path)
        self.line = 1
        """The number of the next line."""
        self.ended = False
        """True once nothing more can arrive."""
        self.drained = False
        self._path = path
        self._raw = FileIO(sys.stdin.fileno(), closefd=False) if path == STDIN else FileIO(path)
        self._pipe = path == STDIN or not stat.S_ISREG(os.fstat(self._raw.fileno()).st_mode)
        self._file = gzip.GzipFile(fileobj=self._raw) if path.suffix.lower() == ".gz" else self._raw
        self._follow = follow
        self._buffer = b""
        self._offset = 0
        self._backlog = False

    def peek(self, timeout_s: float) -> bytes | None:
        """Return the whole lines at hand without consuming them, or None at the end."""
        if not self._backlog:
            self._fill(timeout_s)
        data = self._buffer
        if self.ended:
            return data or None
        # A final CR may be the first half of a CRLF.
        end = data.rfind(b"\n") + 1
        end = max(end, data.rfind(b"\r", end, -1) + 1)
        if len(data) - end > MAX_LINE_BYTES:
            raise UserError(f"{self.name} has a line longer than 4 MB. Write one event a line.")
        return data[:end]

    def consume(self, size: int, lines: int, *, backlog: bool = False) -> None:
        """With a `backlog`, the lines that are left are offered again before any more are read."""
        self._backlog, self.drained = backlog, self.drained and not backlog
        self._buffer = self._buffer[size:]
        self._offset += size
        self.line += lines

    def _fill(self, timeout_s: float) -> None:
        deadline, parts, room = time.monotonic() + timeout_s, [self._buffer], CHUNK_BYTES
        while room > 0 and not self.ended:
            if self._pipe and not select.select([self._raw], [], [], max(0, deadline - time.monotonic()))[0]:
                break
            try:
                part = self._file.read(room)
            except (OSError, EOFError, zlib.error) as error:
                raise UserError(f"Cannot read {self.name} past line {self.line:,}: {error}.") from None
            if part:
                parts.append(part)
                room -= len(part)
            elif self._follow and not self._replaced():
                time.sleep(timeout_s if room == CHUNK_BYTES else 0)
                break
            else:
                self.ended = True
        self._buffer, self.drained = b"".join(parts), room > 0

    def _replaced(self) -> bool:
        """Tell whether the file was rotated or truncated. A new file counts once it is written to."""
        try:
            now = self._path.stat()
        except FileNotFoundError:
            return False
        opened, position = os.fstat(self._raw.fileno()), self._raw.tell()
        if os.path.samestat(now, opened):
            return opened.st_size < position
        return now.st_size > 0 and opened.st_size <= position

    def fraction_read(self) -> float:
        return 0.0 if self._pipe else self._raw.tell() / max(1, os.fstat(self._raw.fileno()).st_size)

    def bookmark(self) -> Bookmark | None:
        return None if self._pipe else Bookmark(self._offset, self.line, self._fingerprint(self._offset))

    def resume(self, bookmark: Bookmark) -> bool:
        if self._pipe or self._fingerprint(bookmark.offset) != bookmark.fingerprint:
            return False
        self._file.seek(bookmark.offset)
        self._buffer, self._offset, self.line, self.ended = b"", bookmark.offset, bookmark.line, False
        self._backlog = False
        return True

    def _fingerprint(self, offset: int) -> int:
        return zlib.crc32(os.pread(self._raw.fileno(), min(offset, FINGERPRINT_BYTES), 0))

    def close(self) -> None:
        self._file.close()
        self._raw.close()


def occurrences(character: str, data: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def can_reread(path: Path) -> bool:
    return path != STDIN and path.is_file()
