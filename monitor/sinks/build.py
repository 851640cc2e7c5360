"""Opens the sinks that a config names."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from monitor.errors import UserError
from monitor.kafka.config import Connection
from monitor.sinks.alertmanager import AlertmanagerSink
from monitor.sinks.base import Sink, Sinks
from monitor.sinks.config import SinkConfig
from monitor.sinks.kafka import KafkaSink
from monitor.sinks.local import FileSink, LogSink
from monitor.sinks.webhook import WebhookSink


def open_sinks(configs: Sequence[SinkConfig], source: Connection | None = None) -> Sinks:
    """Sinks are named by their kind: webhook, webhook-2, and so on."""
    members = []
    counts: Counter[str] = Counter()
    for config in configs:
        counts[config.kind] += 1
        name = config.kind if counts[config.kind] == 1 else f"{config.kind}-{counts[config.kind]}"
        members.append(_open(name, config, source))
    return Sinks(members)


def _open(name: str, config: SinkConfig, source: Connection | None) -> Sink:
    if config.file:
        return FileSink(Path(config.file.path), name=name)
    if config.webhook:
        return WebhookSink(name, config.webhook)
    if config.alertmanager:
        return AlertmanagerSink(name, config.alertmanager)
    if config.kafka:
        if (connection := config.kafka.connection or source) is None:
            raise UserError(
                "The source is not Kafka, so this sink needs `connection: {bootstrap_servers: HOST:PORT}`."
            )
        return KafkaSink(name, config.kafka.topic, connection)
    return LogSink(name)
