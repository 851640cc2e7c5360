"""`ratiowatch init`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from monitor.cli.process import log_to_stderr
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.config.schema import EventsConfig

_FILE_ENDING = re.compile(r"(?i)/|\.(csv|tsv|txt|gz|json|jsonl|ndjson|parquet|pq|xls[xmb]?|ods)$")


def init(
    source: Annotated[
        str, Argument(metavar="FILE|TOPIC", help="A file that replay reads, or a Kafka topic.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="YAML", help="A new file.  [default: standard output]")
    ] = None,
    bootstrap_servers: Annotated[
        str | None, Option(metavar="HOST:PORT", help="The topic's brokers.  [default: 127.0.0.1:9092]")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="YAML", help="Connect as this config's Kafka source does: TLS, SASL.")
    ] = None,
    schema_registry: Annotated[str | None, Option(metavar="URL", help="For Avro messages.")] = None,
    key: Annotated[str | None, Option(metavar="COL", help="Names the machine.")] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Holds the timestamps.")] = None,
    time_format: Annotated[str, Option(metavar="FORMAT", help="As for replay.")] = "auto",
    timezone: Annotated[str, Option(metavar="ZONE", help="Of times that name none.")] = "UTC",
    decimal: Annotated[str, Option(metavar="point|comma", help="The decimal mark.")] = "auto",
) -> None:
    """Sample a file or a topic, and write a commented config for it."""
    from monitor.config.schema import EventsConfig
    from monitor.validation import convert

    log_to_stderr(daemon=False)
    if output and output.exists():
        raise UserError(f"{output} exists already. Choose another name, or remove it.")
    spelling = {"time_format": time_format, "timezone": timezone, "decimal": decimal}
    given = convert({"key": key, "time": time, **spelling}, EventsConfig)
    named_like_a_file = source == "-" or Path(source).is_file() or _FILE_ENDING.search(source)
    if named_like_a_file and not (bootstrap_servers or config or schema_registry):
        text = _from_file(source, given)
    else:
        text = _from_topic(source, given, bootstrap_servers, config, schema_registry)
    if output:
        output.write_text(text, "utf-8")
        print(f"Wrote {output}. Read it, then try: ratiowatch check {output}")
    else:
        sys.stdout.buffer.write(text.encode())


def _from_file(path: str, given: "EventsConfig") -> str:
    from msgspec.structs import replace

    from monitor.config.schema import FileSourceConfig
    from monitor.pipeline.source import DEFAULT
    from monitor.setup.draft import draft
    from monitor.setup.samples import sample_file

    columns, _ = sample_file(Path(path), given)
    decimal = "comma" if columns.decimal == "comma" else given.decimal
    events = replace(
        given, key=columns.key, time=columns.time, channels=list(columns.channels), decimal=decimal
    )
    return draft(FileSourceConfig(path=path), {DEFAULT: events}, columns.skipped)


def _from_topic(
    topic: str, given: "EventsConfig", servers: str | None, config: Path | None, registry: str | None
) -> str:
    from monitor.config.loader import kafka_source
    from monitor.endpoint import EndpointError
    from monitor.setup.draft import draft
    from monitor.setup.samples import sample_topics
    from monitor.setup.shapes import infer_kinds

    kafka = kafka_source(
        config, topics=[topic], bootstrap_servers=servers, schema_registry=registry and {"url": registry}
    )
    try:
        return draft(kafka, infer_kinds(sample_topics(kafka), kafka, given), {})
    except EndpointError as error:
        raise UserError(f"Cannot read the messages: {error}.") from None
