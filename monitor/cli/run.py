"""`ratiowatch run`."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from monitor.cli.process import collect_garbage_seldom, log_to_stderr, reuse_blocks_below, stop_on_signals
from monitor.errors import UserError
from monitor.pipeline.rejections import Rejections

if TYPE_CHECKING:
    from monitor.config.schema import Config, FileSourceConfig
    from monitor.kafka.config import KafkaSourceConfig

log = logging.getLogger(__name__)

_WHERE = "The status page is at %s and metrics are at %s/metrics"


def run(path: Annotated[Path, Argument(metavar="CONFIG.yaml", help="See docs/configuration.md.")]) -> None:
    """Watch a source until stopped, and carry on from saved state."""
    # A poll is too small to share among threads, and waking them costs more than its work.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    from monitor.config.loader import load_config

    log_to_stderr(daemon=True)
    config = load_config(path)
    if config.source is None:
        raise UserError(
            f"{path}: source is missing. Add, for example, source: {{file: {{path: sensors.csv}}}}"
        )
    collect_garbage_seldom()
    if config.source.kafka:
        _run_kafka(config, config.source.kafka)
    elif config.source.file:
        _run_file(config, config.source.file, Path(config.state.path or path.with_suffix(".state.db")))


def _run_file(config: "Config", file: "FileSourceConfig", state: Path) -> None:
    from monitor.control.desk import Desk
    from monitor.metrics.collector import LoopCollector
    from monitor.metrics.server import serve
    from monitor.pipeline.daemon import file_loop
    from monitor.web.site import Site

    reuse_blocks_below(128 << 10)
    rejections, desk = Rejections(), Desk()
    with (
        file_loop(config, file, state, rejections, desk) as loop,
        stop_on_signals(loop.stop),
        serve(
            config.http.address(),
            loop,
            [LoopCollector(loop, rejections, config.http.metric_keys)],
            site=Site(loop, desk, config.http.read_token()),
        ) as url,
    ):
        log.info("Started with %d saved keys. " + _WHERE, len(loop.fleet), url, url)
        loop.run()
    log.info("Stopped after %d events. State is saved.", sum(loop.events.values()))


def _run_kafka(config: "Config", kafka: "KafkaSourceConfig") -> None:
    from monitor.metrics.collector import LoopCollector
    from monitor.metrics.kafka import KafkaCollector
    from monitor.metrics.server import serve
    from monitor.pipeline.daemon import kafka_loop
    from monitor.web.site import Site

    rejections = Rejections()
    loop, source = kafka_loop(config, kafka, rejections)
    site = Site(loop, source.desk, config.http.read_token(), source.scope)
    collectors = [
        LoopCollector(loop, rejections, config.http.metric_keys, source.saved_at),
        KafkaCollector(source),
    ]
    with (
        stop_on_signals(loop.stop),
        serve(config.http.address(), loop, collectors, lambda: source.ready, site) as url,
    ):
        log.info("Started. " + _WHERE, url, url)
        loop.run()
        saved = source.close()
    outcome = "State is saved." if saved else "Not all state could be saved, so the next start repeats some."
    log.info("Stopped after %d events. %s", sum(loop.events.values()), outcome)
