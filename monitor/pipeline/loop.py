"""The one loop behind `demo`, `replay` and `run`."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic

from monitor.control.desk import Desk
from monitor.control.steward import Steward
from monitor.engine.alerts import Alert
from monitor.engine.results import Verdicts
from monitor.pipeline.fleet import Fleet
from monitor.pipeline.source import Batch, Position, Source
from monitor.pipeline.state import KeyState, StateStore
from monitor.pipeline.watchdog import Watchdog
from monitor.sinks.base import Sinks

Observer = Callable[[Batch, Verdicts], None]

_POLL_S = 0.1
_WATCH_EVERY_S = 1.0


class Loop(Generic[Position]):
    """Moves events from a source through the engine to the sinks, and checkpoints."""

    def __init__(
        self,
        source: Source[Position],
        fleet: Fleet,
        sinks: Sinks,
        *,
        store: StateStore[Position] | None = None,
        checkpoint_every_s: float = 30.0,
        watchdog: Watchdog | None = None,
        observers: Sequence[Observer] = (),
        desk: Desk | None = None,
    ) -> None:
        self.source = source
        self.fleet = fleet
        self.sinks = sinks
        self._store = store
        self._checkpoint_every_s = checkpoint_every_s
        self._watchdog = watchdog
        self._desk = desk
        self.observers = list(observers)
        self.witnesses: list[Callable[[Sequence[Alert]], None]] = []
        """They hear every alert, muted or not."""
        self.steward = Steward(fleet, self.emit, self._announce)
        self.save_keys: Callable[[list[str]], None] = lambda _: self.checkpoint()
        """Saves at least these keys, at once."""
        self._stopping = False
        self._checkpointed = self._watched = time.monotonic()

        self.events = dict.fromkeys(fleet.monitors, 0)
        self.alerts: Counter[tuple[str, str]] = Counter()
        """Alerts sent, by kind and status."""
        self.checkpoint_time: float | None = None
        self.polled: float | None = None
        """The monotonic time of the latest poll."""

    def run(self) -> None:
        """Run until the source ends or `stop` is called, then checkpoint.

        An error leaves the last checkpoint as it was, since the batch in hand may be half applied.
        """
        try:
            while not self._stopping and self.step():
                pass
        finally:
            self.sinks.close()
        self.checkpoint()

    def stop(self) -> None:
        """Finish the batch in hand, then stop. Safe in a signal handler and from another thread."""
        self._stopping = True

    def step(self) -> bool:
        """Poll once and do what is due. Return False once the source has ended."""
        batches = self.source.poll(_POLL_S)
        self.polled = time.monotonic()
        self.steward.review()
        while batches:  # Emptied, since a library's traceback may keep this frame for long.
            self.process(batches.pop(0))
        if self._desk and (tickets := self._desk.take()):
            outcomes = self.steward.obey([ticket.command for ticket in tickets])
            self.checkpoint()  # What is confirmed must outlive a crash.
            for ticket, outcome in zip(tickets, outcomes, strict=True):
                ticket.set_result(outcome)
        now = time.monotonic()
        if self._watchdog and now - self._watched >= _WATCH_EVERY_S:
            # One interval at most: time spent frozen or busy is not time spent listening.
            self._emit_timed(self._watchdog.check(_WATCH_EVERY_S if self.source.caught_up else 0.0))
            self._watched = now
        if now - self._checkpointed >= self._checkpoint_every_s:
            self.checkpoint()
        return batches is not None

    def process(self, batch: Batch) -> None:
        admitted, verdicts = self.fleet.update(batch)
        self.events[batch.equipment] += len(admitted)
        self.emit(verdicts.alerts)
        for observe in self.observers:
            observe(admitted, verdicts)

    def emit(self, alerts: Sequence[Alert]) -> None:
        if alerts:
            self._announce(self.steward.audible(alerts))
            for witness in self.witnesses:
                witness(alerts)

    def _emit_timed(self, alerts: Sequence[Alert]) -> None:
        """No replay brings back an incident that the clock opened, so it is saved before it is sent."""
        if firing := [alert for alert in alerts if alert.status == "firing"]:
            with self.sinks.owing([alert for alert in firing if not self.fleet.is_muted(alert.key)]):
                self.save_keys([alert.key for alert in firing])
        # A save that fails gives its keys up.
        self.emit([alert for alert in alerts if alert.status != "firing" or self.fleet.find(alert.key)])

    def _announce(self, alerts: Sequence[Alert]) -> None:
        self.sinks.send(alerts)
        self.alerts.update((alert.kind, alert.status) for alert in alerts)

    def checkpoint(self) -> None:
        """Commit alerts, then state, then offsets, so that a crash repeats work and loses none."""
        backlog = self.sinks.flush()
        if self._store is not None:
            position = self.source.position()
            states = (KeyState(*key_id, self.fleet.export(key_id)) for key_id in self.fleet.unsaved())
            self._store.save(states, position, backlog)
            self.fleet.mark_saved()
            self.source.commit(position)
            self.checkpoint_time = time.time()
        self._checkpointed = time.monotonic()
