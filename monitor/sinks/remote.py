"""The queue and the retries behind every sink that crosses a network."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence
from itertools import islice

from monitor.endpoint import EndpointError
from monitor.engine.alerts import Alert
from monitor.kafka.clients.base import KafkaFailure
from monitor.sinks.base import Sink

log = logging.getLogger(__name__)

MAX_WAITING = 100_000
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 30.0
_CLOSING_S = 3.0
_REFUSED_FOR_GOOD = (400, 413, 422)
"""HTTP statuses that blame the alert itself. Retrying it would hold up all later ones for ever."""


class RemoteSink(Sink):
    """Delivers in order from a thread of its own, so that a dead receiver never holds up detection."""

    batch_size = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._queue: deque[Alert] = deque()
        self._changed = threading.Condition()
        self._failing = False
        self._closed = threading.Event()
        threading.Thread(target=self._work, name=f"sink-{name}", daemon=True).start()

    def deliver(self, alerts: list[Alert]) -> None:
        """Return once the receiver has them. It is also called with none, a few times a second."""
        raise NotImplementedError

    def send(self, alerts: Sequence[Alert]) -> None:
        with self._changed:
            self._queue.extend(alerts)
            for _ in range(len(self._queue) - MAX_WAITING):
                self._queue.popleft()
                self.dropped += 1
            self._changed.notify_all()

    def flush(self) -> list[Alert]:
        with self._changed:
            return list(self._queue)

    def waiting(self) -> int:
        return len(self._queue)

    def release(self, keys: Collection[str]) -> None:
        with self._changed:
            self._queue = deque(alert for alert in self._queue if alert.key not in keys)

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failing or not self._queue, _CLOSING_S)
        self._closed.set()

    def _work(self) -> None:
        pause_s, logged_at = _FIRST_PAUSE_S, -float("inf")
        while not self._closed.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._queue, 0.25)
                batch = list(islice(self._queue, self.batch_size))
            error = self._attempt(batch)
            if error is None:
                pause_s = _FIRST_PAUSE_S
            elif time.monotonic() - logged_at > 60:
                logged_at = time.monotonic()
                counts = f"{self.waiting():,} alerts are waiting, and {self.dropped:,} were given up"
                expected = isinstance(error, EndpointError | KafkaFailure)
                log.error(
                    "Sink %s failed: %s. %s.", self.name, error, counts, exc_info=None if expected else error
                )
            if self._failing:
                self._closed.wait(pause_s * random.uniform(0.5, 1))
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _attempt(self, batch: list[Alert]) -> Exception | None:
        failure = None
        try:
            self.deliver(batch)
        except Exception as error:  # Whatever it is, this thread must outlive it.
            failure = error
            self.failures += 1
        refused = isinstance(failure, EndpointError) and failure.status in _REFUSED_FOR_GOOD
        with self._changed:
            self._failing = failure is not None and not refused
            self.dropped += len(batch) * refused
            # The queue may have lost some of the batch meanwhile, to `release` or to its limit.
            for alert in () if self._failing else batch:
                if self._queue and self._queue[0] is alert:
                    self._queue.popleft()
            self._changed.notify_all()
        return failure
