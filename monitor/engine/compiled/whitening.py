"""Turn a view into residuals that are close to independent, with unit variance.

The forecast is linear in three lags and three moving averages, which between them follow fast
dynamics and a slowly wandering level.
"""

import numpy as np

from monitor.engine.compiled.jit import clip, f32, fitting, step
from monitor.engine.compiled.layout import LANES, MEMORY, Record, Table

Memory = tuple[f32, f32, f32, f32, f32, f32]

LAGS = 3
LARGEST = f32(1e6)
GLITCH = 8.0  # standard deviations
FAR_OUT = f32(10)
# The rows of a design matrix, after those of the memory.
SLOWEST, CLIPPED, UNCLIPPED = MEMORY - 1, MEMORY, MEMORY + 1


@step
def forecast(group: Record, lane: int) -> f32:
    value: f32 = group.intercept[lane] + group.pull[lane] * group.anchor[lane]
    for k in range(MEMORY):
        value += group.coefficients[k, lane] * group.memory[k, lane]
    return value


@step
def remember(memory: Memory, value: f32, fresh: bool, wanders: bool) -> Memory:
    """The memory after a value. A `fresh` start forgets the lags, and the level too if that wanders."""
    first, second, _, fast, medium, slow = memory
    if fresh:
        first = second = value
    if fresh & wanders:
        fast = medium = slow = value
    return (
        value,
        first,
        second,
        fast * f32(3 / 4) + value * f32(1 / 4),
        medium * f32(15 / 16) + value * f32(1 / 16),
        slow * f32(63 / 64) + value * f32(1 / 64),
    )


@step
def whiten(group: Record) -> None:
    """Set `residual` and `present` from `signal`, which becomes standardised."""
    for lane in range(LANES):
        raw = group.signal[lane]
        known = (raw == raw) & (group.watched[lane] > 0)
        signal = clip((raw - group.centre[lane]) * group.scale[lane], -LARGEST, LARGEST)
        expected = forecast(group, lane)
        present = known & (group.gap[lane] <= group.gap_limit[lane])
        residual = (signal - expected) * group.gain[lane] if present else f32(0)
        # A wild value is kept out of the forecast: a spike leaves no echo, and a step stays seen.
        outlier = (residual > group.limits[0, lane]) | (-residual > group.limits[1, lane])
        outlier &= abs(signal - group.anchor[lane]) > FAR_OUT
        m = group.memory
        old = (m[0, lane], m[1, lane], m[2, lane], m[3, lane], m[4, lane], m[5, lane])
        new = remember(old, expected if outlier else signal, not present, group.wanders[lane] > 0)
        m[0, lane], m[1, lane], m[2, lane], m[3, lane], m[4, lane], m[5, lane] = new if known else old
        group.gap[lane] = f32(0) if known else group.gap[lane] + f32(1)
        group.signal[lane] = signal if known else group.anchor[lane]
        group.residual[lane] = residual
        group.present[lane] = f32(present)


@fitting
def lagged(group: Record, lane: int, series: Table, breaks: Table, design: Table, rows: Table) -> int:
    """Run the view's memory over a series; return how many rows could be forecast.

    Each gets a column of `design` (the memory, the value, and the value without clipping) and its
    place in `rows`. The memory is left ready for the next event.
    """
    centre, scale, gap_limit = group.centre[lane], group.scale[lane], group.gap_limit[lane]
    wanders, zero = group.wanders[lane] > 0, f32(0)
    count, gap, memory = np.uint64(0), f32(np.inf), (zero, zero, zero, zero, zero, zero)
    for t in range(series.size):
        if breaks[t]:
            gap = f32(np.inf)
        if series[t] != series[t]:
            gap += f32(1)
            continue
        signal = clip((series[t] - centre) * scale, -LARGEST, LARGEST)
        tamed = clip(signal, f32(-GLITCH), f32(GLITCH))
        if gap <= gap_limit:
            for k in range(MEMORY):
                design[k, count] = memory[k]
            design[CLIPPED, count], design[UNCLIPPED, count], rows[count] = tamed, signal, t
            count += np.uint64(1)
        memory, gap = remember(memory, tamed, gap > gap_limit, wanders), zero
    group.gap[lane] = gap
    for k in range(MEMORY):
        group.memory[k, lane] = memory[k]
    return int(np.int64(count))


@fitting
def residuals_of(group: Record, lane: int, design: Table, count: int) -> Table:
    residuals = np.empty(count, np.float32)
    for t in range(count):
        residuals[t] = design[UNCLIPPED, t] - group.intercept[lane]
    for k in range(MEMORY):
        coefficient = group.coefficients[k, lane]
        for t in range(count):
            residuals[t] -= coefficient * design[k, t]
    gain = group.gain[lane]
    for t in range(count):
        residuals[t] *= gain
    return residuals
