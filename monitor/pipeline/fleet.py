"""Every key that this process watches, over all kinds of equipment."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from monitor.control.commands import Orders
from monitor.engine.alerts import Alert
from monitor.engine.monitor import Monitor
from monitor.engine.results import Verdicts
from monitor.errors import StateError, UserError
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import Batch
from monitor.pipeline.state import KeyId, KeyState

log = logging.getLogger(__name__)

_RECORD_VERSION = 1
_LEND_EVERY_S = 0.1


class _Record(msgspec.Struct):
    """A key's saved state: the engine's, and what is kept outside the engine."""

    version: int
    engine: bytes
    silence: Alert | None
    saved_at: float
    orders: Orders | None = None


class Fleet:
    """One `Monitor` for each kind of equipment, and a note of which keys have changed since they were saved.

    Only the loop's thread changes it. Other threads hold `lock` while they read.
    Events of keys beyond `max_keys` are counted in `rejections`; without one they are an error.
    """

    def __init__(
        self, monitors: Mapping[str, Monitor], max_keys: int, rejections: Rejections | None = None
    ) -> None:
        self.monitors = monitors
        self.lock = threading.Lock()
        self.silences: dict[KeyId, Alert] = {}
        self.saved_at: dict[KeyId, tuple[int, float]] = {}
        """Each restored key's count of events, and the epoch time at which it was saved with them."""
        self.orders: dict[str, Orders] = {}
        self.review_at = 0.0
        """The epoch time at which a mute may next begin or end."""
        self._max_keys = max_keys
        self._rejections = rejections
        self._unsaved: dict[str, set[str]] = {equipment: set() for equipment in monitors}

    def __len__(self) -> int:
        return sum(map(len, self.monitors.values()))

    def update(self, batch: Batch) -> tuple[Batch, Verdicts]:
        """Return the events that were admitted, and their verdicts."""
        keys = batch.keys.unique().to_list()
        if len(self) + len(keys) > self._max_keys:
            batch = self._admit(batch)
            keys = batch.keys.unique().to_list()
        self._unsaved[batch.equipment].update(keys)
        with self._updating(self.monitors[batch.equipment]) as monitor:
            verdicts = monitor.update(
                batch.values, keys[0] if len(keys) == 1 else batch.keys, batch.times, batch.modes, batch.held
            )
        return batch, verdicts

    @contextmanager
    def _updating(self, monitor: Monitor) -> Iterator[Monitor]:
        """Hold the lock, but let readers in now and then: thousands of fits may fall in one batch."""
        lent_at = time.monotonic()

        def lend() -> None:
            nonlocal lent_at
            if time.monotonic() - lent_at >= _LEND_EVERY_S:
                self.lock.release()
                try:
                    time.sleep(0.0002)  # A lock is not fair: a waiting thread needs a moment to take it.
                finally:
                    self.lock.acquire()
                lent_at = time.monotonic()

        with self.lock:
            monitor.after_wake = lend
            try:
                yield monitor
            finally:
                monitor.after_wake = None

    def _admit(self, batch: Batch) -> Batch:
        monitor = self.monitors[batch.equipment]
        new = [key for key in batch.keys.unique(maintain_order=True).to_list() if key not in monitor]
        refused = new[max(0, self._max_keys - len(self)) :]
        if not refused:
            return batch
        problem = self.over_limit(refused[0])
        if self._rejections is None:
            raise UserError(problem)
        admitted = batch.filter(~batch.keys.is_in(refused).to_numpy())
        self._rejections.add("too_many_keys", problem, len(batch) - len(admitted))
        return admitted

    def over_limit(self, key: str) -> str:
        return (
            f"Key {key!r} is past the limit of {self._max_keys:,} keys. "
            "Check that the key names a machine, or raise keys.limit in the config."
        )

    def find(self, key: str) -> KeyId | None:
        """Keys differ between kinds of equipment, since each then begins with the kind's name."""
        return next((KeyId(name, key) for name, monitor in self.monitors.items() if key in monitor), None)

    def touch(self, key: str) -> None:
        if key_id := self.find(key):
            self._unsaved[key_id.equipment].add(key)

    def is_muted(self, key: str) -> bool:
        orders = self.orders.get(key)
        return orders is not None and orders.muted

    def open_alerts(self, *, muted_too: bool = False) -> list[Alert]:
        opened = [alert for monitor in self.monitors.values() for alert in monitor.open_alerts()]
        return [a for a in (*opened, *self.silences.values()) if muted_too or not self.is_muted(a.key)]

    def set_silence(self, key_id: KeyId, alert: Alert | None) -> None:
        with self.lock:
            if alert is None:
                del self.silences[key_id]
            else:
                self.silences[key_id] = alert
        self._unsaved[key_id.equipment].add(key_id.key)

    def expire(self, key_id: KeyId) -> list[Alert]:
        """Forget a key here and in the store. Return the alerts that close what the engine had open."""
        self._unsaved[key_id.equipment].add(key_id.key)
        return self._drop(key_id)

    def release(self, key_ids: Iterable[KeyId]) -> None:
        """Forget keys that another worker now owns. Their saved state and their incidents stand."""
        for key_id in key_ids:
            self._unsaved[key_id.equipment].discard(key_id.key)
            self._drop(key_id)

    def _drop(self, key_id: KeyId) -> list[Alert]:
        monitor = self.monitors[key_id.equipment]
        with self.lock:
            self.silences.pop(key_id, None)
            self.orders.pop(key_id.key, None)
            self.saved_at.pop(key_id, None)
            return monitor.drop_key(key_id.key) if key_id.key in monitor else []

    def unsaved(self) -> list[KeyId]:
        """Return the keys that have changed since `mark_saved`."""
        return [KeyId(equipment, key) for equipment, keys in self._unsaved.items() for key in keys]

    def mark_saved(self) -> None:
        for keys in self._unsaved.values():
            keys.clear()

    def export(self, key_id: KeyId) -> bytes | None:
        """Return a key's state, or None if it has expired."""
        monitor = self.monitors[key_id.equipment]
        if key_id.key not in monitor:
            return None
        record = _Record(
            _RECORD_VERSION,
            monitor.export_key(key_id.key),
            self.silences.get(key_id),
            time.time(),
            self.orders.get(key_id.key),
        )
        return msgspec.msgpack.encode(record)

    def restore(self, states: Iterable[KeyState]) -> list[Alert]:
        """Load saved keys. Return the alerts that close the incidents of keys that must learn again."""
        alerts = []
        for equipment, key, blob in states:
            if blob is None or equipment not in self.monitors:
                continue
            try:
                record = _decode(blob)
                with self.lock:
                    restored = self.monitors[equipment].import_key(key, record.engine)
                    if key in (monitor := self.monitors[equipment]):
                        self.saved_at[KeyId(equipment, key)] = (
                            int(monitor.status([key]).events[0]),
                            record.saved_at,
                        )
                    if record.orders:
                        self.orders[key], self.review_at = record.orders, 0.0
                    if record.silence:
                        self.silences[KeyId(equipment, key)] = record.silence
            except StateError as error:
                log.error("Key %r must learn again: %s", key, error)
                continue
            if restored.relearn_reason:
                log.warning("Key %r must learn again: %s", key, restored.relearn_reason)
                self._unsaved[equipment].add(key)
            alerts += restored.alerts
        return alerts


def _decode(blob: bytes) -> _Record:
    try:
        record = msgspec.msgpack.decode(blob, type=_Record)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise StateError(f"its saved state is damaged ({error})") from None
    if record.version > _RECORD_VERSION:
        raise StateError("its state was saved by a later version of ratiowatch")
    return record
