"""A Kafka topic of alerts."""

import msgspec

from monitor.engine.alerts import Alert
from monitor.kafka.clients import open_client
from monitor.kafka.clients.base import Message
from monitor.kafka.config import Connection
from monitor.kafka.publisher import Publisher
from monitor.sinks.remote import RemoteSink


class KafkaSink(RemoteSink):
    """One JSON record for each alert, keyed by the machine so that its alerts stay in order."""

    batch_size = 1000

    def __init__(self, name: str, topic: str, connection: Connection) -> None:
        self._publisher = Publisher(open_client(connection), topic)
        self._topic = topic
        super().__init__(name)

    def deliver(self, alerts: list[Alert]) -> None:
        self._publisher.connect()  # Early, so that the first alert does not wait for it.
        if alerts:
            self._publisher.write(
                Message(self._topic, a.key.encode(), msgspec.json.encode(a)) for a in alerts
            )
