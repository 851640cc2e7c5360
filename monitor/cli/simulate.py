"""`ratiowatch simulate`."""

import sys
from contextlib import nullcontext
from datetime import UTC, datetime
from math import ceil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from monitor.durations import parse_duration
from monitor.errors import UserError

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
) -> None:
    """Write the readings of the demo's plant."""
    from monitor.pipeline.simulated import paced
    from monitor.plant import CYCLE, START, Plant

    suffix = output.suffix.lower() if output else ".csv"
    if suffix not in (".csv", "", *_JSON_LINES):
        raise UserError(f"Cannot write {output}. Give it the ending .csv or .jsonl.")
    seconds = ceil(parse_duration(duration)) if duration else None if speed else CYCLE
    plant = Plant(machines, seed, datetime.now(UTC) if speed else START)
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
        for index, frame in enumerate(paced(plant, seconds, speed)):
            rows = frame.with_columns(frame["time"].dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
            text = rows.write_ndjson() if suffix in _JSON_LINES else rows.write_csv(include_header=index == 0)
            file.write(text.encode())
            file.flush()
