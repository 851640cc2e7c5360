"""`ratiowatch simulate`."""

import sys
from collections.abc import Iterable
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from monitor.cli.process import log_to_stderr
from monitor.durations import parse_duration
from monitor.errors import UserError

if TYPE_CHECKING:
    import polars as pl

_JSON_LINES = (".jsonl", ".ndjson")


def simulate(
    output: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="A .csv or .jsonl file.  [default: CSV on standard output]"),
    ] = None,
    machines: Annotated[int, Option(min=1, max=100_000, help="How many pumps.")] = 6,
    duration: Annotated[
        str | None, Option(help="Simulated time, such as 2d.  [default: 1h, or endless with --speed]")
    ] = None,
    speed: Annotated[
        float | None, Option(min=0.01, help="Start now, at this many simulated seconds a second.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the noise.")] = 0,
    topic: Annotated[str | None, Option(help="Write JSON to this Kafka topic, keyed by machine.")] = None,
    bootstrap_servers: Annotated[
        str | None, Option(help="The brokers of that topic.  [default: 127.0.0.1:9092]")
    ] = None,
    config: Annotated[
        Path | None, Option(help="Connect as this config's Kafka source does, and write to its first topic.")
    ] = None,
) -> None:
    """Write the readings of the demo's plant to a file or a Kafka topic."""
    from monitor.pipeline.simulated import paced
    from monitor.plant import CYCLE, START, Plant

    suffix = output.suffix.lower() if output else ".csv"
    if suffix not in (".csv", "", *_JSON_LINES):
        raise UserError(f"Cannot write {output}. Give it the ending .csv or .jsonl.")
    seconds = ceil(parse_duration(duration)) if duration else None if speed else CYCLE
    plant = Plant(machines, seed, datetime.now(UTC) if speed else START)
    frames = (
        frame.with_columns(frame["time"].dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
        for frame in paced(plant, seconds, speed)
    )
    if topic or bootstrap_servers or config:
        if output:
            raise UserError("Give either a file or a Kafka topic.")
        _write_topic(frames, topic, bootstrap_servers, config)
        return
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
        for index, rows in enumerate(frames):
            text = rows.write_ndjson() if suffix in _JSON_LINES else rows.write_csv(include_header=index == 0)
            file.write(text.encode())
            file.flush()


def _write_topic(
    frames: "Iterable[pl.DataFrame]", topic: str | None, servers: str | None, path: Path | None
) -> None:
    from monitor.config.loader import kafka_source
    from monitor.kafka.clients import open_client
    from monitor.kafka.clients.base import KafkaFailure, Message
    from monitor.kafka.publisher import Publisher

    kafka = kafka_source(path, topics=topic and [topic], bootstrap_servers=servers)
    topic = kafka.topics[0]
    log_to_stderr(daemon=False)
    try:
        with closing(Publisher(open_client(kafka), topic)) as writer:
            for rows in frames:
                pairs = zip(rows["machine"], rows.write_ndjson().encode().splitlines(), strict=True)
                writer.write(Message(topic, machine.encode(), line) for machine, line in pairs)
    except KafkaFailure as error:
        raise UserError(f"Cannot write to {topic} at {', '.join(kafka.servers())}: {error}") from None
