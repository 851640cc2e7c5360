"""The arrays that hold every key, and the handle on one key's part of them."""

import zlib

import msgspec
import numpy as np

from monitor.engine.compiled import layout
from monitor.engine.compiled.layout import LANES, NO_TIME, Record, Table, Tables
from monitor.engine.compiled.quality import NEVER
from monitor.engine.policy import make_policy, make_rules
from monitor.engine.settings import DetectorSettings
from monitor.engine.story import Story

SHORTEST_HISTORY = 1024
NOT_DUE = np.iinfo(np.int64).max
FIRST_BANDWIDTH, FIRST_RIDGE = 1.0, 0.03


class Store:
    """Every key of one kind of equipment, with the settings that they share."""

    def __init__(self, channels: tuple[str, ...], settings: DetectorSettings) -> None:
        self.channels = channels
        self.settings = settings
        self.settings_checksum = zlib.crc32(msgspec.json.encode(settings, order="sorted"))
        self.policy = make_policy(settings)
        self.rules = make_rules(channels, settings)
        self.window = max(settings.reference, SHORTEST_HISTORY)
        self.tables = self._empty_tables(1)
        self.slots: dict[str, int] = {}
        self.names: list[str] = []
        self.stories: dict[int, Story] = {}
        self._free: list[int] = []

    def _empty_tables(self, capacity: int) -> Tables:
        width = len(self.channels)
        return Tables(
            keys=np.zeros(capacity, layout.KEY),
            channels=np.zeros((capacity, width), layout.CHANNEL),
            groups=np.zeros((capacity, 2 * -(-width // LANES)), layout.GROUP),
            history=np.zeros((capacity, self.window, width), np.float32),
            marks=np.zeros((capacity, self.window), layout.MARK),
            profiles=np.zeros((capacity, width, layout.PHASES), np.float32),
        )

    def reserve(self, new_keys: int) -> None:
        """Make room. Pages that are never written, such as unused profiles, take no memory."""
        used, old = len(self.names), self.tables
        needed = used + new_keys - len(self._free)
        if needed <= len(old.keys):
            return
        self.tables = self._empty_tables(max(needed, 2 * len(old.keys)))
        for target, source in zip(self.tables[:-1], old[:-1], strict=True):
            # From the end, giving back the old memory on the way, so that a fleet is never held twice.
            for start in reversed(range(0, used, 256)):
                stop = min(start + 256, used)
                target[start:stop].view(np.uint8)[:] = source[start:stop].view(np.uint8)
                if start and source.flags.owndata:
                    source.resize((start, *source.shape[1:]), refcheck=False)
        cyclic = np.nonzero(self.tables.channels["period"][:used])
        self.tables.profiles[cyclic] = old.profiles[cyclic]

    def add(self, name: str) -> "Key":
        self.reserve(1)
        if self._free:
            slot = self._free.pop()
            self.names[slot] = name
        else:
            slot = len(self.names)
            self.names.append(name)
        self.slots[name] = slot
        key = Key(self, slot)
        for table in self.tables[:2]:
            table[slot : slot + 1].view(np.uint8).fill(0)
        record = key.record
        record["last_time"] = record["first_time"] = record["times"] = NO_TIME
        record["interval"] = key.channels["last"] = np.nan
        record["review_at"] = NOT_DUE
        record["bandwidth"], record["ridge"] = FIRST_BANDWIDTH, FIRST_RIDGE
        key.start_learning()
        return key

    def remove(self, key: "Key") -> None:
        del self.slots[key.name]
        self.stories.pop(key.slot, None)
        self._free.append(key.slot)


class Key:
    """One key's state. A handle goes stale when the store grows, so none is kept."""

    def __init__(self, store: Store, slot: int) -> None:
        self.store = store
        self.slot = slot
        self.record: Record = store.tables.keys[slot]

    @property
    def name(self) -> str:
        return self.store.names[self.slot]

    @property
    def channels(self) -> Table:
        return np.asarray(self.store.tables.channels[self.slot])

    @property
    def groups(self) -> Table:
        return np.asarray(self.store.tables.groups[self.slot])

    @property
    def story(self) -> Story:
        """What has happened to the key, made when first needed."""
        stories = self.store.stories
        return stories.get(self.slot) or stories.setdefault(self.slot, Story())

    @property
    def events(self) -> int:
        return int(self.record["events"])

    @property
    def stored_rows(self) -> int:
        return min(int(self.record["rows"]), self.store.window)

    def places(self, count: int) -> Table:
        """Where the last `count` rows are in the ring, oldest first."""
        rows = int(self.record["rows"])
        return np.arange(rows - min(count, self.stored_rows), rows) % self.store.window

    def latest(self, count: int) -> Table:
        """The last `count` rows in the channels' own units, as (rows, channels)."""
        return np.asarray(self.store.tables.history[self.slot, self.places(count)] + self.channels["offset"])

    def mark(self, count: int, *, healthy: bool) -> None:
        """Admit the last `count` rows to the reference, or keep them out."""
        self.store.tables.marks["healthy"][self.slot, self.places(count)] = healthy

    def times_of(self, events: Table) -> Table | None:
        """Epoch microseconds. The time of an event older than those kept is estimated from the usual rate."""
        if self.record["last_time"] == NO_TIME:
            return None
        kept = np.maximum(events, self.events - layout.RECENT_TIMES + 1)
        times = self.record["times"][kept % layout.RECENT_TIMES]
        times[times == NO_TIME] = self.record["last_time"]
        interval = self.record["interval"]
        return np.asarray(
            times - ((kept - events) * interval * 1e6).astype(np.int64) if interval > 0 else times
        )

    def time_of(self, event: int) -> int | None:
        times = self.times_of(np.array([event]))
        return None if times is None else int(times[0])

    def resume(self) -> None:
        """Keep the model, but drop the evidence gathered so far and the forecast's view of the past."""
        self.record["trouble"] = self.record["calm"] = 0
        groups = self.groups
        for name in (
            "involved",
            "evidence",
            "block",
            "blocks",
            "ulsif",
            "excursion",
            "sustained",
            "previous",
            "distance",
            "activity",
        ):
            groups[name] = 0
        groups["gap"] = np.inf

    def start_learning(self, keep: int = 0) -> None:
        """Forget the model, and learn again from the last `keep` rows and those that follow."""
        record, channels, groups = self.record, self.channels, self.groups
        keep = min(keep, self.stored_rows)
        for table in (self.store.tables.history, self.store.tables.marks):
            kept = table[self.slot, self.places(keep)]
            table[self.slot].view(np.uint8).fill(0)
            table[self.slot, :keep] = kept
        record["rows"] = keep
        self.mark(keep, healthy=True)
        record["refit_at"] = self.store.settings.reference
        record["fitted_rows"] = record["survey_at"] = record["change_score"] = record["novelty_score"] = 0
        groups.view(np.uint8).fill(0)
        groups["bandwidth"], groups["ridge"] = FIRST_BANDWIDTH, FIRST_RIDGE
        # Lanes that watch nothing still run, on values that keep them finite and silent.
        for name in ("limits", "level_limits", "pair_limits", "radii", "threshold"):
            groups[name] = 20
        channels["period"] = channels["longest_run"] = channels["usual_missing"] = 0
        channels["mean"] = channels["baseline"] = np.nan
        channels["run_limit"], channels["missing_limit"] = NEVER, 2
