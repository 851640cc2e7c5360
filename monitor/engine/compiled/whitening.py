"""Turn a view into residuals that are close to independent, with unit variance.

The forecast is linear in three lags and three moving averages, which between them follow fast
dynamics and a slowly wandering level.
"""

from monitor.engine.compiled.access import Fields, consecutive, pick
from monitor.engine.compiled.jit import step
from monitor.engine.compiled.lanes import Lanes, Mask, clip, where
from monitor.engine.compiled.layout import LANES, MEMORY, SOURCES, Table

LAGS = 3
SLOWEST = MEMORY - 1
LARGEST = 1e6
FAR_OUT = 10


@step
def first_channel(groups: Table, number: int) -> int:
    """The channel that a group's first view is about."""
    own_groups = groups.size // 2
    return int((number if number < own_groups else number - own_groups) * LANES)


@step
def view_of(group: Fields, values: Table, first: int, explained: bool) -> Lanes:
    """The views at one row of the channels' values."""
    view = consecutive(values, first)
    if explained:
        for k in range(SOURCES):
            weight = group.weights[k]
            view -= where(weight != 0, weight * pick(values, group.sources[k]), 0)
    return view


@step
def standardised(group: Fields, view: Lanes) -> Lanes:
    return clip((view - group.centre) * group.scale, -LARGEST, LARGEST)


@step
def forecast(group: Fields, past: Fields) -> Lanes:
    expected = group.intercept
    for k in range(MEMORY):
        expected += group.coefficients[k] * past.memory[k]
    return expected


@step
def remember(past: Fields, value: Lanes, known: Mask, fresh: Mask, wanders: Mask) -> None:
    """Move `memory` and `gap` past a value. A `fresh` start forgets the lags, and a level that wanders."""
    memory = past.memory
    for k in range(LAGS - 1, 0, -1):
        memory[k] = where(known, where(fresh, value, memory[k - 1]), memory[k])
    memory[0] = where(known, value, memory[0])
    for k in range(LAGS, MEMORY):
        rate = 1 / (4 << 2 * (k - LAGS))  # 1/4, 1/16, 1/64
        average = where(fresh & wanders, value, memory[k]) * (1 - rate) + value * rate
        memory[k] = where(known, average, memory[k])
    past.gap = where(known, 0, past.gap + 1)


@step
def whiten(group: Fields, view: Lanes) -> None:
    """Set `signal`, which is the view standardised, `residual` and `present`."""
    known = (view == view) & (group.watched > 0)
    signal = standardised(group, view)
    expected = forecast(group, group) + group.pull * group.anchor
    present = known & (group.gap <= group.gap_limit)
    residual = where(present, (signal - expected) * group.gain, 0)
    # A wild value is kept out of the forecast: a spike leaves no echo, and a step stays seen.
    outlier = (residual > group.limits[0]) | (-residual > group.limits[1])
    outlier &= abs(signal - group.anchor) > FAR_OUT
    remember(group, where(outlier, expected, signal), known, ~present, group.wanders > 0)
    group.signal = where(known, signal, group.anchor)
    group.residual, group.present = residual, present
