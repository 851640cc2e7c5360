"""The rows of a file that are unlike any in a known-good one."""

from pathlib import Path

import numpy as np

from estimators import RatioOutlierDetector
from monitor.config.schema import EventsConfig
from monitor.offline.tables import progress_bar, read_tables
from monitor.replay.wording import say

MAX_LISTED = 20


def print_outliers(normal: Path, file: Path, events: EventsConfig, rate: float, *, csv: bool) -> None:
    with progress_bar() as progress:
        progress.add_task("Fitting", total=None)
        names, (good, table) = read_tables([normal, file], events)
        # Without `candidates`, a row's verdict does not depend on the rest of its file.
        detector = RatioOutlierDetector(false_alarm_rate=rate).fit(good.values)
        scores = detector.decision_function(table.values)
    if csv:
        table.print_csv(score=scores, outlier=(scores < 0).astype(int))
        return
    flagged = int(np.sum(scores < 0))
    expected = max(rate, 1 / len(good.values)) * len(scores)
    say(
        (f"{flagged:,} of {len(scores):,} rows are outliers", "bold"),
        f" (about {expected:,.1f} would be by chance).",
    )
    usual, spread = good.values.mean(axis=0), good.values.std(axis=0)
    for index in np.argsort(scores, kind="stable")[: min(flagged, MAX_LISTED)].tolist():
        values = table.values[index]
        k = np.abs(detector.scaler_(values)).argmax()
        say(
            f"  {table.place(index)}: ",
            (names[k], "bold"),
            f" is {values[k]:.6g}, normally {usual[k]:.6g} ± {spread[k]:.3g}",
        )
    if flagged > MAX_LISTED:
        say(f"  and {flagged - MAX_LISTED:,} more: see --csv")
