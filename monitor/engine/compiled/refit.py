"""Fit a key's views to the healthy rows of its history."""

import numpy as np

from monitor.engine.compiled.autoregression import fit_forecast, robust_moments
from monitor.engine.compiled.clock import LONG_GAP, phase_of
from monitor.engine.compiled.episodes import release
from monitor.engine.compiled.jit import entry, f32, fitting, plain
from monitor.engine.compiled.kliep import fit_kliep
from monitor.engine.compiled.layout import LANES, PHASES, SOURCES, Record, Table
from monitor.engine.compiled.level import fit_level
from monitor.engine.compiled.novelty import fit_novelty
from monitor.engine.compiled.quality import fit_quality
from monitor.engine.compiled.ulsif import features_of, fit_ulsif
from monitor.engine.compiled.whitening import UNCLIPPED, lagged, residuals_of

FEWEST_VALUES = 32
PRECEDENT_HALF_LIFE = 32  # history lengths
DRIFT = 3.0  # standard deviations of the baseline
KLIEP_SHARE, ULSIF_SHARE, NOVELTY_SHARE = 0.75, 0.15, 0.1  # of the budget


@fitting
def _unroll(key: Record, history: Table, marks: Table, healthy_only: bool) -> tuple[Table, Table, Table]:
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


@fitting
def _view_series(group: Record, lane: int, series: Table, target: int) -> Table:
    view: Table = series[target].copy()
    for k in range(SOURCES):
        weight, source = group.weights[k, lane], series[group.sources[k, lane]]
        if weight != 0:
            for t in range(view.size):
                view[t] -= weight * source[t]
    return view


@fitting
def _hold_context(series: Table, rules: Table) -> None:
    """A context channel keeps its last value while it is missing, as it does in the stream."""
    for j in range(rules.size):
        for t in range(1, series.shape[1] if rules[j].context else 0):
            if series[j, t] != series[j, t]:
                series[j, t] = series[j, t - 1]


@fitting
def _wanted(group: Record, lane: int, rule: Record, is_relation: bool) -> bool:
    return not rule.context and (not is_relation or group.weights[0, lane] != 0)


@entry
def has_drifted(channel: Record, rule: Record, fraction: float) -> bool:
    """Whether the channel's mean has gone `fraction` of the way from its baseline to a drift notice."""
    moved = channel.mean - channel.baseline
    moved = moved * rule.direction if rule.direction else abs(moved)
    limit = rule.min_change if rule.min_change else DRIFT * channel.baseline_spread
    return bool(moved > fraction * limit and not rule.context)


@entry
def refit(
    slot: int,
    lag: int,
    policies: Table,
    rules: Table,
    keys: Table,
    all_channels: Table,
    all_groups: Table,
    history: Table,
    marks: Table,
    profiles: Table,
) -> bool:
    """Fit to all but the last `lag` rows. Return whether any channel has drifted."""
    policy, key, channels, groups = policies[0], keys[slot], all_channels[slot], all_groups[slot]
    size = history.shape[1]
    count = min(key.rows, size)
    usable, healthy = count - lag, 0
    for t in range(key.rows - count, key.rows - lag):
        healthy += marks[slot, t % size].healthy
    series, ticks, breaks = _unroll(key, history[slot], marks[slot], True)
    known_until = key.fitted_rows - (key.rows - count)
    fading = 0.5 ** ((key.rows - lag - key.fitted_rows) / (PRECEDENT_HALF_LIFE * size))

    drifted, means = False, np.empty(channels.size)
    for j in range(channels.size):
        channel = channels[j]
        means[j] = channel.mean
        if not channel.stuck:
            fit_quality(channel, series[j, :usable], max(healthy, 1), 20 * key.budget * channels.size)
        known, mean, spread = robust_moments(series[j, :usable])
        if abs(mean) > 100 * spread:  # keep float32 precise for a channel that has travelled far
            shift = f32(mean)
            constant = spread == 0 and f32(channel.last - channel.offset) == shift
            channel.offset = channel.last if constant else channel.offset + shift
            channel.value -= shift
            mean -= float(shift)
            for t in range(count):
                series[j, t] -= shift
                history[slot, t, j] -= shift
        if known >= FEWEST_VALUES:
            channel.mean, channel.spread = channel.offset + mean, spread
            if channel.baseline != channel.baseline:
                channel.baseline, channel.baseline_spread = channel.mean, spread
        drifted |= has_drifted(channel, rules[j], 1.0)
        if channel.period > 0:
            _fit_profile(series[j], ticks, channel.period, profiles[slot, j])
    _hold_context(series, rules)

    own_groups = groups.size // 2
    views = 0
    for number in range(groups.size):
        for lane in range(min(LANES, channels.size - number % own_groups * LANES)):
            views += _wanted(
                groups[number], lane, rules[number % own_groups * LANES + lane], number >= own_groups
            )
    odds = key.budget * views

    design, rows = np.empty((UNCLIPPED + 1, count + 16), np.float32), np.empty(count, np.int64)
    for number in range(groups.size):
        group = groups[number]
        group.active = 0
        for lane in range(min(LANES, channels.size - number % own_groups * LANES)):
            target = number % own_groups * LANES + lane
            rule, was_watched = rules[target], group.watched[lane]
            group.watched[lane] = 0
            if not _wanted(group, lane, rule, number >= own_groups):
                if was_watched:
                    release(group, lane)
                continue
            view = _view_series(group, lane, series, target)
            known, mean, spread = robust_moments(view[:usable])
            if was_watched and count == size and number < own_groups:
                moved = abs(channels[target].mean - means[target]) / (key.rows - lag - key.fitted_rows + 1)
                group.pace[lane] = max(moved if moved == moved else 0.0, group.pace[lane] * fading**4)
            spread = max(spread, 1e-15 * abs(channels[target].offset), 1e-30)
            group.centre[lane], group.scale[lane] = mean, 1 / spread
            group.gap_limit[lane] = LONG_GAP * max(healthy, 1) / max(known, 1)
            taken = forecastable = lagged(group, lane, view, breaks, design, rows)
            while taken and rows[taken - 1] >= usable:
                taken -= 1
            if not was_watched or taken < FEWEST_VALUES:
                release(group, lane)
            if taken < FEWEST_VALUES:
                continue
            old = plain(0)
            while group.seen[lane] > 0 and old < taken and rows[old] < known_until:
                old += 1
            group.watched[lane] = group.active = 1
            fit_forecast(group, lane, design, taken)
            fit_level(group, lane, design, forecastable, rule)
            residuals = residuals_of(group, lane, design, taken)
            fit_kliep(group, lane, residuals, rule, odds / KLIEP_SHARE, fading)
            # With a `min_shift`, the change detectors leave most of their shares unspent.
            share = NOVELTY_SHARE * (1 + min(rule.min_shift, 1))
            fit_novelty(group, lane, residuals, design, old, rule, odds / share, key.budget)
            if policy.ulsif > 0:
                fit_ulsif(group, lane, residuals, rule, odds / ULSIF_SHARE, fading)
    key.fitted_rows = key.rows - lag
    return drifted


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
    series, ticks, breaks = _unroll(keys[slot], history[slot], marks[slot], wanted.size < 0)
    count = ticks.size
    for j in range(channels.size):
        for t in range(count if channels[j].period > 0 else 0):
            series[j, t] -= profiles[slot, j, phase_of(ticks[t], channels[j].period)]
    _hold_context(series, rules)
    design, rows = np.empty((UNCLIPPED + 1, count + 16), np.float32), np.empty(count, np.int64)
    result = np.empty((wanted.size, count), np.float32)
    for i in range(wanted.size):
        group, lane = groups[wanted[i] // LANES], wanted[i] % LANES
        view = _view_series(group, lane, series, wanted[i] % (groups.size // 2 * LANES))
        taken = lagged(group, lane, view, breaks, design, rows)
        residuals = residuals_of(group, lane, design, taken)
        for t in range(count):
            result[i, t] = np.nan
        for t in range(taken):
            result[i, rows[t]] = residuals[t]
    return result


@entry
def ulsif_features(residuals: Table, bandwidths: Table) -> Table:
    """The streaming basis at each bandwidth, as (bandwidths, rows, features)."""
    first = features_of(residuals, bandwidths[0])
    result = np.empty((bandwidths.size, residuals.size, first.shape[0]))
    for i in range(bandwidths.size):
        features = features_of(residuals, bandwidths[i])
        for t in range(residuals.size):
            for k in range(features.shape[0]):
                result[i, t, k] = features[k, t]
    return result
