"""Relative novelty of single events.

The ratio reference/current is near 1 for a normal event, and falls towards 0 as the event moves
into the reference's tail. It falls monotonically, so a threshold on the ratio is a limit on the
event, which a fit to that tail places once for all the events until the next. The event must also
stand out from the current ones: a burst of noise raises the limit while it lasts.

The residual has such limits. So has the level, which whitening hides: over the last few events, and
in two events running, which a heavy tail produces far more seldom than one.
"""

from typing import Any

import numpy as np

from monitor.engine.compiled.jit import clip, f32, fitting, highest, larger, step
from monitor.engine.compiled.layout import EXTREMES, LANES, Record, Table
from monitor.engine.compiled.whitening import SLOWEST, UNCLIPPED

CLUSTER = 16  # events that count as one extreme
HEAVIEST_TAIL = 0.3  # the largest Pareto index assumed
# A heavy tail is not extrapolated beyond what this share of the budget's span would show.
HORIZON_SHARE = 0.2
ABOVE_RECORD = 1.4
LOOSE_LEEWAY = 8  # a loose view may go almost anywhere


@step
def sustain(level: Any, value: Any) -> Any:
    """A quick moving average that no single event moves by more than 1, except to follow a recovery."""
    reach = abs(value) + f32(3)
    return clip(level + clip(f32(0.25) * (value - level), f32(-1), f32(1)), -reach, reach)


@step
def pair(first: Any, second: Any) -> tuple[Any, Any]:
    """How far two values are both above 0, and both below."""
    return -larger(-first, -second), -larger(first, second)


@step
def update_novelty(group: Record) -> None:
    """Set `novelty`, as a fraction of the nearest limit."""
    for lane in range(LANES):
        z, present, activity = group.residual[lane], group.present[lane], group.activity[lane]
        deviation, level = group.deviation[lane], group.sustained[lane]
        level += present * (sustain(level, deviation) - level)
        group.sustained[lane] = level
        busy = larger(f32(1), f32(0.8) * activity * (f32(1) - group.involved[lane]))
        sudden = larger(z / group.limits[0, lane], -z / group.limits[1, lane]) / busy
        far = larger(level / group.level_limits[0, lane], -level / group.level_limits[1, lane])
        far *= f32(level * deviation > 0)
        high, low = pair(deviation, group.previous[lane])
        twice = larger(high / group.pair_limits[0, lane], low / group.pair_limits[1, lane])
        group.previous[lane] = deviation
        group.novelty[lane] = larger(sudden, larger(far, twice) * present)
        group.activity[lane] += f32(1 / 12) * present * (clip(abs(z), f32(0), f32(4)) - activity)


@fitting
def gaussian_quantile(odds: float) -> float:
    """The z that a standard normal exceeds once in `odds` draws (Abramowitz and Stegun 26.2.22)."""
    t = np.sqrt(2 * np.log(max(odds, 4.0)))
    return float(t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t * t))


@fitting
def _note_extremes(extremes: Table, values: Table, unit: float, fading: float) -> None:
    """Keep the largest of the values times `unit`, in descending order."""
    for k in range(EXTREMES):
        extremes[k] *= fading
    for start in range(0, values.size, CLUSTER):
        peak = f32(0)
        for t in range(start, min(start + CLUSTER, values.size)):
            peak = larger(peak, values[t] * f32(unit))
        for k in range(EXTREMES if peak > extremes[EXTREMES - 1] else 0):
            if peak > extremes[k]:
                peak, extremes[k] = extremes[k], peak


@fitting
def _fit_level_limits(
    group: Record,
    lane: int,
    design: Table,
    count: int,
    known: int,
    floor: float,
    gaussian: float,
    fading: float,
) -> None:
    # Four stretches at once: each step of `sustain` has to wait for the one before.
    length = count // 4
    levels, deviations = np.zeros(4, np.float32), np.zeros((2, count), np.float32)
    for t in range(length):
        for part in range(4):
            levels[part] = deviations[0, part * length + t] = sustain(
                levels[part], design[UNCLIPPED, part * length + t]
            )
    power, looseness = f32(0), group.looseness[lane]
    for t in range(4 * length):
        deviation = deviations[0, t] - looseness * design[SLOWEST, t]
        deviations[0, t], deviations[1, t] = deviation, -deviation
        power += deviation * deviation
    least = max(1.2 * gaussian * np.sqrt(power / count), floor) * (1 + LOOSE_LEEWAY * looseness)
    for side in range(2):
        record = max(
            highest(deviations[side, known:]) / group.scale[lane], group.level_extremes[side, lane] * fading
        )
        group.level_extremes[side, lane] = record
        group.level_limits[side, lane] = max(least, ABOVE_RECORD * record * group.scale[lane])


@fitting
def _fit_pair_limits(group: Record, lane: int, levels: Table, floor: float, fading: float) -> None:
    pairs = np.zeros((2, levels.size), np.float32)
    for t in range(levels.size - 1):
        pairs[0, t], pairs[1, t] = pair(levels[t], levels[t + 1])
    for side in range(2):
        record = max(highest(pairs[side]) / group.scale[lane], group.pair_extremes[side, lane] * fading)
        group.pair_extremes[side, lane] = record
        least = floor * (1 + LOOSE_LEEWAY * group.looseness[lane])
        group.pair_limits[side, lane] = max(least, ABOVE_RECORD * record * group.scale[lane])


@fitting
def fit_novelty(
    group: Record,
    lane: int,
    residuals: Table,
    design: Table,
    known: int,
    rule: Record,
    odds: float,
    budget: float,
) -> None:
    """Set the limits for one false alarm in `odds` events. An earlier fit saw the first `known` residuals.

    Extremes are remembered, in the channel's own units, for about as many events as the budget spans.
    """
    count = residuals.size
    seen, span = group.seen[lane] + count - known, max(budget, 20_000.0)
    fading = min(1.0, span / seen) ** HEAVIEST_TAIL
    group.seen[lane] = seen = min(seen, span)
    unit = 1 / (group.scale[lane] * group.gain[lane])
    extremes = group.extremes
    for side in range(2):
        _note_extremes(extremes[side, :, lane], residuals[known:], -unit if side else unit, fading)
    absolute = f32(0)
    for t in range(count):
        absolute += min(abs(residuals[t]), f32(100))
    bulk = unit * max(np.sqrt(np.pi / 2) * absolute / count, 0.05)
    group.spikiness[lane] = (
        max(extremes[0, 0, lane], extremes[1, 0, lane]) / bulk / gaussian_quantile(2 * seen)
    )

    # The further the extremes are beyond a Gaussian's, the heavier the Pareto tail drawn through them.
    edge = max(extremes[0, EXTREMES - 1, lane], extremes[1, EXTREMES - 1, lane])
    index = clip(0.6 * (edge / bulk / gaussian_quantile(seen / EXTREMES) - 1), 0.0, HEAVIEST_TAIL)
    reach = max(2 * odds * EXTREMES / max(seen, HORIZON_SHARE * budget), 2.0)
    gaussian = gaussian_quantile(2 * odds)
    least = gaussian * (1.05 + 15 / count) + 0.5 * rule.min_shift
    for side in range(2):
        tail = extremes[side, EXTREMES - 1, lane] * reach**index
        # What has happened twice is not novel. A wandering view that has stepped up will step down too.
        twice = extremes[side, 1, lane]
        if group.wanders[lane]:
            twice = max(twice, extremes[1 - side, 1, lane], min(extremes[0, 0, lane], extremes[1, 0, lane]))
        group.limits[side, lane] = max(least, max(tail, 1.2 * twice) / unit)
    _fit_level_limits(group, lane, design, count, known, max(2.3 * rule.min_shift, 3.0), gaussian, fading)
    # Two independent events are both past a quantile as seldom as one is past its square.
    quantile = edge * group.scale[lane] * (EXTREMES * np.sqrt(8 * odds) / seen) ** index
    _fit_pair_limits(group, lane, design[UNCLIPPED, known:count], max(least, quantile), fading)
