"""The mean and spread of eight series at once. A series is a column of a (rows, LANES) array."""

import numpy as np

from monitor.engine.compiled.access import consecutive, load, store
from monitor.engine.compiled.jit import entry, sweep
from monitor.engine.compiled.lanes import Lanes, any_lane, larger, sqrt, where, wide
from monitor.engine.compiled.layout import LANES, Table

GLITCH = 8.0  # standard deviations


@sweep
def _mean(series: Table, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes]:
    """The count and the mean of the values from `low` to `high`."""
    count = total = wide(0)
    for t in range(len(series)):
        value = wide(load(series, t))
        inside = (value >= low) & (value <= high)
        count += inside
        total += where(inside, value, 0)
    return count, total / larger(count, 1)


@sweep
def _spread(series: Table, low: Lanes, high: Lanes, count: Lanes, mean: Lanes) -> Lanes:
    squares = wide(0)
    for t in range(len(series)):
        value = wide(load(series, t))
        squares += where((value >= low) & (value <= high), (value - mean) * (value - mean), 0)
    return sqrt(squares / larger(count, 1))


@sweep
def robust_moments(series: Table) -> tuple[Lanes, Lanes, Lanes]:
    """Count, mean and standard deviation, the last two without NaN and without a few wild values."""
    low, high = wide(-np.inf), wide(np.inf)
    count, mean = _mean(series, low, high)
    kept, spread = count, _spread(series, low, high, count, mean)
    for _ in range(4):
        low, high = mean - GLITCH * spread, mean + GLITCH * spread
        inside, inner_mean = _mean(series, low, high)
        if not any_lane(inside != kept):
            break
        inner_spread = _spread(series, low, high, inside, inner_mean)
        better = (inside != kept) & (inner_spread != 0)
        kept = where(better, inside, kept)
        mean, spread = where(better, inner_mean, mean), where(better, inner_spread, spread)
    return count, mean, spread


@sweep
def take_columns(rows: Table, first: int, series: Table) -> None:
    """Fill `series` with the channels from `first` on."""
    for t in range(len(series)):
        store(series, t, consecutive(rows[t], first))


@entry
def channel_moments(rows: Table) -> Table:
    """The robust mean and standard deviation of each column, as (2, channels)."""
    series, moments = np.empty((len(rows), LANES), np.float32), np.empty((2, rows.shape[1]))
    for first in range(0, rows.shape[1], LANES):
        take_columns(rows, first, series)
        _, mean, spread = robust_moments(series)
        for j in range(first, min(first + LANES, rows.shape[1])):
            moments[0, j], moments[1, j] = mean[j - first], spread[j - first]
    return moments
