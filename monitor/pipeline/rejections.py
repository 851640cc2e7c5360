"""Input that could not be used."""

import logging
import time
from collections import Counter

from monitor.terminal import printable

log = logging.getLogger(__name__)

LOGGED_PER_MINUTE = 5


class Rejections:
    """Counts every rejection by reason, and logs a few a minute for each reason."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._logged: Counter[str] = Counter()
        self._minute = time.monotonic()

    def add(self, reason: str, detail: str, count: int = 1) -> None:
        """`reason` is a metric label from a small fixed set; `detail` says where and what."""
        self.counts[reason] += count
        if time.monotonic() - self._minute > 60:
            self._minute = time.monotonic()
            self._logged.clear()
        self._logged[reason] += 1
        if self._logged[reason] <= LOGGED_PER_MINUTE:
            log.warning("%s", printable(detail[:500]))
