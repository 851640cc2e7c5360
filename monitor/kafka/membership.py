"""This worker's place in the consumer group, which shares out the shards."""

import threading
import time

from monitor.durations import parse_duration
from monitor.kafka.background import in_background
from monitor.kafka.clients.base import Client, KafkaFailure, Offsets, Partition, problems
from monitor.kafka.config import KafkaSourceConfig


class Membership:
    """Runs in a thread of its own, so that neither a backlog nor a slow load of state upsets the group.

    Shard n goes with partition n of the repartition topic, whether or not that topic carries anything.
    """

    def __init__(self, client: Client, config: KafkaSourceConfig) -> None:
        self.grants: dict[int, object] = {}
        """This worker's shards. A shard that was taken away and given back has a new value."""
        self.leaving: frozenset[int] = frozenset()
        """Shards that the group wants back. The next owner waits until `let_go`, though not for long."""
        self._session_s = parse_duration(config.session_timeout)
        self._uncommitted: Offsets = {}
        self._proof = {Partition(config.control_topic, 0): 0}
        self._lease_ends = self._renew_at = 0.0
        self._changed = threading.Condition()
        self._closing = False
        self._member = client.member(config.group_id, config.repartition_topic, self._session_s, self)
        self._running = in_background(self._run)

    def confirmed(self) -> bool:
        """Whether `grants` can be trusted. After a freeze or an outage, others may have those shards."""
        if self._running.done():
            self._running.result()
        return time.monotonic() < self._lease_ends

    def commit(self, offsets: Offsets) -> None:
        """Commit soon. Saved state says where to resume, so a commit that is lost only costs a replay."""
        with self._changed:
            self._uncommitted |= offsets

    def let_go(self, shards: frozenset[int]) -> None:
        with self._changed:
            self.leaving -= shards
            self._changed.notify()

    def assigned(self, numbers: list[int]) -> None:
        self.grants = self.grants | {number: object() for number in numbers}
        self._renew_at = 0.0

    def revoked(self, numbers: list[int]) -> None:
        with self._changed:
            self.leaving = frozenset(numbers)
            self._changed.wait_for(lambda: self._closing or not self.leaving, self._session_s / 2)
            self.lost(numbers)
            self.leaving = frozenset()

    def lost(self, numbers: list[int]) -> None:
        self.grants = {number: grant for number, grant in self.grants.items() if number not in numbers}

    def _run(self) -> None:
        while not self._closing:
            try:
                self._member.poll(0.2)
            except KafkaFailure as error:
                problems.add("group", f"Trouble with the consumer group: {error}")
                time.sleep(0.2)
            if time.monotonic() >= self._renew_at:
                self._renew()
        if self.confirmed():
            self._renew()
        self._member.close()

    def _renew(self) -> None:
        """A commit succeeds only for a current member, so it doubles as a lease."""
        began = time.monotonic()
        with self._changed:
            offsets, self._uncommitted = self._uncommitted, {}
        self._proof = {partition: offsets.get(partition, offset) for partition, offset in self._proof.items()}
        if self._member.commit(self._proof | offsets):
            self._lease_ends = began + self._session_s
            self._renew_at = began + min(2.0, self._session_s / 5)
        else:
            self._renew_at = time.monotonic() + 0.3

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._running.exception()
