"""`ratiowatch check`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from monitor.cli.process import log_to_stderr
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.config.schema import Config
    from monitor.kafka.config import KafkaSourceConfig
    from monitor.secrets import Secret


def check(
    path: Annotated[Path, Argument(metavar="CONFIG.yaml", help="See docs/configuration.md.")],
    messages: Annotated[
        Path | None, Option(metavar="FILE", help="Read these messages, one a line, in place of the topics.")
    ] = None,
    offline: Annotated[bool, Option("--offline", help="Check the settings alone.")] = False,
) -> None:
    """Check a config, and show how it reads a sample of its source. Nothing is written or sent."""
    from monitor.config.loader import load_config
    from monitor.engine.monitor import Monitor
    from monitor.pipeline.daemon import build_fleet
    from monitor.pipeline.rejections import Rejections
    from monitor.replay.wording import say
    from monitor.setup.preview import preview_rows
    from monitor.setup.samples import sample_file
    from monitor.terminal import counted

    log_to_stderr(daemon=False)
    config = load_config(path)
    source = config.source
    if messages and not (source and source.kafka):
        raise UserError(f"--messages is for a config with source.kafka, and {path} has none.")
    if source is None:
        for kind in config.kinds().values():
            Monitor(kind.events.watched() or list(kind.detector.per_channel) or ["any"], kind.detector)
        say((f"{path} is valid for replay.", "bold green"), " To run it, add a source.")
        return
    channels = sum(len(monitor.channels) for monitor in build_fleet(config, Rejections()).monitors.values())
    sinks = ", ".join(sink.kind for sink in config.sinks) or "no sink"
    say(
        (f"{path} is valid.", "bold green"),
        f" It watches {counted(channels, 'channel')}; alerts go to {sinks}.",
    )
    if offline:
        return
    for secret in _secrets(config):
        try:
            (config.http.read_token if secret is config.http.token else secret.read)()
        except UserError as error:
            _warn("A secret cannot be used here", error)
    if source.kafka:
        _check_messages(config, source.kafka, messages)
    elif source.file and not Path(source.file.path).is_file():
        _warn("Not sampled", f"{source.file.path} is not a file here.")
    elif source.file:
        columns, batch = sample_file(Path(source.file.path), config.events, live=True)
        preview_rows(batch, list(columns.channels))


def _check_messages(config: "Config", kafka: "KafkaSourceConfig", messages: Path | None) -> None:
    from monitor.endpoint import EndpointError
    from monitor.setup.preview import preview_messages
    from monitor.setup.samples import sample_lines, sample_topics

    try:
        records = sample_lines(messages, kafka.topics[0]) if messages else sample_topics(kafka)
    except UserError as error:
        if messages:
            raise
        _warn("Not sampled", f"{error} Give some messages with --messages FILE.")
        return
    try:
        preview_messages(records, config)
    except EndpointError as error:
        _warn("Not sampled", error)


def _secrets(value: object) -> "Iterator[Secret]":
    from msgspec import Struct, structs

    from monitor.secrets import Secret

    if isinstance(value, Secret):
        yield value
    elif isinstance(value, Struct):
        yield from _secrets(structs.asdict(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secrets(item)


def _warn(heading: str, cause: object) -> None:
    from monitor.replay.wording import say

    say((heading, "bold yellow"), f": {cause}")
