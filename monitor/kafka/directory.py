"""Which partition each key comes from, agreed among all workers through the control topic.

The topic has one partition and every worker reads all of it, so all see the same records in the same order.
"""

import logging
import time
import uuid
import zlib
from collections import deque
from collections.abc import Collection, Iterable

import msgspec

from monitor.control.commands import Command, Outcome
from monitor.kafka.clients.base import TIMEOUT_S, Client, KafkaFailure, Message, Partition, Writer, problems
from monitor.kafka.config import KafkaSourceConfig
from monitor.kafka.formats import Damaged, pack, unpack

log = logging.getLogger(__name__)


class _Claim(msgspec.Struct, tag="claim"):
    """The first claim on a key stands."""

    key: str
    partition: Partition


class _Scattered(msgspec.Struct, tag="scattered"):
    """From here on, the group works through the repartition topic."""

    evidence: str


class _Marker(msgspec.Struct, tag="marker"):
    """Whoever reads its own marker back has read everything before it."""

    token: str


class Posted(msgspec.Struct, tag="command"):
    command: Command


class Answered(msgspec.Struct, tag="answer"):
    id: str
    outcome: Outcome


class Directory:
    def __init__(self, client: Client, config: KafkaSourceConfig, writer: Writer, start: int) -> None:
        self.scattered = False
        self.partition = Partition(config.control_topic, 0)
        self.position = start
        self.mail: deque[Posted | Answered] = deque()
        """Operators' commands and their answers, for the relay to take."""
        self._origins: dict[str, Partition] = {}
        self._claims: dict[bytes, str] = {}
        """The key that each standing claim is on, by the claim's record key."""
        self._writer = writer
        self._reader = client.reader(config.group_id)
        self._reader.assign({self.partition: start})

    def __len__(self) -> int:
        return len(self._origins)

    def home(self, key: str, shards: int) -> int:
        """A key stays in the shard where it was first seen, so that its state never has to move."""
        origin = self._origins.get(key)
        return (origin.number if origin else zlib.crc32(key.encode())) % shards

    def knows(self, pairs: Iterable[tuple[str, Partition]]) -> bool:
        return all(map(self._origins.items().__contains__, pairs))

    def claim(self, pairs: Collection[tuple[str, Partition]]) -> None:
        """Record where keys come from. If one comes from two places, `scattered` becomes true."""
        if new := {key: origin for key, origin in pairs if key not in self._origins}:
            self.publish(_Claim(key, origin) for key, origin in new.items())
        for key, origin in pairs:
            if not self.scattered and (first := self._origins.get(key, origin)) != origin:
                self.declare_scattered(key, first, origin)

    def declare_scattered(self, key: str, first: Partition, second: Partition) -> None:
        self.publish([_Scattered(f"The key {key!r} arrives on both {first} and {second}")])

    def forget(self, keys: Collection[str]) -> None:
        """Withdraw the claims on expired keys. Once scattered, forwarded events rely on them."""
        if keys and not self.scattered:
            names = [name for name, key in self._claims.items() if key in keys]
            self._writer.write(Message(self.partition.topic, name, None, 0) for name in names)

    def publish(self, items: Iterable[msgspec.Struct] = ()) -> None:
        """Write, then read up to and past what was written."""
        token = uuid.uuid4().hex
        # Each record has a key of its own, so that compaction never changes which came first.
        entries = [(f"{token}/{number}".encode(), item) for number, item in enumerate(items)]
        entries.append((b"marker", _Marker(token)))
        self._writer.write(Message(self.partition.topic, name, pack(item), 0) for name, item in entries)
        deadline = time.monotonic() + TIMEOUT_S
        while token not in (markers := self.follow(0.005)):
            if markers:
                deadline = time.monotonic() + TIMEOUT_S
            elif time.monotonic() > deadline:
                raise KafkaFailure(f"cannot read {self.partition.topic} to its end")

    def follow(self, timeout_s: float = 0.0) -> list[str]:
        """Apply what has arrived, and return the tokens of the markers among it."""
        try:
            records = self._reader.poll(timeout_s)
        except KafkaFailure:
            self._reader.assign({self.partition: self.position})
            raise
        markers = []
        for name, value in zip(records.keys(), records.values, strict=True):
            try:
                item = unpack(value, _Claim | _Scattered | _Marker | Posted | Answered) if value else None
            except Damaged as error:
                problems.add("damaged", f"Skipping a record of {self.partition.topic}: {error}.")
                continue
            if isinstance(item, _Marker):
                markers.append(item.token)
            elif isinstance(item, Posted | Answered):
                self.mail.append(item)
            elif not self.scattered:
                self._apply(name or b"", item)
        self.position = records.next_offsets().get(self.partition, self.position)
        return markers

    def _apply(self, name: bytes, item: _Claim | _Scattered | None) -> None:
        if isinstance(item, _Scattered):
            self.scattered = True
            log.warning("%s, so this group reads its feed through the repartition topic.", item.evidence)
        elif item:
            self._origins.setdefault(item.key, item.partition)
            self._claims[name] = item.key
        elif name in self._claims:
            self._origins.pop(self._claims.pop(name), None)

    def close(self) -> None:
        self._reader.close()
