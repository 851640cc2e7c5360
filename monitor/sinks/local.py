"""Sinks on this machine: the log and a JSON Lines file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from monitor.engine.alerts import Alert
from monitor.errors import UserError
from monitor.sinks.base import Sink

log = logging.getLogger("monitor.alerts")

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "critical": logging.CRITICAL}


class LogSink(Sink):
    """One log line for each alert, holding its JSON."""

    def send(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            level = _LEVELS[alert.severity] if alert.status == "firing" else logging.INFO
            log.log(level, "%s", msgspec.json.encode(alert).decode())


class FileSink(Sink):
    """One JSON object a line. The file is opened for each write, so log rotation needs no signal."""

    def __init__(self, path: Path, *, name: str = "file", append: bool = True) -> None:
        super().__init__(name)
        self._path = path
        self._unwritten: list[Alert] = []
        try:
            path.open("ab" if append else "wb").close()
        except OSError as error:
            raise UserError(f"Cannot write alerts to {path}: {error.strerror}.") from None

    def send(self, alerts: Sequence[Alert]) -> None:
        self._unwritten += alerts
        self._write(sync=False)

    def flush(self) -> list[Alert]:
        self._write(sync=True)
        return list(self._unwritten)

    def waiting(self) -> int:
        return len(self._unwritten)

    def _write(self, *, sync: bool) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(self._line_break() + msgspec.json.Encoder().encode_lines(self._unwritten))
                file.flush()
                if sync and self._path.is_file():
                    os.fsync(file.fileno())
            self._unwritten.clear()
        except OSError as error:
            self.failures += 1
            log.error("Cannot write alerts to %s: %s. They are kept for the next try.", self._path, error)

    def _line_break(self) -> bytes:
        """End a line that a crash or a full disk cut short, so that it spoils no other."""
        if not self._path.is_file() or not self._path.stat().st_size:
            return b""
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return b"" if file.read() == b"\n" else b"\n"
