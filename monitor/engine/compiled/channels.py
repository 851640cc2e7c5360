"""Fit what belongs to a channel rather than to a view: its level, its usual gaps and its cycle's profile."""

import numpy as np

from monitor.engine.compiled.clock import phase_of
from monitor.engine.compiled.history import Window
from monitor.engine.compiled.jit import entry, f32, fitting, sweep
from monitor.engine.compiled.layout import LANES, PHASES, Record, Table
from monitor.engine.compiled.moments import robust_moments, take_columns
from monitor.engine.compiled.quality import count_repeats, fit_quality

FEWEST_VALUES = 32
DRIFT = 3.0  # standard deviations of the baseline


@entry
def remove_cycle(rows: Table, j: int, ticks: Table, period: float, profile: Table) -> None:
    """Set channel j's mean by phase, and leave each value's difference from the others' mean in its phase."""
    totals, counts = np.zeros(PHASES), np.zeros(PHASES)
    phases = np.empty(ticks.size, np.int64)
    for t in range(ticks.size):
        phases[t] = phase_of(ticks[t], period)
        if rows[t, j] == rows[t, j]:
            totals[phases[t]] += rows[t, j]
            counts[phases[t]] += 1
    for phase in range(PHASES):
        profile[phase] = totals[phase] / counts[phase] if counts[phase] else np.nan
    for t in range(ticks.size):
        others = counts[phases[t]] - 1
        rows[t, j] -= (totals[phases[t]] - rows[t, j]) / others if others > 0 else np.nan


@entry
def has_drifted(channel: Record, rule: Record, fraction: float) -> bool:
    """Whether the channel's mean has gone `fraction` of the way from its baseline to a drift notice."""
    moved = channel.mean - channel.baseline
    moved = moved * rule.direction if rule.direction else abs(moved)
    limit = rule.min_change if rule.min_change else DRIFT * channel.baseline_spread
    return bool(moved > fraction * limit and not rule.context)


@sweep
def _move_offset(channel: Record, j: int, mean: float, spread: float, rows: Table, ring: Table) -> float:
    """Move the offset to the mean, and return the mean as it then reads."""
    shift = f32(mean)
    constant = spread == 0 and f32(channel.last - channel.offset) == shift
    channel.offset = channel.last if constant else channel.offset + shift
    channel.value -= shift
    for t in range(len(rows)):
        rows[t, j] -= shift
        ring[t, j] -= shift
    return mean - float(shift)


@fitting
def fit_channels(
    channels: Table,
    groups: Table,
    rules: Table,
    rows: Table,
    window: Window,
    budget: float,
    ring: Table,
    profiles: Table,
) -> bool:
    """Leave `rows` without their cycles. Return whether any channel has drifted."""
    series, drifted = np.empty((window.usable, LANES), np.float32), False
    for first in range(0, channels.size, LANES):
        take_columns(rows, first, series)
        (known, means, spreads), repeats = robust_moments(series), count_repeats(series)
        paces = groups[first // LANES].pace
        for lane in range(min(LANES, channels.size - first)):
            j = first + lane
            channel, earlier_mean, mean, spread = channels[j], channels[j].mean, means[lane], spreads[lane]
            if not channel.stuck:
                fit_quality(channel, known[lane], repeats[lane], window.healthy, 20 * budget * channels.size)
            if abs(mean) > 100 * spread:  # float32 would lose precision
                mean = _move_offset(channel, j, mean, spread, rows, ring)
            if known[lane] >= FEWEST_VALUES:
                channel.mean, channel.spread = channel.offset + mean, spread
                if channel.baseline != channel.baseline:
                    channel.baseline, channel.baseline_spread = channel.mean, spread
            drifted |= has_drifted(channel, rules[j], 1.0)
            if len(rows) == len(ring) and earlier_mean == earlier_mean:
                pace = abs(channel.mean - earlier_mean) / (window.usable - window.old + 1)
                paces[lane] = max(pace, paces[lane] * window.fading**4)
            if channel.period > 0:
                remove_cycle(rows, j, window.ticks, channel.period, profiles[j])
    return drifted
