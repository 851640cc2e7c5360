"""The adapter for kafka-python."""

import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import (
    ConsumerRebalanceListener,
    IsolationLevel,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    OffsetSpec,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.net.sasl.oauth import AbstractTokenProvider

from monitor.kafka.clients.base import (
    TIMEOUT_S,
    GroupListener,
    KafkaFailure,
    Message,
    Offsets,
    OutOfRange,
    Partition,
    Records,
    TopicInfo,
)
from monitor.kafka.clients.credentials import Tokens, tls_context
from monitor.kafka.config import Connection, TlsConfig
from monitor.secrets import reveal

_TIMEOUT_MS = int(TIMEOUT_S * 1000)
FETCHING = {"fetch_max_bytes": 4 << 20, "max_poll_records": 25_000}
"""The library copies each response several times, which is dear for a larger one. A poll takes one whole."""
_CONSUMER = {"enable_auto_commit": False, "allow_auto_create_topics": False, "metrics_enabled": False}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
        raise OutOfRange(str(error)) from None
    except (errors.KafkaError, OSError) as error:
        raise KafkaFailure(str(error)) from None


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def token(self) -> str:
        return self._tokens.current()[0]


class KafkaPython:
    name = "kafka-python"

    def __init__(self, connection: Connection) -> None:
        # Its network threads need the GIL many times for each request, and by default wait 5 ms each time.
        sys.setswitchinterval(0.001)
        self.settings: dict[str, Any] = {
            "bootstrap_servers": connection.servers(),
            "client_id": "ratiowatch",
            "security_protocol": connection.protocol(),
            "bootstrap_timeout_ms": _TIMEOUT_MS,
            "request_timeout_ms": _TIMEOUT_MS,
            "reconnect_backoff_max_ms": 2000,
        }
        if tls := connection.tls:
            self.settings["ssl_context"] = tls_context(TlsConfig() if tls is True else tls)
        if sasl := connection.sasl:
            self.settings["sasl_mechanism"] = sasl.mechanism
            if sasl.mechanism == "OAUTHBEARER":
                self.settings["sasl_oauth_token_provider"] = _TokenProvider(Tokens(sasl))
            else:
                self.settings["sasl_plain_username"] = reveal(sasl.username or "")
                self.settings["sasl_plain_password"] = reveal(sasl.password or "")

    def reader(self, group: str) -> "_Reader":
        return _Reader(self.settings)

    def writer(self, transactional_id: str | None = None) -> "_Writer":
        return _Writer(self.settings, transactional_id)

    def member(self, group: str, topic: str, session_s: float, listener: GroupListener) -> "_Member":
        return _Member(self.settings, group, topic, session_s, listener)

    def admin(self) -> "_Admin":
        return _Admin(self.settings)


class _Reader:
    @_translated()
    def __init__(self, settings: dict[str, Any]) -> None:
        self._consumer = KafkaConsumer(
            **settings,
            **_CONSUMER,
            **FETCHING,
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
        )

    @_translated()
    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self._consumer.assign(self._consumer.assignment() | {TopicPartition(*p) for p in offsets})
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    @_translated()
    def unassign(self, partitions: Collection[Partition]) -> None:
        self._consumer.assign(self._consumer.assignment() - {TopicPartition(*p) for p in partitions})

    @_translated()
    def poll(self, timeout_s: float) -> Records:
        fetched = self._consumer.poll(timeout_s * 1000)
        raw = list(chain.from_iterable(fetched.values()))
        return Records(
            [Partition(*partition) for partition in fetched],
            np.repeat(np.arange(len(fetched)), np.fromiter(map(len, fetched.values()), np.intp)),
            np.fromiter([record.offset for record in raw], np.int64, len(raw)),
            [record.value for record in raw],
            raw,
            attrgetter("key"),
            attrgetter("timestamp"),
        )

    @_translated()
    def positions(self) -> Offsets:
        found = {Partition(*p): self._consumer.position(p, 0) for p in self._consumer.assignment()}
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)


class _Writer:
    @_translated()
    def __init__(self, settings: dict[str, Any], transactional_id: str | None) -> None:
        self._transactional = transactional_id is not None
        self._producer = KafkaProducer(
            **settings,
            transactional_id=transactional_id,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            batch_size=256 << 10,
            linger_ms=5,
            max_block_ms=_TIMEOUT_MS,
            delivery_timeout_ms=2 * _TIMEOUT_MS,
        )
        if self._transactional:
            try:
                self._producer.init_transactions()
            except errors.KafkaError:
                self.close()
                raise

    @_translated()
    def write(self, messages: Iterable[Message]) -> None:
        if self._transactional:
            self._producer.begin_transaction()
        sent = [self._producer.send(m.topic, m.value, m.key, list(m.headers), m.partition) for m in messages]
        deadline = time.monotonic() + TIMEOUT_S
        self._producer.flush(TIMEOUT_S)
        for future in sent:
            future.get(max(0.0, deadline - time.monotonic()))
        if self._transactional:
            self._producer.commit_transaction()

    def close(self) -> None:
        try:
            self._producer.close(0)
        except errors.KafkaTimeoutError:
            # With records in hand, close() raises before it has stopped its thread.
            self._producer._sender.force_close()
            self._producer._closed = True


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    @_translated()
    def __init__(
        self, settings: dict[str, Any], group: str, topic: str, session_s: float, listener: GroupListener
    ) -> None:
        self._listener = listener
        self._consumer = KafkaConsumer(
            **settings,
            **_CONSUMER,
            group_id=group,
            partition_assignment_strategy=[CooperativeStickyAssignor],
            session_timeout_ms=int(session_s * 1000),
            heartbeat_interval_ms=int(session_s * 100),
            max_poll_interval_ms=int(session_s * 1000) + 6 * _TIMEOUT_MS,
        )
        self._consumer.subscribe([topic], listener=self)
        self._consumer.partitions_for_topic(topic)  # Or the first join finds nothing to share out.

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self._consumer.pause(*assigned)
        self._listener.assigned([partition.partition for partition in assigned])

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        self._listener.revoked([partition.partition for partition in revoked])

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        self._listener.lost([partition.partition for partition in lost])

    @_translated()
    def poll(self, timeout_s: float) -> None:
        self._consumer.poll(timeout_s * 1000)
        # A join that completes between two polls is dropped and begun again, so stay inside one.
        if self._consumer._coordinator.rejoining:
            self._consumer._coordinator.poll(_TIMEOUT_MS)

    def commit(self, offsets: Offsets) -> bool:
        entries = {TopicPartition(*p): OffsetAndMetadata(offset, "", -1) for p, offset in offsets.items()}
        try:
            with _translated():
                self._consumer.commit(entries, _TIMEOUT_MS // 4)
        except KafkaFailure:
            return False
        return True

    @_translated()
    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)


class _Admin:
    @_translated()
    def __init__(self, settings: dict[str, Any]) -> None:
        self._admin = KafkaAdminClient(**settings)

    @_translated()
    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        found = {}
        for topic in self._admin.describe_topics(list(topics)):
            error = errors.for_code(topic["error_code"])
            if error is errors.NoError:
                found[topic["name"]] = TopicInfo(_hex(topic.get("topic_id")), len(topic["partitions"]))
            elif error is not errors.UnknownTopicOrPartitionError:
                raise error(topic["name"])
        return found

    @_translated()
    def create(self, topic: str, partitions: int, settings: Mapping[str, str]) -> None:
        with suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics({topic: {"num_partitions": partitions, "configs": dict(settings)}})

    @_translated()
    def cleanup_policy(self, topic: str) -> str:
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, ["cleanup.policy"])
        described = self._admin.describe_configs([resource], config_filter="all")
        return str(described["topic"][topic]["cleanup.policy"]["value"])

    @_translated()
    def offsets(self, partitions: Collection[Partition], *, end: bool) -> Offsets:
        spec = OffsetSpec.LATEST if end else OffsetSpec.EARLIEST
        wanted = {TopicPartition(*partition): spec for partition in partitions}
        found = self._admin.list_partition_offsets(wanted, IsolationLevel.READ_COMMITTED)
        return {Partition(*partition): entry.offset for partition, entry in found.items()}

    @_translated()
    def committed(self, group: str) -> Offsets:
        found = self._admin.list_group_offsets({group: None})[group]
        return {
            Partition(*partition): entry.offset for partition, entry in found.items() if entry.offset >= 0
        }

    def close(self) -> None:
        self._admin.close()


def _hex(topic_id: object) -> str:
    """Spelled as the other adapter spells it, since saved state names topics by their id."""
    return str(topic_id or "").replace("-", "").zfill(32)
