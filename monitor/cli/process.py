"""What a command asks of its process: a log, memory settings, and a clean stop on a signal."""

import ctypes
import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from monitor.terminal import printable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, since the progress bar replaces it.
        with suppress(OSError):
            print(printable(self.format(record)), file=sys.stderr)


def log_to_stderr(*, daemon: bool) -> None:
    """A daemon's lines carry the time and the level; a person at a terminal gets the bare message."""
    formatter = logging.Formatter(
        "%(asctime)s %(levelname)s %(message)s" if daemon else "%(message)s", "%Y-%m-%dT%H:%M:%SZ"
    )
    formatter.converter = time.gmtime
    handler = _Stderr()
    handler.setFormatter(formatter)
    log = logging.getLogger("monitor")
    log.handlers = [handler]
    log.setLevel(logging.INFO)


def collect_garbage_seldom() -> None:
    """Each poll makes thousands of short-lived objects, and no cycles.

    By default, every few polls would set off a search for cycles through all that the libraries have loaded.
    """
    gc.set_threshold(100_000)


def reuse_blocks_below(size: int) -> None:
    """Have glibc keep freed blocks under `size` bytes for reuse, and hand larger ones back to the system.

    Reuse saves a quarter of the time that reading takes. But small, lasting blocks settle in the gaps that
    large ones leave, so the heap of a process that runs for days keeps growing.
    """
    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, size)
        mallopt(_M_TRIM_THRESHOLD, max(2 * size, 8 << 20))


@contextmanager
def stop_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` at the first SIGINT or SIGTERM. A second of the same kind ends the process at once."""

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
