"""The daemon's topics: creating its own, and keeping an eye on how far they all reach."""

import logging
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from monitor.errors import UserError
from monitor.kafka.background import in_background
from monitor.kafka.clients.base import Client, KafkaFailure, Offsets, Partition, TopicInfo, problems
from monitor.kafka.config import KafkaSourceConfig

log = logging.getLogger(__name__)

_ENDS_EVERY_S = 0.5
_TOPICS_EVERY_S = 5.0
# Small segments, since only closed ones are compacted. The lag protects a record that is being read back.
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "min.compaction.lag.ms": "60000"}


@dataclass(frozen=True, slots=True)
class Ends:
    """The end offsets of some partitions, as they stood no earlier than a monotonic time."""

    time: float
    offsets: Offsets

    def reached(self, positions: Offsets) -> bool:
        return all(
            self.offsets.get(partition, offset + 1) <= offset for partition, offset in positions.items()
        )


class Cluster:
    def __init__(self, client: Client, config: KafkaSourceConfig) -> None:
        self._config = config
        self._admin = client.admin()
        self._closed = threading.Event()
        self.streams: dict[Partition, str] = {}
        """A lasting name for each partition that is read. A topic that is made again gets new names."""
        self.watched: Collection[Partition] = ()
        self.ends = Ends(0.0, {})
        try:
            self.shards = self._prepare()
            self.refresh()
        except (KafkaFailure, UserError):
            self._admin.close()
            raise
        self._watching = in_background(self._watch)

    def _prepare(self) -> int:
        config = self._config
        inputs = self._admin.describe(config.topics)
        if not inputs:
            raise KafkaFailure(f"the topic {config.topics[0]} does not exist yet")
        wanted = config.shards or max(topic.partitions for topic in inputs.values())
        shards = self._ensure(config.state_topic, wanted, _COMPACTED).partitions
        if config.shards not in (None, shards):
            raise UserError(
                f"shards is {config.shards}, but the group {config.group_id} keeps its first {shards}. "
                "Remove the setting, or begin afresh with a new group_id."
            )
        self._ensure(config.control_topic, 1, _COMPACTED)
        if self._ensure(config.repartition_topic, shards, {}).partitions != shards:
            raise UserError(
                f"{config.repartition_topic} must have {shards} partitions, as {config.state_topic} has."
            )
        if config.dead_letter_topic:
            self._ensure(config.dead_letter_topic, -1, {})
        return shards

    def _ensure(self, topic: str, partitions: int, settings: dict[str, str]) -> TopicInfo:
        for attempt in range(100):
            if info := self._admin.describe([topic]).get(topic):
                break
            if attempt == 0:
                self._admin.create(topic, partitions, settings)
            else:
                time.sleep(0.1)
        else:
            raise KafkaFailure(f"the new topic {topic} has not appeared")
        with suppress(KafkaFailure):  # Reading a topic's settings is a permission of its own.
            if settings and (policy := self._admin.cleanup_policy(topic)) != "compact":
                raise UserError(
                    f"{topic} has cleanup.policy={policy}, which would lose state. Set it to compact."
                )
        return info

    def refresh(self) -> None:
        topics = [*self._config.topics, self._config.repartition_topic]
        found = self._admin.describe(topics)
        for topic in set(topics) - found.keys():
            problems.add("topic", f"The topic {topic} does not exist. It will be read once it does.")
        self.streams = {
            Partition(topic, number): f"{topic}/{number}/{info.id}"
            for topic, info in found.items()
            for number in range(info.partitions)
        }

    def inputs(self) -> list[Partition]:
        return [partition for partition in self.streams if partition.topic in self._config.topics]

    def offsets(self, partitions: Collection[Partition], *, end: bool) -> Offsets:
        return self._admin.offsets(partitions, end=end)

    def committed(self) -> Offsets:
        return self._admin.committed(self._config.group_id)

    def _watch(self) -> None:
        refreshed = time.monotonic()
        while not self._closed.wait(_ENDS_EVERY_S):
            began = time.monotonic()
            try:
                if began - refreshed > _TOPICS_EVERY_S:
                    refreshed = began
                    self.refresh()
                self.ends = Ends(began, self.offsets(self.watched, end=True))
            except KafkaFailure as error:
                problems.add("offsets", f"Cannot learn the end offsets: {error}")

    def check(self) -> None:
        if self._watching.done():
            self._watching.result()

    def close(self) -> None:
        self._closed.set()
        self._watching.exception()
        self._admin.close()
