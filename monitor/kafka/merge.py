"""Puts the records of several partitions back in the order in which they were produced."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.kafka.clients.base import POLL_RECORDS, Offsets, Partition, Records

_BUFFER_BYTES = 128 << 20
_RECORD_OVERHEAD_BYTES = 400
_NEVER = np.iinfo(np.int64).min


class Merge:
    """Holds a record until no partition can still bring an earlier one. A partition's order is kept."""

    def __init__(self, partitions: list[Partition]) -> None:
        self._partitions = partitions
        self._numbers = {partition: number for number, partition in enumerate(partitions)}
        self._waiting: list[tuple[Records, NDArray[np.int64], NDArray[np.int64]]] = []
        """Records, with their timestamps and sizes."""
        self._bytes = np.zeros(len(partitions))
        self._latest = np.full(len(partitions), _NEVER)

    def add(self, records: Records) -> None:
        numbers = np.array([self._numbers.get(partition, -1) for partition in records.partitions])
        origins, stamps = numbers[records.origins], records.timestamps()
        sizes = (
            np.fromiter((len(value or b"") for value in records.values), np.int64) + _RECORD_OVERHEAD_BYTES
        )
        self._waiting.append((replace(records, partitions=self._partitions, origins=origins), stamps, sizes))
        self._bytes += np.bincount(origins, sizes, len(self._partitions))
        self._latest[origins] = stamps

    def full(self) -> set[Partition]:
        """Partitions that are too far ahead of the others to be read further for now."""
        return {self._partitions[n] for n in np.flatnonzero(self._bytes > _BUFFER_BYTES / len(self._bytes))}

    def release(self, read: Offsets, earlier: Offsets, ends: Offsets) -> Iterator[Records]:
        """Yield the records that are due, oldest first.

        `earlier` and `ends` are two readings of the end offsets, a moment apart. What lay before the first
        is due, along with anything as old that arrived by the second: producers flush partitions unevenly.
        """
        if not self._waiting:
            return
        parts, stamps_of, sizes_of = zip(*self._waiting, strict=True)
        records, stamps, sizes = Records.join(parts), np.concatenate(stamps_of), np.concatenate(sizes_of)
        settled = records.offsets < np.array([earlier.get(p, 0) for p in self._partitions])[records.origins]
        ranks, horizon, full = stamps.copy(), np.iinfo(np.int64).max, self.full()
        for number, partition in enumerate(self._partitions):
            own = records.origins == number
            ranks[own] = np.maximum.accumulate(stamps[own])
            if partition not in ends or read[partition] < ends[partition]:
                latest = int(ranks[own].max(initial=self._latest[number]))
                # More may come with that timestamp, but a buffer that is full of it cannot wait for them.
                jammed = partition in full and ranks[own][0] == latest
                horizon = min(horizon, latest if jammed else latest - 1)
        due = ranks <= min(horizon, int(ranks[settled].max(initial=_NEVER)))
        self._waiting = [] if due.all() else [(records.take(np.flatnonzero(~due)), stamps[~due], sizes[~due])]
        self._bytes -= np.bincount(records.origins[due], sizes[due], len(self._partitions))
        order = np.flatnonzero(due)
        order = order[np.argsort(ranks[order], kind="stable")]
        while len(order):
            cut = cut_between_ties(ranks[order[: POLL_RECORDS + 1]], POLL_RECORDS)
            yield records.take(order[:cut])
            order = order[cut:]


def cut_between_ties(stamps: NDArray[np.int64], most: int) -> int:
    """Return how many to take: at most `most`, and if possible all or none of those with one timestamp."""
    if len(stamps) <= most:
        return len(stamps)
    changes = np.flatnonzero(np.diff(stamps[: most + 1]))
    return int(changes[-1]) + 1 if len(changes) else most
