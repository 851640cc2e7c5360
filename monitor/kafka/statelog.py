"""One shard's partition of the compacted state topic."""

import ctypes
import logging
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

import msgspec

from monitor.kafka.clients.base import MAX_RECORD_BYTES, TIMEOUT_S, Client, KafkaFailure, Message, Partition
from monitor.kafka.config import KafkaSourceConfig
from monitor.kafka.formats import Damaged, pack, unpack
from monitor.messages.assembly import OpenRow
from monitor.sinks.base import Backlog

log = logging.getLogger(__name__)

Positions = dict[str, int]
"""The next offset of each stream, by its name in `Cluster.streams`."""

_PROGRESS, _OWNER = b"progress", b"owner"


class SavedKey(msgspec.Struct):
    equipment: str
    positions: Positions
    """The state holds every event of this key before these, and none after."""
    state: bytes | None
    row: OpenRow | None
    backlog: Backlog


class Progress(msgspec.Struct):
    positions: Positions
    """Every key is saved at least this far."""
    shards: int


class StateLog:
    """Opening it shuts out the previous owner, whose writes then fail and so cannot roll state back."""

    def __init__(self, client: Client, config: KafkaSourceConfig, shard: int, start: int) -> None:
        self._partition = Partition(config.state_topic, shard)
        self._writer = client.writer(f"{config.group_id}-state-{shard}")
        self._loaded: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        self._progress: bytes | None = None
        try:
            self._load(client, config.group_id, start)
        except KafkaFailure:
            self.close()
            raise
        self._chunks = {key: max(chunks) + 1 for key, chunks in self._loaded.items() if chunks}

    def _load(self, client: Client, group: str, start: int) -> None:
        token = uuid.uuid4().bytes
        self.write([self._message(_OWNER, token)])
        with closing(client.reader(group)) as reader:
            reader.assign({self._partition: start})
            deadline = time.monotonic() + 3 * TIMEOUT_S
            while time.monotonic() < deadline:
                records = reader.poll(0.02)
                for name, value in zip(records.keys(), records.values, strict=True):
                    if name == _OWNER and value == token:
                        return
                    self._keep(name or b"", value)
                    deadline = time.monotonic() + 3 * TIMEOUT_S
        raise KafkaFailure(f"cannot read {self._partition} to its end")

    def _keep(self, name: bytes, value: bytes | None) -> None:
        number, _, key = name.decode(errors="replace").partition("/")
        if name == _PROGRESS:
            self._progress = value
        elif number.isdecimal() and len(number) < 5:
            if value:
                self._loaded[key][int(number)] = value
            else:
                self._loaded[key].pop(int(number), None)

    def progress(self) -> Progress | None:
        try:
            return unpack(self._progress, Progress) if self._progress else None
        except Damaged as error:
            log.error("The progress in %s is damaged: %s. Using the group's offsets.", self._partition, error)
            return None

    def take_keys(self) -> Iterator[tuple[str, SavedKey]]:
        """Yield the loaded keys, freeing each as it goes."""
        while self._loaded:
            key, chunks = self._loaded.popitem()
            try:
                if chunks:
                    yield key, unpack(b"".join(chunks[number] for number in sorted(chunks)), SavedKey)
            except Damaged as error:
                log.error("Key %r must learn again: its saved state is damaged (%s).", key, error)
        # glibc would keep that memory for the thread that did the loading, which has ended.
        if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)

    def key_messages(self, key: str, saved: SavedKey | None) -> list[Message]:
        """None deletes the key. A wide key takes several records, which one transaction keeps together."""
        data = pack(saved) if saved else b""
        chunks: list[bytes | None] = [
            data[i : i + MAX_RECORD_BYTES] for i in range(0, len(data), MAX_RECORD_BYTES)
        ]
        stale = self._chunks.pop(key, 0) - len(chunks)
        if chunks:
            self._chunks[key] = len(chunks)
        return [
            self._message(f"{i}/{key}".encode(), chunk) for i, chunk in enumerate(chunks + [None] * stale)
        ]

    def progress_message(self, progress: Progress) -> Message:
        return self._message(_PROGRESS, pack(progress))

    def _message(self, name: bytes, value: bytes | None) -> Message:
        return Message(self._partition.topic, name, value, self._partition.number)

    def write(self, messages: list[Message]) -> None:
        self._writer.write(messages)

    def close(self) -> None:
        self._writer.close()
