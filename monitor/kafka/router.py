"""The part of one worker that reads a scattered feed whole, and forwards each event to its key's shard."""

import time
from collections.abc import Callable

from monitor.kafka.clients.base import Message, Offsets, Records, Writer
from monitor.kafka.cluster import Cluster
from monitor.kafka.cursor import Cursor
from monitor.kafka.merge import Merge

_HEARTBEAT_S = 1.0
_RELEASE_EVERY = 30_000


class Router:
    """After a failure it starts again from what was last confirmed. Shards skip the repeats."""

    def __init__(
        self,
        offsets: Offsets,
        cluster: Cluster,
        cursor: Cursor,
        writer: Writer,
        forward: Callable[[Records], None],
        heartbeats: list[Message],
    ) -> None:
        self._merge = Merge(list(offsets))
        self._cluster, self._cursor, self._writer = cluster, cursor, writer
        self._forward, self._heartbeats = forward, heartbeats
        self._earlier = self._ends = cluster.ends
        self._added = 0
        self._beat_at = 0.0

    def step(self, records: Records) -> None:
        if records:
            self._merge.add(records)
            self._added += len(records)
        ends = self._cluster.ends
        if ends is not self._ends or self._added >= _RELEASE_EVERY or (self._added and not records):
            if ends is not self._ends:
                self._earlier, self._ends = self._ends, ends
            self._added = 0
            for due in self._merge.release(self._cursor.passed, self._earlier.offsets, ends.offsets):
                self._forward(due)
            self._cursor.pause_only(self._merge.full())
        if self._cursor.caught_up and time.monotonic() >= self._beat_at:
            self._beat_at = time.monotonic() + _HEARTBEAT_S
            self._writer.write(self._heartbeats)
