"""Where this worker is in the partitions that it reads, and whether that is their end."""

import logging
import time
from collections.abc import Collection

from monitor.kafka.clients.base import Client, Offsets, Partition, Records
from monitor.kafka.cluster import Cluster, Ends
from monitor.kafka.config import KafkaSourceConfig

log = logging.getLogger(__name__)

_CAUGHT_UP_S = 3.0


class Cursor:
    def __init__(self, client: Client, config: KafkaSourceConfig, cluster: Cluster) -> None:
        self.passed: Offsets = {}
        """The next offset of each partition, counting transaction markers as read."""
        self.lost = 0
        self._config, self._cluster = config, cluster
        self._reader = client.reader(config.group_id)
        self._next: Offsets = {}
        self._paused: set[Partition] = set()
        self._put_back: Records | None = None
        self._goal = Ends(0.0, {})
        self._complete_at = -_CAUGHT_UP_S

    def first_offsets(self, partitions: Collection[Partition]) -> Offsets:
        """Where to begin without saved state: at the group's offsets, or else as `start` says."""
        if not partitions:
            return {}
        committed = self._cluster.committed()
        offsets = self._cluster.offsets(partitions, end=False)
        if self._config.start == "latest":
            # A partition that is added to a topic in use is read whole.
            begun = {partition.topic for partition in committed} | {self._config.repartition_topic}
            offsets |= self._cluster.offsets([p for p in partitions if p.topic not in begun], end=True)
        return {partition: committed.get(partition, offset) for partition, offset in offsets.items()}

    def within_log(self, offsets: Offsets, *, check_ends: bool) -> Offsets:
        """Move offsets that Kafka no longer holds to the nearest that it does, and say so."""
        starts = self._cluster.offsets(offsets, end=False)
        ends = self._cluster.offsets(offsets, end=True) if check_ends else offsets
        moved = dict(offsets)
        for partition, offset in offsets.items():
            if offset < starts[partition]:
                moved[partition], what = starts[partition], "were deleted before they were read"
            elif offset > ends[partition]:
                moved[partition], what = ends[partition], "were cut from its end"
            else:
                continue
            self.lost += (count := abs(offset - moved[partition]))
            log.error("%d records of %s %s. Keys keep their state and carry on.", count, partition, what)
        return moved

    def move(self, offsets: Offsets) -> None:
        """Read exactly these partitions, from these offsets."""
        self._reader.unassign(self._next)
        self._next, self.passed, self._paused = dict(offsets), dict(offsets), set()
        self._cluster.watched, self._put_back = list(offsets), None
        self._complete_at = -_CAUGHT_UP_S
        if offsets:
            self._reader.assign(offsets)

    def pause_only(self, partitions: set[Partition]) -> None:
        if stopping := partitions - self._paused:
            self._reader.unassign(stopping)
        if resuming := self._paused - partitions:
            self._reader.assign({partition: self._next[partition] for partition in resuming})
        self._paused = partitions

    def poll(self, timeout_s: float) -> Records:
        if self._put_back:
            records, self._put_back = self._put_back, None
            return records
        records = self._reader.poll(timeout_s)
        offsets = records.next_offsets()
        self._next |= offsets
        self.passed = self.passed | offsets
        return records

    def put_back(self, records: Records) -> None:
        """Have the next poll return these, which ended the last."""
        self._put_back = records

    def note_progress(self) -> None:
        """Under steady load the end is never reached, but where it stood a moment ago is."""
        if self._put_back:
            return
        known = self._reader.positions()
        self.passed = {partition: max(at, known.get(partition, 0)) for partition, at in self.passed.items()}
        newest = self._cluster.ends
        for ends in (self._goal, newest):
            if ends.reached(self.passed):
                self._complete_at, self._goal = ends.time, newest
        if self._goal.offsets.keys() != self.passed.keys():
            self._goal = newest

    @property
    def caught_up(self) -> bool:
        return time.monotonic() - self._complete_at < _CAUGHT_UP_S

    def lag(self) -> Offsets:
        ends = self._cluster.ends.offsets
        return {p: max(0, ends[p] - offset) for p, offset in self.passed.items() if p in ends}

    def close(self) -> None:
        self._reader.close()
