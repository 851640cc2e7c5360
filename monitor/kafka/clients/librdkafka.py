"""The adapter for confluent-kafka, which wraps librdkafka."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import confluent_kafka as ck
import numpy as np
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from monitor.kafka.clients.base import (
    POLL_RECORDS,
    TIMEOUT_S,
    GroupListener,
    KafkaFailure,
    Message,
    Offsets,
    OutOfRange,
    Partition,
    Records,
    TopicInfo,
    library_log,
)
from monitor.kafka.clients.credentials import Tokens, tls_context
from monitor.kafka.config import Connection, TlsConfig
from monitor.secrets import reveal

_TIMEOUT_MS = int(TIMEOUT_S * 1000)
_CONSUMER = {"enable.auto.commit": False, "enable.auto.offset.store": False}


@contextmanager
def _translated(*ignored: int) -> Iterator[None]:
    try:
        yield
    except ck.KafkaException as exception:
        error = exception.args[0]
        if not isinstance(error, ck.KafkaError):
            raise KafkaFailure(str(error)) from None
        if error.code() in (ck.KafkaError._AUTO_OFFSET_RESET, ck.KafkaError._LOG_TRUNCATION):
            raise OutOfRange(error.str()) from None
        if error.code() not in ignored:
            raise KafkaFailure(error.str()) from None
    except SystemError as error:
        # This is how a fatal error comes out if it meets a delivery report.
        if not isinstance(error.__cause__, ck.KafkaException):
            raise
        raise KafkaFailure(error.__cause__.args[0].str()) from None


def _entries(offsets: Mapping[Partition, int]) -> list[Any]:
    return [ck.TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _offsets(entries: Iterable[Any]) -> Offsets:
    return {Partition(entry.topic, entry.partition): entry.offset for entry in entries if entry.offset >= 0}


class Librdkafka:
    name = "confluent-kafka"

    def __init__(self, connection: Connection) -> None:
        self.settings: dict[str, Any] = {
            "bootstrap.servers": ",".join(connection.servers()),
            "client.id": "ratiowatch",
            "security.protocol": connection.protocol(),
            "reconnect.backoff.max.ms": 2000,
            "logger": library_log,
        }
        if isinstance(tls := connection.tls, TlsConfig):
            tls_context(tls)  # For its plain words about a bad file.
            files = {
                "ssl.ca.location": tls.ca_file,
                "ssl.certificate.location": tls.cert_file,
                "ssl.key.location": tls.key_file or tls.cert_file,
                "ssl.key.password": tls.key_password and tls.key_password.read(),
            }
            self.settings |= {name: value for name, value in files.items() if value}
        if sasl := connection.sasl:
            self.settings["sasl.mechanism"] = sasl.mechanism
            if sasl.mechanism == "OAUTHBEARER":
                tokens = Tokens(sasl)
                self.settings["oauth_cb"] = lambda _: tokens.current()
            else:
                self.settings["sasl.username"] = reveal(sasl.username or "")
                self.settings["sasl.password"] = reveal(sasl.password or "")

    def reader(self, group: str) -> "_Reader":
        return _Reader(self.settings, group)

    def writer(self, transactional_id: str | None = None) -> "_Writer":
        return _Writer(self.settings, transactional_id)

    def member(self, group: str, topic: str, session_s: float, listener: GroupListener) -> "_Member":
        return _Member(self.settings, group, topic, session_s, listener)

    def admin(self) -> "_Admin":
        return _Admin(self.settings)


class _Reader:
    @_translated()
    def __init__(self, settings: dict[str, Any], group: str) -> None:
        own = {
            "group.id": group,  # Required, though a reader never joins or commits.
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
            "fetch.max.bytes": 16 << 20,
            "queued.max.messages.kbytes": 16 << 10,
        }
        self._consumer = ck.Consumer(settings | _CONSUMER | own)
        self._topics: dict[str, int] = {}
        """A number for each topic that has ever been assigned."""

    @_translated()
    def assign(self, offsets: Mapping[Partition, int]) -> None:
        for partition in offsets:
            self._topics.setdefault(partition.topic, len(self._topics))
        self.unassign(offsets)
        self._consumer.incremental_assign(_entries(offsets))

    @_translated()
    def unassign(self, partitions: Collection[Partition]) -> None:
        if held := [p for p in self._consumer.assignment() if (p.topic, p.partition) in partitions]:
            self._consumer.incremental_unassign(held)

    @_translated()
    def poll(self, timeout_s: float) -> Records:
        raw: list[Any] = self._consumer.consume(POLL_RECORDS, timeout_s)
        for error in filter(None, map(ck.Message.error, raw)):
            raise ck.KafkaException(error)
        names = list(self._topics)
        codes = np.fromiter(map(ck.Message.partition, raw), np.int64, len(raw))
        if len(names) > 1:
            topics: Iterator[Any] = map(ck.Message.topic, raw)
            codes += np.fromiter(map(self._topics.__getitem__, topics), np.int64, len(raw)) << 32
        distinct, origins = np.unique(codes, return_inverse=True)
        return Records(
            [Partition(names[code >> 32], code & 0xFFFFFFFF) for code in distinct.tolist()],
            origins,
            np.fromiter(map(ck.Message.offset, raw), np.int64, len(raw)),
            list(map(ck.Message.value, raw)),
            raw,
            ck.Message.key,
            lambda message: message.timestamp()[1],
        )

    @_translated()
    def positions(self) -> Offsets:
        return _offsets(self._consumer.position(self._consumer.assignment()))

    def close(self) -> None:
        self._consumer.close()


class _Writer:
    @_translated()
    def __init__(self, settings: dict[str, Any], transactional_id: str | None) -> None:
        self._transactional = transactional_id is not None
        own = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # As Java and kafka-python partition.
            "allow.auto.create.topics": False,
            "delivery.timeout.ms": 2 * _TIMEOUT_MS,
            "queue.buffering.max.messages": 0,
        }
        self._producer = ck.Producer(
            settings | own | ({"transactional.id": transactional_id} if transactional_id else {})
        )
        if self._transactional:
            self._producer.init_transactions(TIMEOUT_S)

    @_translated()
    def write(self, messages: Iterable[Message]) -> None:
        outcomes: list[Any] = []
        if self._transactional:
            self._producer.begin_transaction()
        for topic, key, value, partition, headers in messages:
            self._producer.produce(
                topic,
                value,
                key,
                -1 if partition is None else partition,
                on_delivery=lambda error, _: outcomes.append(error),
                headers=list(headers),
            )
        if self._producer.flush(TIMEOUT_S):
            raise KafkaFailure(f"the brokers confirmed no write within {TIMEOUT_S:g} seconds")
        for error in filter(None, outcomes):
            raise ck.KafkaException(error)
        if self._transactional:
            self._producer.commit_transaction(TIMEOUT_S)

    def close(self) -> None:
        with suppress(KafkaFailure), _translated():
            self._producer.purge(blocking=False)
            self._producer.poll(0)


class _Member:
    @_translated()
    def __init__(
        self, settings: dict[str, Any], group: str, topic: str, session_s: float, listener: GroupListener
    ) -> None:
        own = {
            "group.id": group,
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": int(session_s * 1000),
            "heartbeat.interval.ms": int(session_s * 100),
            "max.poll.interval.ms": int(session_s * 1000) + 6 * _TIMEOUT_MS,
        }
        self._consumer = ck.Consumer(settings | _CONSUMER | own)

        def assigned(consumer: Any, partitions: list[Any]) -> None:
            consumer.incremental_assign(partitions)
            consumer.pause(partitions)
            listener.assigned([partition.partition for partition in partitions])

        def telling(method: Callable[[list[int]], None]) -> Callable[[Any, list[Any]], None]:
            return lambda _, partitions: method([partition.partition for partition in partitions])

        self._consumer.subscribe(
            [topic], on_assign=assigned, on_revoke=telling(listener.revoked), on_lost=telling(listener.lost)
        )

    @_translated()
    def poll(self, timeout_s: float) -> None:
        message = self._consumer.poll(timeout_s)
        if message is not None and message.error():
            raise ck.KafkaException(message.error())

    def commit(self, offsets: Offsets) -> bool:
        try:
            return not any(
                p.error for p in self._consumer.commit(offsets=_entries(offsets), asynchronous=False)
            )
        except ck.KafkaException:
            return False

    @_translated()
    def close(self) -> None:
        self._consumer.close()


class _Admin:
    @_translated()
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._client = AdminClient(settings)

    @contextmanager
    def _admin(self, *ignored: int) -> Iterator[Any]:
        admin = self._client
        try:
            with _translated(*ignored):
                yield admin
        except KafkaFailure:
            # Once a partition's leader has changed, a client goes on asking with the old epoch.
            self._client = AdminClient(self._settings)
            raise
        finally:
            admin.poll(0)  # Serves the log, which says why a broker refused us.

    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        found = {}
        for name in topics:
            with self._admin(ck.KafkaError.UNKNOWN_TOPIC_OR_PART) as admin:
                topic = admin.describe_topics(ck.TopicCollection([name]), request_timeout=TIMEOUT_S)[
                    name
                ].result()
                high, low = (
                    topic.topic_id.get_most_significant_bits(),
                    topic.topic_id.get_least_significant_bits(),
                )
                found[name] = TopicInfo(f"{high % 2**64:016x}{low % 2**64:016x}", len(topic.partitions))
        return found

    def create(self, topic: str, partitions: int, settings: Mapping[str, str]) -> None:
        with self._admin(ck.KafkaError.TOPIC_ALREADY_EXISTS) as admin:
            new = NewTopic(topic, partitions, config=dict(settings))
            admin.create_topics([new], request_timeout=TIMEOUT_S)[topic].result()

    def cleanup_policy(self, topic: str) -> str:
        resource = ConfigResource("topic", topic)
        with self._admin() as admin:
            described = admin.describe_configs([resource], request_timeout=TIMEOUT_S)[resource].result()
        return str(described["cleanup.policy"].value)

    def offsets(self, partitions: Collection[Partition], *, end: bool) -> Offsets:
        if not partitions:
            return {}
        spec = OffsetSpec.latest() if end else OffsetSpec.earliest()  # type: ignore[no-untyped-call]
        with self._admin() as admin:
            asked = admin.list_offsets(
                {ck.TopicPartition(*partition): spec for partition in partitions},
                isolation_level=ck.IsolationLevel.READ_COMMITTED,
                request_timeout=TIMEOUT_S,
            )
            return {Partition(p.topic, p.partition): future.result().offset for p, future in asked.items()}

    def committed(self, group: str) -> Offsets:
        request = [ck.ConsumerGroupTopicPartitions(group)]
        with self._admin() as admin:
            future = admin.list_consumer_group_offsets(request, request_timeout=TIMEOUT_S)[group]
            return _offsets(future.result().topic_partitions)

    def close(self) -> None:
        pass
