"""The engine's public face."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from monitor.engine import inputs, lifecycle, models, snapshot
from monitor.engine.alerts import Alert
from monitor.engine.compiled.layout import MODE, NO_TIME, Table
from monitor.engine.compiled.stream import advance, order_by_slot, peek
from monitor.engine.modes import label_code
from monitor.engine.reference import fitting_seconds, refresh
from monitor.engine.results import FleetStatus, Recent, State, Verdicts
from monitor.engine.settings import MAX_CHANNELS, DetectorSettings
from monitor.engine.store import NOT_DUE, Key, Store
from monitor.errors import UserError
from monitor.validation import convert

if TYPE_CHECKING:
    from monitor.engine.opinions import Panel

DEFAULT_KEY = "default"


class Monitor:
    """Watches the same channels on any number of keys (machines), each against its own reference.

    Keyword arguments are the fields of `DetectorSettings`. A key's results depend only on its own
    events and the settings. One thread may use a monitor at a time.

    >>> import numpy as np
    >>> values = np.random.default_rng(0).normal([32, 70], 0.5, size=(1500, 2))
    >>> values[1200:, 0] -= 2
    >>> out = Monitor(channels=["flow", "temp"], reference=1000).update(values)
    >>> [(alert.status, alert.channels[0].name, alert.onset_event) for alert in out.alerts]
    [('firing', 'flow', 1201)]
    """

    def __init__(
        self, channels: Sequence[str], settings: DetectorSettings | None = None, **overrides: Any
    ) -> None:
        if isinstance(channels, str) or not 1 <= len(channels) <= MAX_CHANNELS:
            raise UserError(f"channels must be a list of 1 to {MAX_CHANNELS} names.")
        self.channels = tuple(map(str, channels))
        if repeated := [name for name, count in Counter(self.channels).items() if count > 1]:
            raise UserError(f"The channel {repeated[0]!r} is listed twice. Give each channel once.")
        given = msgspec.to_builtins([settings or {}, overrides], enc_hook=lambda value: value.item())
        self.settings = convert(given[0] | given[1], DetectorSettings)
        self._store = Store(self.channels, self.settings)
        self._off = {label_code(label) for label in self.settings.off_modes}
        self._baselines: dict[str | None, models.Baseline] = {}
        self.after_wake: Callable[[], None] | None = None
        """Called within `update` after each fit or alert, when every key is whole and may be read."""
        self._panel: Panel | None = None
        if self.settings.second_opinions:
            from monitor.engine import opinions

            self._panel = opinions.Panel(self._store)

    def update(
        self, values: Any, keys: Any = None, times: Any = None, modes: Any = None, held: Any = None
    ) -> Verdicts:
        """Judge a batch of events, in order.

        values: (rows, channels) array, or a DataFrame with the channels among its columns. NaN and
            infinity are missing, for that channel only.
        keys: one label, or one for each row.
        times: datetimes, or epoch seconds, one for each row.
        modes: the machine's operating mode, one label or one for each row; None leaves it as it was.
        held: (rows, channels), true where a value is repeated only because no new one was reported.
        """
        array = inputs.as_values(values, self.channels)
        rows = len(array)
        if times is None and rows and isinstance(self.settings.false_alarm_every, str):
            raise UserError(
                f"false_alarm_every is {self.settings.false_alarm_every}, but the events have no timestamps. "
                "Give their times, or give the budget as a number of events."
            )
        micros, held = inputs.as_times(times, rows), inputs.as_held(held, array.shape)
        mode_codes = inputs.NO_CODES
        if modes is not None:
            labels = inputs.as_labels("modes", modes, rows)
            mode_codes = inputs.encode(labels, rows, lambda distinct: list(map(label_code, distinct)), {})
        names = DEFAULT_KEY if keys is None else inputs.as_labels("keys", keys, rows)
        return self._run(
            array, inputs.encode(names, rows, self._slots_of, self._store.slots), micros, mode_codes, held
        )

    def _run(self, values: Table, slots: Table, times: Table, modes: Table, held: Table) -> Verdicts:
        store, rows = self._store, len(values)
        # Sorting pays only if keys come more than once.
        order = order_by_slot(slots, len(store.names)) if rows > len(store.names) > 1 else np.arange(rows)
        states, scores = np.zeros(rows, np.uint8), np.zeros((2, rows), np.float32)
        arguments = (
            order,
            slots,
            values,
            times,
            modes,
            held,
            store.policy,
            store.rules,
            *store.tables,
            states,
            scores,
        )
        found: list[tuple[int, Alert]] = []
        position = 0
        while (position := advance(position, *arguments)) < rows:
            row = int(order[position])
            key = Key(store, int(slots[row]))
            wake = int(key.record["wake"])
            if wake == MODE:
                alerts = lifecycle.change_mode(key, int(modes[row]), off=modes[row] in self._off)
            else:
                states[row], alerts = lifecycle.handle(key, wake)
                position += 1
            found += [(row, alert) for alert in alerts]
            if self.after_wake:
                self.after_wake()
        if self._panel is not None:
            found += self._ask(self._panel, values, slots, times, states)
        if not found:
            return Verdicts(states, scores[0], scores[1], [], [])
        found.sort(key=lambda pair: pair[0])
        return Verdicts(
            states, scores[0], scores[1], [alert for _, alert in found], [row for row, _ in found]
        )

    def _ask(
        self, panel: "Panel", values: Table, slots: Table, times: Table, states: Table
    ) -> list[tuple[int, Alert]]:
        found = []
        left = Counter(slots.tolist())
        for row, slot in enumerate(slots.tolist()):
            left[slot] -= 1
            if states[row] != State.OFF:
                key, time = Key(self._store, slot), int(times[row]) if times.size else NO_TIME
                found += [
                    (row, alert) for alert in panel.hear(key, values[row], key.events - left[slot], time)
                ]
        return found

    def _slots_of(self, labels: list[Any]) -> list[int]:
        slots = self._store.slots
        if new := [label for label in labels if label not in slots]:
            if any(label is None or label != label for label in new):
                raise UserError("keys has an empty entry. Give every row a key.")
            new = [name for name in dict.fromkeys(map(str, new)) if name not in slots]
            self._store.reserve(len(new))
            for name in new:
                key = self._store.add(name)
                if baseline := self._baselines.get(name) or self._baselines.get(None):
                    models.start_from(key, baseline)
            labels = list(map(str, labels))
        return [slots[label] for label in labels]

    def peek(self, values: Any, key: str = DEFAULT_KEY) -> tuple[float, float]:
        """The change and novelty scores that one event would get, without taking it in."""
        if key not in self:
            return 0.0, 0.0
        array, store = inputs.as_values(values, self.channels), self._store
        if len(array) != 1:
            raise UserError(f"peek takes one event, but values has {len(array)} rows.")
        keys, channels, groups, _, _, profiles = store.tables
        return peek(store.slots[key], array, store.policy, store.rules, keys, channels, groups, profiles)

    def fitting_seconds(self, keys: Any) -> Table:
        """For each of these coming events, a rough estimate of the time that fits could take up to it.

        It helps to size a batch, since thousands of keys may fall due together.
        """
        store, rows = self._store, len(keys)
        labels = inputs.as_labels("keys", keys, rows)
        slots = inputs.encode(
            labels, rows, lambda names: [store.slots.get(n, -1) for n in names], store.slots
        )
        return fitting_seconds(store, slots)

    def learn_baseline(self, values: Any, keys: Any = None, times: Any = None) -> None:
        """Take known-good events as the first reference of new keys; without `keys`, of every one."""
        # A cycle's phase does not carry over from one recording to another.
        learner = Monitor(self.channels, self.settings, cycle="none", second_opinions=[])
        array = inputs.as_values(values, self.channels)
        names = DEFAULT_KEY if keys is None else inputs.as_labels("keys", keys, len(array))
        inputs.encode(names, len(array), learner._slots_of, {})
        learner._store.tables.keys["refit_at"] = NOT_DUE
        learner.update(array, names, times)
        for name in learner.keys() or [DEFAULT_KEY]:
            events = learner._key(name).events if name in learner else 0
            if events < self.settings.reference or refresh(learner._key(name)) is None:
                whose = "" if keys is None else f" of {name!r}"
                raise UserError(
                    f"The baseline{whose} has {events:,} rows, and the reference needs "
                    f"{self.settings.reference:,} within the hard limits. Give more, or a shorter reference."
                )
            self._baselines[None if keys is None else name] = models.baseline_of(learner._key(name))

    def __len__(self) -> int:
        return len(self._store.slots)

    def __contains__(self, key: object) -> bool:
        return key in self._store.slots

    def keys(self) -> list[str]:
        return list(self._store.slots)

    def _key(self, name: str) -> Key:
        if name not in self._store.slots:
            raise UserError(f"There is no key {name!r}.")
        return Key(self._store, self._store.slots[name])

    def status(self, keys: Sequence[str] | None = None) -> FleetStatus:
        store = self._store
        names = self.keys() if keys is None else list(keys)
        slots = np.fromiter(map(store.slots.__getitem__, names), np.intp, len(names))

        def column(name: str) -> Table:
            return np.asarray(store.tables.keys[name][slots])

        return FleetStatus(
            keys=names,
            state=column("state"),
            events=column("events"),
            events_to_learn=np.where(column("fitted_rows"), 0, column("refit_at") - column("rows")),
            change_score=column("change_score"),
            novelty_score=column("novelty_score"),
            last_time=column("last_time").view("datetime64[us]"),
            interval=column("interval"),
            out_of_order=column("out_of_order"),
            retunes=column("retunes"),
            bandwidth=column("bandwidth"),
            ridge=column("ridge"),
        )

    def recent(self, key: str) -> Recent:
        handle = self._key(key)
        count = handle.stored_rows
        times = handle.times_of(np.arange(handle.events - count, handle.events) + 1)
        return Recent(
            values=handle.latest(count),
            times=None if times is None else times.view("datetime64[us]"),
            healthy=self._store.tables.marks["healthy"][handle.slot, handle.places(count)],
        )

    def open_alerts(self) -> list[Alert]:
        """The latest firing alert of each open incident and notice."""
        return [alert for story in self._store.stories.values() for alert in story.open.values()]

    def accept(self, key: str) -> list[Alert]:
        """Take the key's present behaviour as normal. Returns the closing alerts."""
        return lifecycle.accept(self._key(key))

    def relearn(self, key: str) -> list[Alert]:
        """Forget all that the key has learned. Returns the closing alerts."""
        return lifecycle.relearn(self._key(key))

    def drop_key(self, key: str) -> list[Alert]:
        """Free the key. Returns the closing alerts of whatever was open."""
        handle = self._key(key)
        alerts = lifecycle.close_everything(handle, "resolved", "the key is no longer watched")
        self._store.remove(handle)
        if self._panel is not None:
            self._panel.forget(key)
        return alerts

    def export_key(self, key: str) -> bytes:
        return snapshot.export(self._key(key))

    def import_key(self, key: str, blob: bytes) -> snapshot.Restored:
        """Continue the key from `export_key`'s bytes. Raises StateError if they are damaged."""
        return snapshot.restore(self._store, key, blob)
