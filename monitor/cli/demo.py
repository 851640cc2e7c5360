"""`ratiowatch demo`."""

import secrets
from contextlib import ExitStack
from itertools import chain
from typing import Annotated

from typer import Option

from monitor.cli.process import log_to_stderr, stop_on_signals

_SPEED = 60
_HEAD_START_S = 1200


def demo(
    fast: Annotated[bool, Option("--fast", help="Run one simulated hour unpaced, and exit.")] = False,
    listen: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="The status page and metrics.  [default: 127.0.0.1:9464]"),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the noise.")] = 0,
) -> None:
    """Watch a simulated plant. Needs no broker and no data."""
    from monitor.config.schema import Config, HttpConfig
    from monitor.control.desk import Desk
    from monitor.metrics.collector import LoopCollector
    from monitor.metrics.server import serve
    from monitor.pipeline.build import build_monitor
    from monitor.pipeline.fleet import Fleet
    from monitor.pipeline.loop import Loop
    from monitor.pipeline.rejections import Rejections
    from monitor.pipeline.simulated import PlantSource, paced
    from monitor.pipeline.source import DEFAULT
    from monitor.plant import CHANNELS, CYCLE, FAULTS, Plant
    from monitor.replay.ticker import Ticker
    from monitor.sinks.base import Sinks
    from monitor.web.site import Site

    log_to_stderr(daemon=False)
    config = Config(http=HttpConfig(listen=listen)) if listen else Config()
    plant = Plant(seed=seed)
    print(f"{len(plant.names)} pumps report {len(CHANNELS)} sensors a second. Every simulated hour:")
    for fault in FAULTS:
        print(f"  at {fault.start // 60}:{fault.start % 60:02} on {plant.names[fault.pump]}, {fault.story}")

    if fast:
        readings = paced(plant, CYCLE, None)
    else:
        readings = chain(paced(plant, _HEAD_START_S, None), paced(plant, None, _SPEED))
    fleet = Fleet({DEFAULT: build_monitor(config, CHANNELS)}, config.keys.limit)
    desk, token = Desk(), secrets.token_hex(16)
    loop = Loop(PlantSource(readings), fleet, Sinks([Ticker("terminal")]), desk=desk)
    with ExitStack() as stack:
        if listen or not fast:
            collector = LoopCollector(loop, Rejections(), config.http.metric_keys)
            url = stack.enter_context(
                serve(config.http.address(), loop, [collector], site=Site(loop, desk, token))
            )
            print(f"The status page is at {url}/#token={token}")
            print(f"Metrics are at {url}/metrics")
        if not fast:
            stack.enter_context(stop_on_signals(loop.stop))
            print("A simulated minute passes each second. Press Ctrl-C to stop.")
        print("\nThe monitor is told none of this. It finds:")
        loop.run()
    print(f"\nJudged {loop.events[DEFAULT]:,} events. Try your own data: ratiowatch replay FILE.csv")
