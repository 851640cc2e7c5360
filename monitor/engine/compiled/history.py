"""Read a key's ring of past rows as views and residuals."""

from typing import NamedTuple

import numpy as np

from monitor.engine.compiled.access import Fields, all_lanes, load, local, store
from monitor.engine.compiled.clock import LONG_GAP, phase_of
from monitor.engine.compiled.jit import entry, fitting, step, sweep
from monitor.engine.compiled.lanes import Lanes, Mask, any_lane, clip, where
from monitor.engine.compiled.layout import LANES, MEMORY, Record, Table, lanes, record
from monitor.engine.compiled.moments import GLITCH
from monitor.engine.compiled.whitening import (
    SLOWEST,
    first_channel,
    forecast,
    remember,
    standardised,
    view_of,
)

RECALL = record([lanes("memory", MEMORY), lanes("gap")])


class Window(NamedTuple):
    """What a refit knows of the history's rows."""

    ticks: Table
    usable: int
    """The rows to fit to. Those after them may hold a change that has not been found yet."""
    old: int
    """The rows that an earlier fit saw."""
    healthy: int
    fading: float
    """The share of a precedent that outlives the new rows."""


class Trace(NamedTuple):
    """The rows at which some view of a group could be forecast. The first three are (rows, LANES)."""

    residuals: Table
    """NaN for a view that could not."""
    levels: Table
    """The standardised views."""
    slowest: Table
    """Their slowest moving average."""
    places: Table
    """Each row's place in the history."""


@entry
def unroll(slot: int, keys: Table, history: Table, marks: Table) -> tuple[Table, Table, Table]:
    """The history as (rows, channels), oldest first; each row's tick; and whether it is healthy."""
    key, (_, size, width) = keys[slot], history.shape
    count = min(key.rows, size)
    rows, ticks, healthy = (
        np.empty((count, width), np.float32),
        np.empty(count, np.int64),
        np.empty(count, np.bool_),
    )
    place = (key.rows - count) % size
    for t in range(count):
        for j in range(width):
            rows[t, j] = history[slot, place, j]
        mark = marks[slot, place]
        ticks[t], healthy[t] = key.tick + np.int32(mark.tick - key.tick), mark.healthy
        place = place + 1 if place + 1 < size else 0
    return rows, ticks, healthy


@sweep
def hold_context(rows: Table, rules: Table) -> None:
    """A context channel keeps its last value while it is missing, as it does in the stream."""
    for j in range(rules.size):
        for t in range(1, len(rows) if rules[j].context else 0):
            if rows[t, j] != rows[t, j]:
                rows[t, j] = rows[t - 1, j]


@sweep
def take_views(group: Record, rows: Table, first: int, wanted: Mask, views: Table) -> None:
    for t in range(len(rows)):
        store(views, t, where(wanted, view_of(all_lanes(group), rows[t], first, group.explained > 0), np.nan))


@step
def arrive(group: Fields, past: Fields, view: Lanes, ticks: Table, t: int) -> Mask:
    """Return which views can be forecast at row `t`."""
    if t == 0 or ticks[t] - ticks[t - 1] > LONG_GAP:
        past.gap = np.inf
    return (view == view) & (past.gap <= group.gap_limit)


@step
def tamed_level(level: Lanes) -> Lanes:
    return clip(level, -GLITCH, GLITCH)


@step
def depart(group: Fields, past: Fields, view: Lanes, present: Mask) -> None:
    remember(past, tamed_level(standardised(group, view)), view == view, ~present, group.wanders > 0)


@fitting
def empty_trace(count: int) -> Trace:
    tables = np.empty((3, count, LANES), np.float32)
    return Trace(tables[0], tables[1], tables[2], np.empty(count, np.int64))


@sweep
def follow_views(group: Fields, views: Table, ticks: Table, trace: Trace, resume: np.bool_) -> int:
    """Fill the trace, and return its length. With `resume`, the stream carries on from the last row."""
    past, count = local(RECALL), 0
    for t in range(len(views)):
        view = load(views, t)
        present = arrive(group, past, view, ticks, t)
        if any_lane(present):
            level = standardised(group, view)
            store(
                trace.residuals, count, where(present, (level - forecast(group, past)) * group.gain, np.nan)
            )
            store(trace.levels, count, level)
            store(trace.slowest, count, past.memory[SLOWEST])
            trace.places[count] = t
            count += 1
        depart(group, past, view, present)
    if resume:
        group.gap = past.gap
        for k in range(MEMORY):
            group.memory[k] = past.memory[k]
    return count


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
    """The residuals of the `wanted` views over the whole history, healthy or not, as (views, rows).

    The views must be watched, and in ascending order.
    """
    channels, groups = all_channels[slot], all_groups[slot]
    rows, ticks, _ = unroll(slot, keys, history, marks)
    for j in range(channels.size):
        for t in range(ticks.size if channels[j].period > 0 else 0):
            rows[t, j] -= profiles[slot, j, phase_of(ticks[t], channels[j].period)]
    hold_context(rows, rules)
    views, trace = np.empty((ticks.size, LANES), np.float32), empty_trace(ticks.size)
    result, count = np.empty((wanted.size, ticks.size), np.float32), 0
    for i in range(wanted.size):
        number = wanted[i] // LANES
        if i == 0 or number != wanted[i - 1] // LANES:
            group = all_lanes(groups[number])
            take_views(groups[number], rows, first_channel(groups, number), group.watched > 0, views)
            count = follow_views(group, views, ticks, trace, np.bool_(False))
        for t in range(ticks.size):
            result[i, t] = np.nan
        for t in range(count):
            result[i, trace.places[t]] = trace.residuals[t, wanted[i] % LANES]
    return result
