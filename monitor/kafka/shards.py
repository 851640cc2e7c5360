"""The shards that this worker holds: their keys, how far each has read, and what is still to be saved."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.config.schema import Config
from monitor.engine.alerts import Alert
from monitor.errors import UserError
from monitor.kafka.clients.base import Message
from monitor.kafka.statelog import Positions, SavedKey, StateLog
from monitor.messages.assembly import Assembler
from monitor.messages.rows import Rows
from monitor.pipeline.fleet import Fleet
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import Batch
from monitor.pipeline.state import KeyId, KeyState
from monitor.sinks.base import Backlog, Sinks

log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class Shard:
    number: int
    log: StateLog
    positions: Positions
    unsaved: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Key:
    equipment: str
    shard: Shard
    restored_to: Positions


@dataclass(frozen=True, slots=True)
class Arrival:
    """Rows, and the stream and offset at which each entered Kafka."""

    rows: Rows
    origins: NDArray[np.intp]
    offsets: NDArray[np.int64]


class Shards:
    def __init__(self, config: Config, fleet: Fleet, sinks: Sinks, rejections: Rejections) -> None:
        self.held: dict[int, Shard] = {}
        self.emit: Callable[[Sequence[Alert]], None] = sinks.send
        self._keys: dict[str, _Key] = {}
        self._replay_until: Positions = {}
        """Before these, some key may already hold an event that is read again."""
        self._fleet, self._sinks, self._rejections = fleet, sinks, rejections
        self._limit = config.keys.limit
        self._assemblers = {
            name: Assembler(kind.events.watched(), kind.events.tags)
            for name, kind in config.kinds().items()
            if kind.events.tags
        }

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def adopt(self, number: int, state: StateLog, count: int) -> Shard:
        progress = state.progress()
        if progress and progress.shards != count:
            raise UserError(
                f"The state topic had {progress.shards} partitions and now has {count}, so keys would lose "
                "their state. Begin afresh with a new group_id."
            )
        shard = self.held[number] = Shard(number, state, progress.positions if progress else {})
        backlog: Backlog = defaultdict(list)
        closing, unknown = [], Counter[str]()
        for key, saved in state.take_keys():
            if saved.equipment not in self._fleet.monitors:
                unknown[saved.equipment] += 1
                continue
            self._keys[key] = _Key(saved.equipment, shard, saved.positions)
            self._replay_until = _furthest(self._replay_until, saved.positions)
            closing += self._fleet.restore([KeyState(saved.equipment, key, saved.state)])
            if saved.row and saved.equipment in self._assemblers:
                self._assemblers[saved.equipment].open[key] = saved.row
            for sink, alerts in saved.backlog.items():
                backlog[sink] += alerts
                shard.unsaved.add(key)
        for equipment, keys in unknown.items():
            log.warning("%d saved keys are left aside: the config has no equipment %r.", keys, equipment)
        own = self.keys_of(shard)
        self._sinks.restore(backlog, [alert for alert in self._fleet.open_alerts() if alert.key in own])
        self.emit(closing)
        log.info("Took shard %d with %d keys.", number, len(own))
        return shard

    def drop(self, shard: Shard) -> None:
        """Forget a shard without a word to the sinks: its next owner carries its incidents on."""
        keys = self.keys_of(shard)
        for key in keys:
            equipment = self._keys.pop(key).equipment
            self._fleet.release([KeyId(equipment, key)])
            if equipment in self._assemblers:
                self._assemblers[equipment].open.pop(key, None)
        self._sinks.release(keys)
        del self.held[shard.number]
        log.info("Gave up shard %d with %d keys.", shard.number, len(keys))

    def keys_of(self, shard: Shard) -> set[str]:
        return {key for key, entry in self._keys.items() if entry.shard is shard}

    def admitted(self, rows: Rows) -> NDArray[np.bool_]:
        """Return which rows are within the limit on keys."""
        refused = []
        if len(self._keys) + len(rows) > self._limit:
            new = [key for key in rows.keys.unique(maintain_order=True).to_list() if key not in self._keys]
            refused = new[max(0, self._limit - len(self._keys)) :]
        if not refused:
            return np.ones(len(rows), bool)
        keep = ~rows.keys.is_in(refused).to_numpy()
        self._rejections.add("too_many_keys", self._fleet.over_limit(refused[0]), int((~keep).sum()))
        return keep

    def fitting_seconds(self, rows: Rows | Batch) -> NDArray[np.float64]:
        """Roughly how long the fits up to each row would take."""
        return self._fleet.monitors[rows.equipment].fitting_seconds(rows.keys)

    def accept(self, arrival: Arrival, streams: Sequence[str], homes: Sequence[Shard]) -> Batch:
        """Return the events that no key holds yet. `streams` and `homes` are indexed by origin."""
        rows, origins, offsets = arrival.rows, arrival.origins, arrival.offsets
        if new := set(rows.keys.unique().to_list()).difference(self._keys):
            origin_of = dict(zip(rows.keys.to_list(), origins.tolist(), strict=True))
            self._keys |= {key: _Key(rows.equipment, homes[origin_of[key]], {}) for key in new}
        read = np.array([home.positions.get(stream, 0) for stream, home in zip(streams, homes, strict=True)])
        fresh = offsets >= read[origins]
        replayed = offsets < np.array([self._replay_until.get(stream, 0) for stream in streams])[origins]
        doubtful = np.flatnonzero(fresh & replayed)
        for row, key in zip(doubtful.tolist(), rows.keys.gather(doubtful).to_list(), strict=True):
            fresh[row] = offsets[row] >= self._keys[key].restored_to.get(streams[origins[row]], 0)
        rows = rows.filter(fresh)
        if assembler := self._assemblers.get(rows.equipment):
            for key in rows.keys.unique().to_list():
                self._keys[key].shard.unsaved.add(key)
            return assembler.assemble(rows)
        modes = pl.Series(rows.modes, dtype=pl.String) if rows.modes else None
        return Batch(rows.equipment, rows.values, rows.keys, rows.times, modes)

    def rewind(self, stream: str, offset: int) -> None:
        """The stream was cut back, so its later offsets will come again with other events."""
        everywhere = [shard.positions for shard in self.held.values()]
        for positions in everywhere + [entry.restored_to for entry in self._keys.values()]:
            if positions.get(stream, 0) > offset:
                positions[stream] = offset

    def take_unsaved(self, shard: Shard) -> list[str]:
        for equipment, key in self._fleet.unsaved():
            self._keys[key].shard.unsaved.add(key)
            if equipment in self._assemblers and key not in self._fleet.monitors[equipment]:
                self._assemblers[equipment].open.pop(key, None)
        self._fleet.mark_saved()
        keys, shard.unsaved = list(shard.unsaved), set()
        return keys

    def export(self, keys: Iterable[str]) -> Iterable[list[Message]]:
        """Yield each key's records as of now, with the alerts that it has raised and a sink still owes."""
        owed: dict[str, Backlog] = defaultdict(lambda: defaultdict(list))
        for sink, alerts in self._sinks.flush().items():
            for alert in alerts:
                owed[alert.key][sink].append(alert)
        for key in keys:
            entry = self._keys[key]
            shard, assembler = entry.shard, self._assemblers.get(entry.equipment)
            saved = SavedKey(
                entry.equipment,
                _furthest(shard.positions, entry.restored_to),
                self._fleet.export(KeyId(entry.equipment, key)),
                assembler.open.get(key) if assembler else None,
                dict(owed.get(key, {})),
            )
            if saved.backlog:
                shard.unsaved.add(key)
            expired = not (saved.state or saved.row or saved.backlog)
            if expired:
                self._fleet.release([KeyId(entry.equipment, key)])
                shard.unsaved.discard(key)
                del self._keys[key]
            yield shard.log.key_messages(key, None if expired else saved)


def _furthest(first: Positions, second: Positions) -> Positions:
    return first | {stream: max(offset, first.get(stream, 0)) for stream, offset in second.items()}
