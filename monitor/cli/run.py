"""`ratiowatch run`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument

from monitor.cli.process import log_to_stderr, stop_on_signals
from monitor.errors import UserError

log = logging.getLogger(__name__)


def run(path: Annotated[Path, Argument(metavar="CONFIG.yaml", help="See docs/configuration.md.")]) -> None:
    """Watch a source until stopped, and carry on from saved state."""
    from monitor.config.loader import load_config

    log_to_stderr(daemon=True)
    config = load_config(path)
    if config.source is None or config.source.file is None:
        raise UserError(
            f"{path}: source is missing. Add, for example, source: {{file: {{path: sensors.csv}}}}"
        )

    from monitor.metrics.collector import LoopCollector
    from monitor.metrics.server import serve
    from monitor.pipeline.daemon import file_loop
    from monitor.pipeline.rejections import Rejections

    rejections = Rejections()
    state = Path(config.state.path) if config.state.path else path.with_suffix(".state.db")
    with (
        file_loop(config, config.source.file, state, rejections) as loop,
        stop_on_signals(loop.stop),
        serve(config.http.address(), loop, [LoopCollector(loop, rejections, config.http.metric_keys)]) as url,
    ):
        log.info("Started with %d saved keys. Metrics are at %s/metrics", len(loop.fleet), url)
        loop.run()
    log.info("Stopped after %d events. State is saved.", sum(loop.events.values()))
