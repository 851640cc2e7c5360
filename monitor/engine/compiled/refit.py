"""Fit a key's channels and views to the healthy rows of its history."""

import numpy as np

from monitor.engine.compiled.access import Fields, all_lanes, all_rows, consecutive, local
from monitor.engine.compiled.autoregression import SUMS, fit_forecast, sum_terms
from monitor.engine.compiled.channels import FEWEST_VALUES, fit_channels
from monitor.engine.compiled.clock import LONG_GAP
from monitor.engine.compiled.episodes import release
from monitor.engine.compiled.history import (
    Window,
    empty_trace,
    follow_views,
    hold_context,
    take_views,
    unroll,
)
from monitor.engine.compiled.jit import entry, fitting, plain, step, sweep
from monitor.engine.compiled.kliep import fit_kliep
from monitor.engine.compiled.lanes import Lanes, Mask, any_lane, larger, narrow, smaller, where
from monitor.engine.compiled.layout import LANES, RATIOS, Record, Table, lanes, record
from monitor.engine.compiled.level import fit_level
from monitor.engine.compiled.moments import robust_moments
from monitor.engine.compiled.novelty import fit_novelty
from monitor.engine.compiled.ulsif import fit_ulsif
from monitor.engine.compiled.whitening import first_channel

PRECEDENT_HALF_LIFE = 32  # history lengths
KLIEP_SHARE, ULSIF_SHARE, NOVELTY_SHARE = 0.75, 0.15, 0.1  # of the budget

_RULE = record([*map(lanes, ("creeps", "direction", "min_change", "min_shift")), lanes("tolerance", RATIOS)])
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)


@step
def _wanted(groups: Table, number: int, rules: Table) -> Mask:
    """Which lanes of a group have a view to watch."""
    if number >= groups.size // 2:
        return all_lanes(groups[number]).weights[0] != 0
    first = number * LANES
    return (consecutive(_LANE_NUMBERS, 0) < rules.size - first) & (consecutive(rules["context"], first) == 0)


@sweep
def _take_rules(rules: Table, first: int, rule: Fields) -> None:
    rule.creeps = consecutive(rules["creeps"], first)
    rule.direction = consecutive(rules["direction"], first)
    rule.min_change = consecutive(rules["min_change"], first)
    rule.min_shift = consecutive(rules["min_shift"], first)
    for k in range(RATIOS):
        rule.tolerance[k] = consecutive(rules["tolerance"][:, k], first)


@sweep
def _restore_unwatched(group: Fields, before: Table) -> None:
    """Lanes that are not watched go through a fit too, and then get their old state back."""
    watched, rows, old_rows = group.watched > 0, all_rows(group), all_rows(all_lanes(before[0]))
    for row in range(before.itemsize // (4 * LANES)):
        rows[row] = where(watched, rows[row], old_rows[row])


@sweep
def _rows_before(places: Table, count: int, end: int) -> int:
    while count and places[count - 1] >= end:
        count -= 1
    return count


@fitting
def _fit_forecasts(state: Record, views: Table, wanted: Mask, offsets: Lanes, window: Window) -> Lanes:
    """Decide which views can be watched, and fit their forecasts. Returns each one's number of residuals."""
    group, sums, usable = all_lanes(state), local(SUMS), views[: window.usable]
    known, mean, spread = robust_moments(usable)
    group.centre = where(wanted, mean, group.centre)
    group.scale = where(wanted, 1 / larger(spread, larger(1e-15 * abs(offsets), 1e-30)), group.scale)
    group.gap_limit = LONG_GAP * window.healthy / larger(known, 1)
    sum_terms(group, usable, window.ticks, sums)
    for lane in range(LANES):
        watched = sums.count[lane] >= FEWEST_VALUES
        if state.watched[lane] != watched:
            release(state, lane)
        state.watched[lane] = watched
        if watched:
            fit_forecast(state, lane, sums)
    state.active = any_lane(group.watched > 0)
    return narrow(sums.count)


@fitting
def _fit_detectors(
    group: Fields, views: Table, window: Window, count: Lanes, rule: Fields, budget: float, rivals: int
) -> None:
    """The budget is shared among `rivals` views."""
    trace = empty_trace(len(views))
    forecastable = follow_views(group, views, window.ticks, trace, np.bool_(True))
    fit_level(group, trace, forecastable, rule)
    rows = _rows_before(trace.places, forecastable, window.usable)
    residuals, odds = trace.residuals[:rows], narrow(budget * rivals)
    fit_kliep(group, residuals, count, rule, odds / KLIEP_SHARE, window.fading)
    fit_ulsif(group, residuals, count, rule, odds / ULSIF_SHARE, window.fading)
    # With a `min_shift`, the change detectors leave most of their shares unspent.
    share = NOVELTY_SHARE * (1 + smaller(rule.min_shift, 1))
    old_rows = _rows_before(trace.places, rows, window.old)
    fit_novelty(group, trace, rows, old_rows, count, rule, odds / share, budget)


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
    rows, ticks, is_healthy = unroll(slot, keys, history, marks)
    usable, new_rows, healthy = ticks.size - lag, key.rows - lag - key.fitted_rows, 0
    for t in range(ticks.size):
        healthy += is_healthy[t] and t < usable
        for j in range(0 if is_healthy[t] else channels.size):
            rows[t, j] = np.nan
    fading = 0.5 ** (new_rows / (PRECEDENT_HALF_LIFE * history.shape[1]))
    window = Window(ticks, usable, usable - new_rows, max(healthy, 1), fading)
    drifted = fit_channels(channels, groups, rules, rows, window, key.budget, history[slot], profiles[slot])
    hold_context(rows, rules)

    rivals = plain(0)
    for number in range(groups.size):
        wanted = narrow(_wanted(groups, number, rules))
        for lane in range(LANES):
            rivals += wanted[lane] > 0
    views, rule = np.empty((ticks.size, LANES), np.float32), local(_RULE)
    for number in range(groups.size):
        group, first, chosen = groups[number], first_channel(groups, number), _wanted(groups, number, rules)
        if group.active or any_lane(chosen):
            take_views(group, rows, first, chosen, views)
            count = _fit_forecasts(group, views, chosen, consecutive(channels["offset"], first), window)
            if group.active:
                _take_rules(rules, first, rule)
                before = groups[number : number + 1].copy()
                _fit_detectors(all_lanes(group), views, window, count, rule, key.budget, rivals)
                _restore_unwatched(all_lanes(group), before)
    key.fitted_rows = key.rows - lag
    return drifted
