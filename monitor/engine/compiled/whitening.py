"""Turn a view into residuals that are close to independent, with unit variance.

The forecast is linear in three lags and three moving averages, which between them follow fast
dynamics and a slowly wandering level.
"""

import numpy as np

from monitor.engine.compiled.jit import clip, f32, fitting, step
from monitor.engine.compiled.layout import LANES, MEMORY, Record, Table

LAGS = 3
SMOOTHING = (f32(1 / 4), f32(1 / 16), f32(1 / 64))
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
def remember(group: Record, lane: int, value: f32, known: bool) -> None:
    """Take in a value. An unknown one changes nothing, but after a long gap the past is forgotten."""
    memory = group.memory
    fresh = group.gap[lane] > group.gap_limit[lane]
    for k in range(LAGS - 1, -1, -1):
        shifted = value if fresh or k == 0 else memory[max(k - 1, 0), lane]
        memory[k, lane] = shifted if known else memory[k, lane]
    for k in range(MEMORY - LAGS):
        average = memory[LAGS + k, lane]
        rate = f32(1) if fresh & (group.wanders[lane] > 0) else SMOOTHING[k]
        memory[LAGS + k, lane] = average + rate * (value - average) if known else average
    group.gap[lane] = f32(0) if known else group.gap[lane] + f32(1)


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
        remember(group, lane, expected if outlier else signal, known)
        group.signal[lane] = signal if known else group.anchor[lane]
        group.residual[lane] = residual
        group.present[lane] = f32(present)


@fitting
def lagged(group: Record, lane: int, series: Table, breaks: Table, design: Table, rows: Table) -> int:
    """Run the view's memory over a series; return how many rows could be forecast.

    Each gets a column of `design` (the memory, the value, and the value without clipping) and its
    place in `rows`. The memory is left ready for the next event.
    """
    count = 0
    group.gap[lane] = np.inf
    for k in range(MEMORY):
        group.memory[k, lane] = 0
    centre, scale = group.centre[lane], group.scale[lane]
    for t in range(series.size):
        if breaks[t]:
            group.gap[lane] = np.inf
        known = series[t] == series[t]
        signal = clip((series[t] - centre) * scale, -LARGEST, LARGEST)
        tamed = clip(signal, f32(-GLITCH), f32(GLITCH))
        if known and group.gap[lane] <= group.gap_limit[lane]:
            for k in range(MEMORY):
                design[k, count] = group.memory[k, lane]
            design[CLIPPED, count] = tamed
            design[UNCLIPPED, count] = signal
            rows[count] = t
            count += 1
        remember(group, lane, tamed, known)
    return count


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
