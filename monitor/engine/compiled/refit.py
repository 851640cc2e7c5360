"""Fit a key's channels and views to the healthy rows of its history."""

import numpy as np

from monitor.engine.compiled.autoregression import fit_forecast, robust_moments
from monitor.engine.compiled.clock import LONG_GAP, phase_of
from monitor.engine.compiled.episodes import release
from monitor.engine.compiled.history import empty_design, hold_context, unroll, view_series
from monitor.engine.compiled.jit import entry, f32, fitting, plain
from monitor.engine.compiled.kliep import fit_kliep
from monitor.engine.compiled.layout import LANES, PHASES, Record, Table
from monitor.engine.compiled.level import fit_level
from monitor.engine.compiled.novelty import fit_novelty
from monitor.engine.compiled.quality import fit_quality
from monitor.engine.compiled.ulsif import fit_ulsif
from monitor.engine.compiled.whitening import lagged, residuals_of

FEWEST_VALUES = 32
PRECEDENT_HALF_LIFE = 32  # history lengths
DRIFT = 3.0  # standard deviations of the baseline
KLIEP_SHARE, ULSIF_SHARE, NOVELTY_SHARE = 0.75, 0.15, 0.1  # of the budget


@fitting
def _fit_profile(values: Table, ticks: Table, period: float, profile: Table) -> None:
    """Set the mean by phase, and leave each value's difference from the mean of the others in its phase."""
    totals, counts = np.zeros(PHASES), np.zeros(PHASES)
    phases = np.empty(values.size, np.int64)
    for t in range(values.size):
        phases[t] = phase_of(ticks[t], period)
        if values[t] == values[t]:
            totals[phases[t]] += values[t]
            counts[phases[t]] += 1
    for phase in range(PHASES):
        profile[phase] = totals[phase] / counts[phase] if counts[phase] else np.nan
    for t in range(values.size):
        others = counts[phases[t]] - 1
        values[t] -= (totals[phases[t]] - values[t]) / others if others > 0 else np.nan


@entry
def has_drifted(channel: Record, rule: Record, fraction: float) -> bool:
    """Whether the channel's mean has gone `fraction` of the way from its baseline to a drift notice."""
    moved = channel.mean - channel.baseline
    moved = moved * rule.direction if rule.direction else abs(moved)
    limit = rule.min_change if rule.min_change else DRIFT * channel.baseline_spread
    return bool(moved > fraction * limit and not rule.context)


@fitting
def _fit_channel(channel: Record, values: Table, ring: Table, usable: int) -> None:
    """Set the channel's mean and spread from the first `usable` values, and keep its offset near them."""
    known, mean, spread = robust_moments(values[:usable])
    if abs(mean) > 100 * spread:  # float32 would lose precision
        shift = f32(mean)
        constant = spread == 0 and f32(channel.last - channel.offset) == shift
        channel.offset = channel.last if constant else channel.offset + shift
        channel.value -= shift
        mean -= float(shift)
        for t in range(values.size):
            values[t] -= shift
            ring[t] -= shift
    if known >= FEWEST_VALUES:
        channel.mean, channel.spread = channel.offset + mean, spread
        if channel.baseline != channel.baseline:
            channel.baseline, channel.baseline_spread = channel.mean, spread


@fitting
def _rows_before(rows: Table, end: int) -> int:
    count = 0
    for i in range(rows.size):
        count += rows[i] < end
    return count


@fitting
def _wanted(groups: Table, rules: Table) -> Table:
    """Whether each lane of each group has a view to watch."""
    wanted, own_groups = np.zeros((groups.size, LANES), np.bool_), groups.size // 2
    for j in range(rules.size):
        number, lane = j // LANES, j % LANES
        wanted[number, lane] = not rules[j].context
        wanted[own_groups + number, lane] = groups[own_groups + number].weights[0, lane] != 0
    return wanted


@fitting
def _fit_detectors(
    group: Record,
    lane: int,
    design: Table,
    count: int,
    known: int,
    rule: Record,
    views: int,
    budget: float,
    fading: float,
) -> None:
    """From `count` columns of the design, of which an earlier fit saw the first `known`."""
    residuals, odds = residuals_of(group, lane, design, count), budget * views
    fit_kliep(group, lane, residuals, rule, odds / KLIEP_SHARE, fading)
    fit_ulsif(group, lane, residuals, rule, odds / ULSIF_SHARE, fading)
    # With a `min_shift`, the change detectors leave most of their shares unspent.
    share = NOVELTY_SHARE * (1 + min(rule.min_shift, 1))
    fit_novelty(group, lane, residuals, design, known, rule, odds / share, budget)


@entry
def refit(
    slot: int,
    lag: int,
    rules: Table,
    keys: Table,
    all_channels: Table,
    all_groups: Table,
    history: Table,
    marks: Table,
    profiles: Table,
) -> bool:
    """Fit to all but the last `lag` rows. Return whether any channel has drifted."""
    key, channels, groups = keys[slot], all_channels[slot], all_groups[slot]
    series, ticks, breaks = unroll(key, history[slot], marks[slot], plain(True))
    size, usable, new_rows = history.shape[1], ticks.size - lag, key.rows - lag - key.fitted_rows
    fading = 0.5 ** (new_rows / (PRECEDENT_HALF_LIFE * size))
    healthy = 0
    for row in range(key.rows - ticks.size, key.rows - lag):
        healthy += marks[slot, row % size].healthy
    healthy = max(healthy, 1)

    drifted = False
    for j in range(channels.size):
        channel, earlier_mean = channels[j], channels[j].mean
        if not channel.stuck:
            fit_quality(channel, series[j, :usable], healthy, 20 * key.budget * channels.size)
        _fit_channel(channel, series[j], history[slot, :, j], usable)
        drifted |= has_drifted(channel, rules[j], 1.0)
        if ticks.size == size and earlier_mean == earlier_mean:
            paces, moved = groups[j // LANES].pace, abs(channel.mean - earlier_mean)
            paces[j % LANES] = max(moved / (new_rows + 1), paces[j % LANES] * fading**4)
        if channel.period > 0:
            _fit_profile(series[j], ticks, channel.period, profiles[slot, j])
    hold_context(series, rules)

    wanted = _wanted(groups, rules)
    views = wanted.sum()
    design, rows = empty_design(ticks.size)
    for number in range(groups.size):
        group = groups[number]
        group.active = 0
        for lane in range(LANES):
            target = number % (groups.size // 2) * LANES + lane
            taken = forecastable = plain(0)
            if wanted[number, lane]:
                view = view_series(group, lane, series, target)
                known, mean, spread = robust_moments(view[:usable])
                group.centre[lane] = mean
                group.scale[lane] = 1 / max(spread, 1e-15 * abs(channels[target].offset), 1e-30)
                group.gap_limit[lane] = LONG_GAP * healthy / max(known, 1)
                forecastable = lagged(group, lane, view, breaks, design, rows)
                taken = _rows_before(rows[:forecastable], usable)
            if group.watched[lane] != (taken >= FEWEST_VALUES):
                release(group, lane)
            group.watched[lane] = taken >= FEWEST_VALUES
            if group.watched[lane]:
                group.active = 1
                fit_forecast(group, lane, design, taken)
                fit_level(group, lane, design, forecastable, rules[target])
                old = _rows_before(rows[:taken], usable - new_rows) * (group.seen[lane] > 0)
                _fit_detectors(group, lane, design, taken, old, rules[target], views, key.budget, fading)
    key.fitted_rows = key.rows - lag
    return drifted
