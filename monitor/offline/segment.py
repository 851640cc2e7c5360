"""The points at which a recording changes its behaviour."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import stats

from estimators import change_points
from estimators.validation import Floats
from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.offline.tables import progress_bar, read_tables
from monitor.pipeline.source import DEFAULT
from monitor.replay.wording import say
from monitor.terminal import counted

LAG = 3


def print_segments(file: Path, events: EventsConfig, window: int, changes: int | None) -> None:
    needed = 2 * (window + LAG - 1)
    with progress_bar() as progress:
        names, (table,) = read_tables([file], events)
        machines = table.by_key()
        if (longest := max(len(machine.values) for machine in machines.values())) < needed:
            raise UserError(
                f"A window of {window:,} needs {needed:,} rows of one machine, and {file} has {longest:,}. "
                "Lower --window."
            )
        task = progress.add_task("Scoring", total=len(machines))

        def report_after(done: int) -> Callable[[float], None]:
            return lambda share: progress.update(task, completed=done + share)

        found = {
            key: change_points(
                machine.values, window, lag=LAG, n_changes=changes, progress=report_after(done)
            ).tolist()
            for done, (key, machine) in enumerate(machines.items())
            if len(machine.values) >= needed
        }

    for key, machine in machines.items():
        label = "" if key == DEFAULT else f"{key}: "
        if key not in found:
            say(f"{label}skipped, as it has {len(machine.values):,} of the {needed:,} rows needed.")
            continue
        say((f"{label}{counted(len(found[key]), 'change')} in {len(machine.values):,} rows.", "bold"))
        for point in found[key]:
            before, after = machine.values[:point][-window:], machine.values[point : point + window]
            say(f"  {machine.place(point)}: {_describe(names, before, after)}")


def _describe(names: list[str], before: Floats, after: Floats) -> str:
    """Name the channel whose values moved most, in level or in spread."""
    level, spread = (
        stats.ks_2samp(a, b, method="asymp").statistic
        for a, b in ((before, after), [np.abs(x - np.median(x, axis=0)) for x in (before, after)])
    )
    k = int(np.maximum(level, spread).argmax())
    # About the 1% point of the Kolmogorov-Smirnov distance.
    if max(level[k], spread[k]) < 2.3 / np.sqrt(len(before)):
        return "no channel's level or spread stands out, so look at rhythm or correlation"
    return f"{names[k]} " + " -> ".join(
        f"{x[:, k].mean():.6g} ± {x[:, k].std():.3g}" for x in (before, after)
    )
