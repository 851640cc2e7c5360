"""What the daemon needs from a Kafka library. Every failure is a `KafkaFailure`."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from monitor.pipeline.rejections import Rejections

TIMEOUT_S = 10.0
MAX_RECORD_BYTES = 900_000
"""What we write stays under the 1 MB that brokers accept by default."""
POLL_RECORDS = 10_000


class KafkaFailure(Exception):
    """Kafka did not do what was asked. Trying again later may work."""


class OutOfRange(KafkaFailure):
    """A partition no longer holds the offset being read."""


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


Offsets = dict[Partition, int]


class TopicInfo(NamedTuple):
    id: str
    partitions: int


class Message(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int | None = None
    headers: Sequence[tuple[str, bytes]] = ()


@dataclass(frozen=True, slots=True)
class Records:
    """Consumed records as columns. Keys and timestamps are taken from `raw` only when needed."""

    partitions: list[Partition]
    origins: NDArray[np.intp]
    """Each record's index into `partitions`."""
    offsets: NDArray[np.int64]
    values: list[bytes | None]
    raw: list[Any]
    key_of: Callable[[Any], bytes | None]
    timestamp_of: Callable[[Any], int]

    def __len__(self) -> int:
        return len(self.values)

    @staticmethod
    def join(parts: Sequence["Records"]) -> "Records":
        """All parts must have the same `partitions`."""
        return replace(
            parts[0],
            origins=np.concatenate([part.origins for part in parts]),
            offsets=np.concatenate([part.offsets for part in parts]),
            values=list(chain.from_iterable(part.values for part in parts)),
            raw=list(chain.from_iterable(part.raw for part in parts)),
        )

    def keys(self) -> list[bytes | None]:
        return list(map(self.key_of, self.raw))

    def timestamps(self) -> NDArray[np.int64]:
        """Epoch milliseconds; negative where a record has none."""
        return np.fromiter(map(self.timestamp_of, self.raw), np.int64, len(self))

    def of_topics(self, topics: Collection[str]) -> NDArray[np.bool_]:
        return np.array([partition.topic in topics for partition in self.partitions], bool)[self.origins]

    def next_offsets(self) -> Offsets:
        ends = np.zeros(len(self.partitions), np.int64)
        np.maximum.at(ends, self.origins, self.offsets + 1)
        return {partition: end for partition, end in zip(self.partitions, ends.tolist(), strict=True) if end}

    def take(self, indices: NDArray[np.intp]) -> "Records":
        chosen = indices.tolist()
        return replace(
            self,
            origins=self.origins[indices],
            offsets=self.offsets[indices],
            values=[self.values[i] for i in chosen],
            raw=[self.raw[i] for i in chosen],
        )


class Reader(Protocol):
    """Reads committed records from the partitions that it is told to, outside any group."""

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        """Also read these partitions, from these offsets."""

    def unassign(self, partitions: Collection[Partition]) -> None: ...

    def poll(self, timeout_s: float) -> Records: ...

    def positions(self) -> Offsets:
        """Where known, the next offsets. They pass transaction markers, which `poll` never shows."""

    def close(self) -> None: ...


class Writer(Protocol):
    def write(self, messages: Iterable[Message]) -> None:
        """Return once the brokers have confirmed every message. With a transactional id: all or none."""

    def close(self) -> None: ...


class GroupListener(Protocol):
    def assigned(self, numbers: list[int]) -> None: ...

    def revoked(self, numbers: list[int]) -> None:
        """No other member gets these partitions until this returns."""

    def lost(self, numbers: list[int]) -> None: ...


class Member(Protocol):
    """Takes part in a group that shares out one topic's partitions. It reads nothing."""

    def poll(self, timeout_s: float) -> None: ...

    def commit(self, offsets: Offsets) -> bool:
        """Return whether the group took them, which proves that this member is still in it."""

    def close(self) -> None: ...


class Admin(Protocol):
    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        """Topics that do not exist are left out."""

    def create(self, topic: str, partitions: int, settings: Mapping[str, str]) -> None:
        """Do nothing if it exists. -1 partitions is the broker's default, as the replication always is."""

    def cleanup_policy(self, topic: str) -> str: ...

    def offsets(self, partitions: Collection[Partition], *, end: bool) -> Offsets: ...

    def committed(self, group: str) -> Offsets: ...

    def close(self) -> None: ...


class Client(Protocol):
    name: str

    def reader(self, group: str) -> Reader: ...

    def writer(self, transactional_id: str | None = None) -> Writer:
        """A transactional id shuts out every earlier writer that used it."""

    def member(self, group: str, topic: str, session_s: float, listener: GroupListener) -> Member: ...

    def admin(self) -> Admin: ...


problems = Rejections()
"""Trouble with Kafka, counted by where it arose and logged at a bounded rate."""


class _LibraryLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        problems.add("client", f"Kafka client: {record.getMessage()}")


# During an outage both libraries log without pause, and at debug level kafka-python logs its password.
library_log = logging.getLogger("kafka")
library_log.setLevel(logging.WARNING)
library_log.addHandler(_LibraryLog())
library_log.propagate = False
