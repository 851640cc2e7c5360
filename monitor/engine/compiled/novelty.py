"""Relative novelty of single events."""

import numpy as np

from monitor.engine.compiled.jit import clip, f32, fitting, larger, step
from monitor.engine.compiled.layout import EXTREMES, LANES, Record, Table

CLUSTER = 16  # events that count as one extreme


@step
def update_novelty(group: Record, policy: Record) -> None:
    for lane in range(LANES):
        z, level = group.residual[lane], group.signal[lane]
        beyond = larger(z / group.limits[0, lane], -z / group.limits[1, lane])
        far = larger(level / group.level_limits[0, lane], -level / group.level_limits[1, lane])
        activity = group.activity[lane]
        busy = larger(f32(1), activity * policy.t[8]) if group.involved[lane] == 0 else f32(1)
        group.novelty[lane] = larger(beyond / busy, far * group.present[lane])
        group.activity[lane] += f32(1 / 12) * (clip(abs(z), f32(0), f32(4)) - activity) * group.present[lane]


@fitting
def _gaussian_quantile(odds: float) -> float:
    """The z that a standard normal exceeds once in `odds` draws (Abramowitz and Stegun 26.2.22)."""
    t = np.sqrt(2 * np.log(max(odds, 4.0)))
    return float(t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t * t))


@fitting
def _note_extremes(group: Record, lane: int, side: int, values: Table, unit: float, fading: float) -> None:
    extremes = group.extremes
    for k in range(EXTREMES):
        extremes[side, k, lane] *= fading
    sign = f32(1 - 2 * (side % 2))
    for start in range(0, values.size, CLUSTER):
        peak = f32(0)
        for t in range(start, min(start + CLUSTER, values.size)):
            peak = larger(peak, sign * values[t])
        note_extreme(group, lane, side, peak * unit)


@step
def note_extreme(group: Record, lane: int, side: int, peak: float) -> None:
    extremes = group.extremes
    if peak > extremes[side, EXTREMES - 1, lane]:
        for k in range(EXTREMES):
            if peak > extremes[side, k, lane]:
                peak, extremes[side, k, lane] = extremes[side, k, lane], peak


@fitting
def fit_novelty(
    group: Record,
    lane: int,
    residuals: Table,
    levels: Table,
    known: int,
    odds: float,
    budget: float,
    policy: Record,
) -> None:
    """Set the limits. The first `known` residuals have been through an earlier fit."""
    seen = group.seen[lane] + residuals.size - known
    horizon = max(budget, 20_000.0)
    fading = min(1.0, horizon / seen) ** 0.33
    group.seen[lane] = seen = min(seen, horizon)
    bulk = f32(0)
    for t in range(residuals.size):
        bulk += abs(residuals[t])
    bulk = max(1.2533 * bulk / residuals.size, 0.05)
    gaussian = _gaussian_quantile(2 * odds)
    for kind in range(2):
        values = residuals if kind == 0 else levels
        unit = 1 / (group.scale[lane] * (group.gain[lane] if kind == 0 else 1.0))
        heaviness = 0.0
        rank = int(policy.t[9])
        for side in range(2 * kind, 2 * kind + 2):
            _note_extremes(group, lane, side, values[known:], unit, fading)
            edge = group.extremes[side, 3, lane] / unit
            heaviness = max(heaviness, edge / (bulk if kind == 0 else 1.0) / _gaussian_quantile(seen / 4))
        index = clip((heaviness - 1) * policy.t[10], 0.0, policy.t[11])
        reach = min(2 * odds / seen, policy.t[12] * odds / budget) * (rank + 1)
        for side in range(2):
            edge = group.extremes[2 * kind + side, rank, lane] / unit
            if kind == 0:
                floor = gaussian * (policy.t[13] + 15 / residuals.size) + policy.t[14] * group.min_shift[lane]
                group.limits[side, lane] = max(floor, edge * max(reach, 2.0) ** index)
            else:
                floor = gaussian * policy.t[15] * (1 + policy.t[16] * group.wanders[lane])
                group.level_limits[side, lane] = max(floor, edge * max(reach, 2.0) ** index)
