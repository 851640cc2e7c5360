"""Read a key's ring of past rows as series, views and residuals."""

import numpy as np

from monitor.engine.compiled.clock import LONG_GAP, phase_of
from monitor.engine.compiled.jit import entry, fitting, plain
from monitor.engine.compiled.layout import LANES, SOURCES, Record, Table
from monitor.engine.compiled.whitening import UNCLIPPED, lagged, residuals_of


@fitting
def unroll(key: Record, history: Table, marks: Table, healthy_only: bool) -> tuple[Table, Table, Table]:
    """The history, oldest first, as (channels, rows); each row's tick; and whether a gap precedes it."""
    size, width = history.shape
    count = min(key.rows, size)
    series = np.empty((width, count), np.float32)
    ticks, breaks = np.empty(count, np.int64), np.zeros(count, np.bool_)
    place = (key.rows - count) % size
    for t in range(count):
        wanted = marks[place].healthy or not healthy_only
        for j in range(width):
            series[j, t] = history[place, j] if wanted else np.nan
        ticks[t] = key.tick + np.int32(marks[place].tick - key.tick)
        breaks[t] = t > 0 and ticks[t] - ticks[t - 1] > LONG_GAP
        place = place + 1 if place + 1 < size else 0
    return series, ticks, breaks


@fitting
def view_series(group: Record, lane: int, series: Table, target: int) -> Table:
    view: Table = series[target].copy()
    for k in range(SOURCES):
        weight, source = group.weights[k, lane], series[group.sources[k, lane]]
        if weight != 0:
            for t in range(view.size):
                view[t] -= weight * source[t]
    return view


@fitting
def hold_context(series: Table, rules: Table) -> None:
    """A context channel keeps its last value while it is missing, as it does in the stream."""
    for j in range(rules.size):
        for t in range(1, series.shape[1] if rules[j].context else 0):
            if series[j, t] != series[j, t]:
                series[j, t] = series[j, t - 1]


@fitting
def empty_design(count: int) -> tuple[Table, Table]:
    """Room for what `lagged` writes. The padding keeps the rows from sharing cache lines' addresses."""
    return np.empty((UNCLIPPED + 1, count + 16), np.float32), np.empty(count, np.int64)


@entry
def recent_residuals(
    slot: int,
    wanted: Table,
    rules: Table,
    keys: Table,
    all_channels: Table,
    all_groups: Table,
    history: Table,
    marks: Table,
    profiles: Table,
) -> Table:
    """The residuals of the `wanted` views over the whole history, healthy or not, as (views, rows)."""
    channels, groups = all_channels[slot], all_groups[slot].copy()
    series, ticks, breaks = unroll(keys[slot], history[slot], marks[slot], plain(False))
    count = ticks.size
    for j in range(channels.size):
        for t in range(count if channels[j].period > 0 else 0):
            series[j, t] -= profiles[slot, j, phase_of(ticks[t], channels[j].period)]
    hold_context(series, rules)
    design, rows = empty_design(count)
    result = np.empty((wanted.size, count), np.float32)
    for i in range(wanted.size):
        group, lane = groups[wanted[i] // LANES], wanted[i] % LANES
        view = view_series(group, lane, series, wanted[i] % (groups.size // 2 * LANES))
        taken = lagged(group, lane, view, breaks, design, rows)
        residuals = residuals_of(group, lane, design, taken)
        for t in range(count):
            result[i, t] = np.nan
        for t in range(taken):
            result[i, rows[t]] = residuals[t]
    return result
