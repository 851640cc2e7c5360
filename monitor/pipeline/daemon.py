"""Assembles the loop that `run` drives, from a config."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from monitor.config.schema import Config, FileSourceConfig
from monitor.control.desk import Desk
from monitor.durations import parse_duration
from monitor.errors import UserError
from monitor.files.source import FileSource
from monitor.kafka.config import KafkaSourceConfig
from monitor.kafka.shards import Shards
from monitor.kafka.source import KafkaSource
from monitor.pipeline.build import build_monitor
from monitor.pipeline.fleet import Fleet
from monitor.pipeline.loop import Loop
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import Position, Source
from monitor.pipeline.sqlite import SqliteStore
from monitor.pipeline.state import StateStore
from monitor.pipeline.watchdog import Watchdog
from monitor.sinks.base import Sinks
from monitor.sinks.build import open_sinks


def build_fleet(config: Config, rejections: Rejections) -> Fleet:
    """Also refuses the settings that suit `replay` but not the daemon."""
    kafka = config.source and config.source.kafka
    if config.equipment and not kafka:
        raise UserError("A file holds one kind of equipment. Set events and detector at the top level.")
    if kafka and config.state.path:
        raise UserError(f"Remove state.path: with Kafka, state is kept in the topic {kafka.state_topic}.")
    monitors = {}
    for name, equipment in config.kinds().items():
        if not equipment.events.channels:
            raise UserError(
                "events.channels is missing. List the channels to watch, such as [flow, temp]; "
                "`ratiowatch replay FILE` shows those of a file."
            )
        monitors[name] = build_monitor(equipment, equipment.events.watched())
    return Fleet(monitors, config.keys.limit, rejections)


def build_loop(
    config: Config,
    source: Source[Position],
    fleet: Fleet,
    sinks: Sinks,
    store: StateStore[Position] | None,
    desk: Desk | None = None,
) -> Loop[Position]:
    return Loop(
        source,
        fleet,
        sinks,
        store=store,
        desk=desk,
        checkpoint_every_s=parse_duration(config.state.checkpoint_every),
        watchdog=Watchdog(fleet, config.keys.seconds("silent_after"), config.keys.seconds("expire_after")),
    )


@contextmanager
def file_loop(
    config: Config, file: FileSourceConfig, state: Path, rejections: Rejections, desk: Desk
) -> Iterator[Loop[Any]]:
    """Yield a loop that carries on from the state file."""
    fleet = build_fleet(config, rejections)
    with closing(SqliteStore(state)) as store:
        position, backlog = store.progress()
        paths = [Path(file.path)]
        source = FileSource(
            paths, config.events, rejections, live=True, follow=file.follow, position=position
        )
        with closing(source):
            loop = build_loop(config, source, fleet, open_sinks(config.sinks), store, desk)
            closed = fleet.restore(store.load())
            loop.sinks.restore(backlog, fleet.open_alerts())
            loop.emit(closed)
            yield loop


def kafka_loop(
    config: Config, kafka: KafkaSourceConfig, rejections: Rejections
) -> tuple[Loop[None], KafkaSource]:
    """Return a loop and its source, which connects once polled. Close the source after the loop has run."""
    fleet, sinks = build_fleet(config, rejections), open_sinks(config.sinks, kafka)
    shards = Shards(config, fleet, sinks, rejections)
    source = KafkaSource(config, kafka, shards, rejections)
    loop = build_loop(config, source, fleet, sinks, None)
    shards.emit, source.obey, loop.save_keys = loop.emit, loop.steward.obey, source.save_keys
    return loop, source
