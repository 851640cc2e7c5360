"""Opens the sinks that a config names."""

from collections.abc import Sequence
from pathlib import Path

from monitor.sinks.base import Sink, Sinks
from monitor.sinks.config import SinkConfig
from monitor.sinks.local import FileSink, LogSink


def open_sinks(configs: Sequence[SinkConfig]) -> Sinks:
    members: list[Sink] = []
    for config in configs:
        members.append(FileSink(Path(config.file.path)) if config.file else LogSink("log"))
    return Sinks(members)
