"""Whether two files differ, by how much, and where. Neighbouring rows need not be independent."""

import warnings
from pathlib import Path

import numpy as np
from scipy import stats

from estimators import DensityRatio, OverlapWarning, mmd_test
from estimators.validation import Floats
from monitor.config.schema import EventsConfig
from monitor.offline.tables import progress_bar, read_tables
from monitor.replay.wording import say
from monitor.terminal import counted

SIGNIFICANCE = 0.01
# Longer files are thinned evenly.
MAX_ROWS = 20_000
MAX_LISTED = 20


def compare_files(first: Path, second: Path, events: EventsConfig) -> None:
    with progress_bar() as progress:
        task = progress.add_task("Comparing", total=4)
        names, tables = read_tables([first, second], events)
        a, b = (table.values[:: -(-len(table.values) // MAX_ROWS)] for table in tables)
        progress.advance(task)
        joint = mmd_test(a, b, block_size="auto")
        progress.advance(task)
        gaps, p_values = _column_tests(a, b, joint.block_size)
        # Two looks at the data, so each gets half the significance.
        p_value = min(1.0, 2 * min(joint.p_value, p_values.min()))
        progress.advance(task)
        distance = _total_variation(a, b, joint.block_size) if p_value <= SIGNIFICANCE else 0.0

    say(f"Compared {len(tables[0].values):,} rows of {first} with {len(tables[1].values):,} of {second}.")
    evidence = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    if p_value > SIGNIFICANCE:
        say((f"No significant difference ({evidence}).", "bold green"))
    else:
        say((f"They differ ({evidence}).", "bold"))
        say(f"About {max(distance, gaps.max()):.0%} of the rows would have to change to make them alike.")
    blocks = counted(joint.block_size, "row")
    say(f"Kernel test: squared MMD {joint.statistic:.3g}, p = {joint.p_value:.2g}, in blocks of {blocks}.")
    changed = [k for k in np.argsort(-gaps) if p_values[k] <= SIGNIFICANCE]
    if p_value > SIGNIFICANCE:
        return
    if not changed:
        say("No column differs surely on its own, so look at how they move together.")
    for k in changed[:MAX_LISTED]:
        before, after = (f"{x[:, k].mean():.6g} ± {x[:, k].std():.3g}" for x in (a, b))
        say("  ", (names[k], "bold"), f": {before} -> {after} (at least {gaps[k]:.0%} of rows)")
    if len(changed) > MAX_LISTED:
        say(f"  and {len(changed) - MAX_LISTED:,} more")


def _column_tests(a: Floats, b: Floats, block: int) -> tuple[Floats, Floats]:
    """Return each column's Kolmogorov-Smirnov distance, and its Bonferroni-corrected p-value."""
    gaps = stats.ks_2samp(a, b, method="asymp").statistic
    size = 1 / (1 / _independent_rows(a, block) + 1 / _independent_rows(b, block))
    return gaps, np.minimum(1, len(gaps) * stats.kstwobign.sf(gaps * np.sqrt(size)))


def _independent_rows(rows: Floats, block: int) -> Floats:
    """Return how many independent rows each column is worth, from the variance of its blocks' mean ranks."""
    ranks = stats.rankdata(rows, axis=0)
    means = ranks[: len(rows) // block * block].reshape(-1, block, rows.shape[1]).mean(axis=1)
    inflation = block * means.var(axis=0, ddof=1) / ranks.var(axis=0).clip(1e-12)
    return np.asarray(len(rows) / inflation.clip(1))


def _total_variation(a: Floats, b: Floats, block: int) -> float:
    """Return P_a(ratio > 1) − P_b(ratio > 1), fitting on alternate blocks and counting on the others."""
    fit_a, fit_b = (np.arange(len(rows)) // block % 2 == 0 for rows in (a, b))
    with warnings.catch_warnings(action="ignore", category=OverlapWarning):
        model = DensityRatio().fit(a[fit_a], b[fit_b])
    return float(np.mean(model.ratio(a[~fit_a]) > 1) - np.mean(model.ratio(b[~fit_b]) > 1))
