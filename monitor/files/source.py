"""Files, one after another, as a source of events."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from monitor.config.schema import EventsConfig
from monitor.errors import StateError, UserError
from monitor.files.columns import Columns, choose_columns
from monitor.files.events import UNREADABLE_ROW, EventReader
from monitor.files.formats import can_follow, open_table
from monitor.files.spelling import settle_time_format
from monitor.files.table import NO_ROWS, Bookmark, Chunk
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import DEFAULT, Batch

log = logging.getLogger(__name__)


class FileSource:
    """The first file's columns are matched by name in the others.

    A `live` source, which is one file, starts on its first row and resumes from `position`. With `follow`
    it waits for more at the end, and moves on to a new file of the same name.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        events: EventsConfig,
        rejections: Rejections,
        *,
        key_per_file: bool = False,
        labels: str | None = None,
        live: bool = False,
        follow: bool = False,
        position: bytes = b"",
    ) -> None:
        self.rows = 0
        """Rows read so far, readable or not."""
        self.caught_up = False
        self._paths, self._events, self._rejections = paths, events, rejections
        self._key_per_file, self._live, self._follow = key_per_file, live, follow and can_follow(paths[0])
        self._bookmark = self._resume_at = _decode(position)
        self._labels = labels
        self._first: Columns | None = None
        self._index = 0
        self._held: Chunk | None = None
        self._open()

    def columns(self) -> Columns:
        """Read as far as it takes to choose the columns."""
        while self._first is None:
            self.rows += len(self._held.broken) if self._held else 0
            self._held = self._next_chunk(1.0)
            if self._held is None:
                raise UserError(f"{self._table.name} has no readable rows of data.")
        return self._first

    def poll(self, timeout_s: float) -> list[Batch] | None:
        chunk, self._held = self._held or self._next_chunk(timeout_s), None
        if chunk is None:
            return None
        self.caught_up = self._table.drained
        batch = None
        if self._reader is not None:
            batch = self._reader.read(chunk, self.rows) if len(chunk.lines) else None
            self._bookmark = self._table.bookmark()
        self.rows += len(chunk.lines) + len(chunk.broken)
        return [batch] if batch else []

    def position(self) -> bytes:
        return msgspec.json.encode(self._bookmark)

    def commit(self, position: bytes) -> None:
        """A file's position is kept only in the state store."""

    def fraction_read(self) -> float:
        return (self._index + self._table.fraction_read()) / len(self._paths)

    def close(self) -> None:
        self._table.close()

    def _open(self) -> None:
        self._table = open_table(self._paths[self._index], live=self._live, follow=self._follow)
        self._reader: EventReader | None = None

    def _next_chunk(self, timeout_s: float) -> Chunk | None:
        chunk = self._table.read(timeout_s)
        if chunk is None:
            if not self._follow and self._index + 1 == len(self._paths):
                return None
            if self._follow:
                log.info("%s was replaced. Reading the new file from its start.", self._table.name)
            self._index += not self._follow
            self._table.close()
            self._open()
            return NO_ROWS
        if self._reader is None and len(chunk.lines):
            try:
                self._reader = self._make_reader(chunk)
            except UserError as error:
                raise UserError(f"Cannot read {self._table.name}: {error}") from None
            bookmark, self._resume_at = self._resume_at, None
            if bookmark and self._table.resume(bookmark):
                log.info("Resuming %s at line %d.", self._table.name, bookmark.line)
                return NO_ROWS
            if bookmark:
                log.warning("%s is not the file that was being read. Starting at its top.", self._table.name)
        for line, fault in chunk.broken:
            self._rejections.add(
                UNREADABLE_ROW, f"{self._table.name}, line {line}: {fault}. Skipped the row."
            )
        return chunk

    def _make_reader(self, chunk: Chunk) -> EventReader:
        events, first = self._events, self._first
        if first:
            events = replace(events, time=first.time, key=first.key, channels=list(first.channels))
        absent_ok = first is not None or (self._live and not self._table.fixed_columns)
        columns = choose_columns(chunk.frame, events, absent_ok, self._labels)
        self._first = first or columns
        for name in set(columns.channels.values()).difference(chunk.frame.columns):
            log.warning("%s has no column %r so far. That channel counts as missing.", self._table.name, name)
        time_format = events.time_format
        if columns.time and (cells := columns.time_cells(chunk.frame)) is not None:
            time_format = settle_time_format(columns.time, cells, time_format, self._paths)
        self._table.expect(columns.used(), () if columns.decimal == "comma" else columns.channels.values())
        key = DEFAULT
        if self._key_per_file:
            names = [path.name for path in self._paths]
            key = names[self._index] if len(set(names)) == len(names) else self._table.name
        return EventReader(self._table.name, columns, time_format, events.timezone, key, self._rejections)


def _decode(position: bytes) -> Bookmark | None:
    try:
        return msgspec.json.decode(position or b"null", type=Bookmark | None)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise StateError(f"The saved position is damaged: {error}. Move the state file away.") from None
