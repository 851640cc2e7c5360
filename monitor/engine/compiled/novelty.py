"""Relative novelty of single events.

The ratio reference/current is near 1 for a normal event, and falls towards 0 as the event moves
into the reference's tail. It falls monotonically, so a threshold on the ratio is a limit on the
event, which a fit to that tail places once for all the events until the next. The event must also
stand out from the current ones: a burst of noise raises the limit while it lasts.

The residual has such limits. So has the level, which whitening hides: over the last few events, and
in two events running, which a heavy tail produces far more seldom than one.
"""

import numpy as np

from monitor.engine.compiled.access import Fields, load
from monitor.engine.compiled.history import Trace
from monitor.engine.compiled.jit import step, sweep
from monitor.engine.compiled.lanes import Lanes, clip, larger, narrow, smaller, sqrt, where
from monitor.engine.compiled.layout import EXTREMES, Table
from monitor.engine.compiled.maths import gaussian_quantile, power

CLUSTER = 16  # events that count as one extreme
HEAVIEST_TAIL = 0.3  # the largest Pareto index assumed
# A heavy tail is not extrapolated beyond what this share of the budget's span would show.
HORIZON_SHARE = 0.2
ABOVE_RECORD = 1.4
LOOSE_LEEWAY = 8  # a loose view may go almost anywhere


@step
def _sustain(level: Lanes, value: Lanes) -> Lanes:
    """A quick moving average that no single event moves by more than 1, except to follow a recovery."""
    reach = abs(value) + 3
    return clip(level + clip(0.25 * (value - level), -1, 1), -reach, reach)


@step
def _pair(first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """How far two values are both above 0, and both below."""
    return smaller(first, second), -larger(first, second)


@step
def update_novelty(group: Fields) -> None:
    """Set `novelty`, as a fraction of the nearest limit."""
    z, present, deviation = group.residual, group.present, group.deviation
    group.sustained = level = where(present > 0, _sustain(group.sustained, deviation), group.sustained)
    busy = larger(0.8 * group.activity * (1 - group.involved), 1)
    sudden = larger(z / group.limits[0], -z / group.limits[1]) / busy
    far = larger(level / group.level_limits[0], -level / group.level_limits[1]) * (level * deviation > 0)
    high, low = _pair(deviation, group.previous)
    twice = larger(high / group.pair_limits[0], low / group.pair_limits[1])
    group.previous = deviation
    group.novelty = larger(sudden, larger(far, twice) * present)
    group.activity += 1 / 12 * present * (smaller(abs(z), 4) - group.activity)


@sweep
def _note_extremes(
    group: Fields, residuals: Table, old_rows: int, known: Lanes, unit: Lanes, fading: Lanes
) -> None:
    """Keep the largest residuals on each side, times `unit`, in descending order."""
    extremes = group.extremes
    for side in range(2):
        for k in range(EXTREMES):
            extremes[side, k] *= fading
    for start in range(old_rows % CLUSTER - CLUSTER, len(residuals), CLUSTER):
        high = low = narrow(0)
        for t in range(max(start, 0), min(start + CLUSTER, len(residuals))):
            z = where(t >= known, load(residuals, t), 0)
            high, low = larger(z, high), larger(-z, low)
        for side, peak in enumerate((high * unit, low * unit)):
            for k in range(EXTREMES):
                peak, extremes[side, k] = smaller(peak, extremes[side, k]), larger(peak, extremes[side, k])


@sweep
def _note_levels(group: Fields, trace: Trace, rows: int, known: Lanes, fading: Lanes) -> tuple[Lanes, Lanes]:
    """Keep the records of the sustained level and of pairs.

    Returns two sums: of the sustained level's squares, and of the residuals' sizes.
    """
    level = previous = squares = sizes = highest = deepest = high_pair = low_pair = narrow(0)
    for t in range(rows):
        z, value = load(trace.residuals, t), load(trace.levels, t)
        present = z == z
        new = present & (t >= known)
        level = where(present, _sustain(level, value), level)
        deviation = where(present, level - group.looseness * load(trace.slowest, t), 0)
        squares += deviation * deviation
        sizes += where(present, smaller(abs(z), 100), 0)
        highest, deepest = larger(new * deviation, highest), larger(new * -deviation, deepest)
        high, low = _pair(new * value, previous)
        high_pair, low_pair = larger(high, high_pair), larger(low, low_pair)
        previous = where(new, value, previous)
    for side, (sustained, paired) in enumerate(((highest, high_pair), (deepest, low_pair))):
        group.level_extremes[side] = larger(sustained / group.scale, group.level_extremes[side] * fading)
        group.pair_extremes[side] = larger(paired / group.scale, group.pair_extremes[side] * fading)
    return squares, sizes


@sweep
def _count_from(residuals: Table, start: Lanes) -> Lanes:
    count = narrow(0)
    for t in range(len(residuals)):
        z = load(residuals, t)
        count += (z == z) & (t >= start)
    return count


@sweep
def fit_novelty(
    group: Fields,
    trace: Trace,
    rows: int,
    old_rows: int,
    count: Lanes,
    rule: Fields,
    odds: Lanes,
    budget: float,
) -> None:
    """Set the limits for one false alarm in `odds` events, from `rows` of the trace.

    An earlier fit saw the first `old_rows`. Extremes are remembered, in the channel's own units, for about
    as many events as the budget spans.
    """
    residuals, known = trace.residuals[:rows], where(group.seen > 0, old_rows, 0)
    seen, span = group.seen + _count_from(residuals, known), max(budget, 20_000.0)
    fading = power(smaller(span / seen, 1), narrow(HEAVIEST_TAIL))
    group.seen = seen = smaller(seen, span)
    unit = 1 / (group.scale * group.gain)
    _note_extremes(group, residuals, old_rows, known, unit, fading)
    squares, sizes = _note_levels(group, trace, rows, known, fading)
    extremes, bulk = group.extremes, unit * larger(np.sqrt(np.pi / 2) * sizes / count, 0.05)
    group.spikiness = larger(extremes[0, 0], extremes[1, 0]) / bulk / gaussian_quantile(2 * seen)

    # The further the extremes are beyond a Gaussian's, the heavier the Pareto tail drawn through them.
    edge = larger(extremes[0, EXTREMES - 1], extremes[1, EXTREMES - 1])
    index = clip(0.6 * (edge / bulk / gaussian_quantile(seen / EXTREMES) - 1), 0, HEAVIEST_TAIL)
    reach = power(larger(2 * odds * EXTREMES / larger(seen, HORIZON_SHARE * budget), 2), index)
    gaussian = gaussian_quantile(2 * odds)
    least = gaussian * (1.05 + 15 / count) + 0.5 * rule.min_shift
    leeway = 1 + LOOSE_LEEWAY * group.looseness
    least_level = larger(1.2 * gaussian * sqrt(squares / count), larger(2.3 * rule.min_shift, 3)) * leeway
    # Two independent events are both past a quantile as seldom as one is past its square.
    quantile = edge * group.scale * power(EXTREMES * sqrt(8 * odds) / seen, index)
    least_pair = larger(quantile, least) * leeway
    # What has happened twice is not novel. A wandering view that has stepped up will step down too.
    either = larger(larger(extremes[0, 1], extremes[1, 1]), smaller(extremes[0, 0], extremes[1, 0]))
    for side in range(2):
        twice = where(group.wanders > 0, either, extremes[side, 1])
        group.limits[side] = larger(larger(extremes[side, EXTREMES - 1] * reach, 1.2 * twice) / unit, least)
        group.level_limits[side] = larger(
            ABOVE_RECORD * group.level_extremes[side] * group.scale, least_level
        )
        group.pair_limits[side] = larger(ABOVE_RECORD * group.pair_extremes[side] * group.scale, least_pair)
