"""State in a local SQLite file, for sources that are files."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from monitor.errors import StateError, UserError
from monitor.pipeline.state import KeyState
from monitor.sinks.base import Backlog

_APPLICATION_ID = int.from_bytes(b"rwch")
_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE keys (equipment TEXT, key TEXT, state BLOB NOT NULL, PRIMARY KEY (equipment, key));
CREATE TABLE progress (id INTEGER PRIMARY KEY CHECK (id = 0), position BLOB NOT NULL, backlog BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {_VERSION};
COMMIT;
"""


class SqliteStore:
    """Keys and position change in one transaction, so a crash leaves the last checkpoint whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=0)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        # The lock is kept until close(), which shuts out a second daemon.
        self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
        if self._one("SELECT count(*) FROM sqlite_master") == 0:
            self._db.executescript(_SCHEMA)
        if self._one("PRAGMA application_id") != _APPLICATION_ID:
            raise StateError(f"{self._path} is another program's database. Set state.path to a new file.")
        if self._one("PRAGMA user_version") > _VERSION:
            raise StateError(
                f"{self._path} was written by a later version of ratiowatch. Upgrade to open it."
            )

    def _one(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

    def load(self) -> Iterator[KeyState]:
        with self._explained():
            for row in self._db.execute("SELECT equipment, key, state FROM keys"):
                yield msgspec.convert(row, KeyState)  # Any SQLite column can hold any type.

    def progress(self) -> tuple[bytes, Backlog]:
        """Return the source's position, empty at first, and the alerts that sinks still owe."""
        with self._explained():
            row = self._db.execute("SELECT position, backlog FROM progress").fetchone()
            position, backlog = msgspec.convert(row or (b"", b"{}"), tuple[bytes, bytes])
            return position, msgspec.json.decode(backlog, type=Backlog)

    def save(self, states: Iterable[KeyState], position: bytes, backlog: Backlog) -> None:
        with self._explained(), self._db:
            for state in states:
                if state.blob is None:
                    self._db.execute("DELETE FROM keys WHERE equipment = ? AND key = ?", state[:2])
                else:
                    self._db.execute("REPLACE INTO keys VALUES (?, ?, ?)", state)
            self._db.execute(
                "REPLACE INTO progress VALUES (0, ?, ?)", (position, msgspec.json.encode(backlog))
            )

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if code == sqlite3.SQLITE_ERROR:  # A table or a column is gone, or its text is not UTF-8.
                raise self._damaged(error) from None
            if code == sqlite3.SQLITE_BUSY:
                fix = "Stop the other ratiowatch that uses it, or set state.path to another file."
            else:
                fix = "Check its permissions and the free space. The last checkpoint is intact."
            raise UserError(f"Cannot use the state file {self._path}: {error}. {fix}") from None
        except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> StateError:
        return StateError(f"The state file {self._path} is damaged: {error}. Move it away to learn again.")
