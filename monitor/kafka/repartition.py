"""The repartition topic, which brings each key's events to its one shard, already decoded and in order."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from monitor.config.schema import Config, EventsConfig
from monitor.kafka.clients.base import MAX_RECORD_BYTES, Message, Partition, Records
from monitor.kafka.directory import Directory
from monitor.kafka.formats import pack, unpack
from monitor.kafka.merge import cut_between_ties
from monitor.kafka.shards import Arrival
from monitor.kafka.statelog import Positions
from monitor.messages.rows import Rows
from monitor.pipeline.rejections import Rejections


class _Columns(msgspec.Struct):
    """An `Arrival`. Arrays are little-endian, 64 bits an item."""

    equipment: str
    channels: list[str]
    origins: bytes
    offsets: bytes
    keys: list[str]
    times: bytes
    values: bytes
    modes: list[str | None] | None
    tags: list[str] | None


class _Parcel(msgspec.Struct):
    streams: list[str] = []
    kinds: list[_Columns] = []
    caught_up: bool = False
    """A parcel without events says whether the sender has read all of its input."""


class Repartition:
    def __init__(self, config: Config, topic: str, shards: int, rejections: Rejections) -> None:
        self._events = {name: kind.events for name, kind in config.kinds().items()}
        self._topic, self._shards, self._rejections = topic, shards, rejections

    def heartbeats(self) -> list[Message]:
        return [Message(self._topic, None, pack(_Parcel(caught_up=True)), n) for n in range(self._shards)]

    def wrap(
        self, records: Records, decoded: list[Rows], streams: Mapping[Partition, str], directory: Directory
    ) -> Iterator[list[Message]]:
        """Yield rounds of at most one parcel a shard. A round must be confirmed before the next is sent."""
        names = [streams[partition] for partition in records.partitions]
        stamps = records.timestamps()
        # Kafka's timestamps are whole milliseconds. Within one, the events' own times give the order.
        ranks = np.maximum.accumulate(stamps)
        decoded = [rows.take(np.lexsort((rows.times, ranks[rows.messages]))) for rows in decoded]
        keys = [rows.keys.to_list() for rows in decoded]
        home_of = {key: directory.home(key, self._shards) for key in set().union(*keys)}
        homes = [np.fromiter(map(home_of.__getitem__, some), np.intp, len(some)) for some in keys]
        spans = [(0, len(records))]
        while spans:
            start, stop = spans.pop()
            inside = [(start <= rows.messages) & (rows.messages < stop) for rows in decoded]
            parcels = {}
            for shard in set(home_of.values()):
                parts = [
                    rows.filter(keep & (to == shard))
                    for rows, keep, to in zip(decoded, inside, homes, strict=True)
                ]
                if kinds := [self._columns(rows, records) for rows in parts if len(rows)]:
                    parcels[shard] = pack(_Parcel(names, kinds))
            if max(map(len, parcels.values()), default=0) <= MAX_RECORD_BYTES:
                yield [Message(self._topic, None, parcel, shard) for shard, parcel in parcels.items()]
            elif stop - start > 1:
                middle = start + cut_between_ties(ranks[start:stop], (stop - start) // 2)
                spans += [(middle, stop), (start, middle)]
            else:
                where = f"{records.partitions[records.origins[start]]} at offset {records.offsets[start]}"
                self._rejections.add(
                    "too_large", f"The message in {where} has too many values to repartition."
                )

    def _columns(self, rows: Rows, records: Records) -> _Columns:
        return _Columns(
            rows.equipment,
            [] if rows.tags else self._events[rows.equipment].watched(),
            records.origins[rows.messages].astype("<i8").tobytes(),
            records.offsets[rows.messages].astype("<i8").tobytes(),
            rows.keys.to_list(),
            rows.times.astype("<M8[us]").tobytes(),
            rows.values.astype("<f8").tobytes(),
            rows.modes,
            rows.tags,
        )

    def unwrap(self, data: bytes) -> tuple[list[str], list[Arrival], Positions, bool]:
        """Return a parcel's streams, its events, the positions that follow them, and its `caught_up`."""
        parcel: _Parcel = unpack(data, _Parcel)
        arrivals, ends = [], np.zeros(len(parcel.streams), np.int64)
        for columns in parcel.kinds:
            origins, offsets = np.frombuffer(columns.origins, "<i8"), np.frombuffer(columns.offsets, "<i8")
            np.maximum.at(ends, origins, offsets + 1)
            events = self._events.get(columns.equipment)
            if events and bool(events.tags) == bool(columns.tags):
                arrivals.append(Arrival(_rows(columns, events), origins, offsets))
            else:
                detail = f"Events of {columns.equipment!r} were repartitioned under a config that differs."
                self._rejections.add("other_config", detail, len(origins))
        return (
            parcel.streams,
            arrivals,
            dict(zip(parcel.streams, ends.tolist(), strict=True)),
            parcel.caught_up,
        )


def _rows(columns: _Columns, events: EventsConfig) -> Rows:
    count = len(columns.keys)
    values = np.frombuffer(columns.values, "<f8").reshape(count, -1)
    times = np.frombuffer(columns.times, "<M8[us]")
    keys = pl.Series(columns.keys, dtype=pl.String)
    rows = Rows(columns.equipment, np.arange(count), keys, times, values, columns.modes, columns.tags)
    if columns.tags or columns.channels == events.watched():
        return rows
    # In the middle of a deploy, the sender may have had other channels.
    by_name = dict(zip(columns.channels, values.T, strict=True))
    return replace(
        rows, values=np.column_stack([by_name.get(c, np.full(count, np.nan)) for c in events.watched()])
    )
