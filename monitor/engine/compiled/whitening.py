"""Turn a view into residuals that are close to independent, with unit variance.

The forecast is linear in three lags and three moving averages, which between them follow fast
dynamics and a slowly wandering level.
"""

import numpy as np

from monitor.engine.compiled.jit import clip, f32, fitting, step
from monitor.engine.compiled.layout import LANES, MEMORY, Record, Table

LAGS = 3
SMOOTHING = (f32(1 / 4), f32(1 / 16), f32(1 / 64))
SLOWEST = MEMORY - 1
LARGEST = f32(1e6)
GLITCH = 8.0  # standard deviations
_TARGET = MEMORY


@step
def forecast(group: Record, lane: int) -> f32:
    value: f32 = group.intercept[lane]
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
def whiten(group: Record, policy: Record) -> None:
    """Set `residual` and `present` from `signal`, which becomes standardised."""
    for lane in range(LANES):
        raw = group.signal[lane]
        known = (raw == raw) & (group.watched[lane] > 0)
        signal = clip((raw - group.centre[lane]) * group.scale[lane], -LARGEST, LARGEST)
        expected = forecast(group, lane)
        present = known & (group.gap[lane] <= group.gap_limit[lane])
        residual = (signal - expected) * group.gain[lane] if present else f32(0)
        # A value past the limits is kept out of the forecast: a spike leaves no echo, and a step stays seen.
        outlier = (residual > group.limits[0, lane]) | (-residual > group.limits[1, lane])
        outlier &= abs(signal - group.anchor[lane]) > policy.t[39]
        remember(group, lane, expected if outlier else signal, known)
        group.signal[lane] = signal if known else group.anchor[lane]
        group.residual[lane] = residual
        group.present[lane] = f32(present)


@fitting
def moments(values: Table, centre: float, reach: float) -> tuple[float, float, float]:
    """Count, mean and standard deviation of the values within `reach` of `centre`."""
    count = total = squares = 0.0
    for t in range(values.size):
        deviation = values[t] - centre
        inside = abs(deviation) <= reach
        deviation = deviation if inside else 0.0
        count += 1.0 if inside else 0.0
        total += deviation
        squares += deviation * deviation
    mean = total / max(count, 1.0)
    return count, centre + mean, np.sqrt(max(squares / max(count, 1.0) - mean * mean, 0.0))


@fitting
def robust_moments(values: Table) -> tuple[float, float, float]:
    """Count, mean and standard deviation, the last two without NaN and without a few wild values."""
    count, mean, spread = moments(values, 0.0, np.inf)
    kept = count
    for _ in range(4):
        inside, inner_mean, inner_spread = moments(values, mean, GLITCH * spread)
        if inner_spread <= 1e-7 * spread:
            break
        mean, spread = inner_mean, inner_spread
        if inside == kept:
            break
        kept = inside
    return count, mean, spread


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
            design[_TARGET, count] = tamed
            design[_TARGET + 1, count] = signal
            rows[count] = t
            count += 1
        remember(group, lane, tamed, known)
    return count


@fitting
def _select(gram: Table, count: int, candidates: int, first: int, coefficients: Table) -> float:
    """Forward selection by BIC, sweeping a copy of `gram`. Returns the residual sum of squares."""
    swept = gram.copy()
    chosen = np.zeros(MEMORY, np.bool_)
    while True:
        best, best_gain = -1, swept[_TARGET, _TARGET] * (np.log(count) + 2) / count + 1e-14 * count
        for k in range(first, candidates):
            if not chosen[k] and swept[k, k] > 1e-9 * gram[k, k] + 1e-12 * count:
                gain = swept[k, _TARGET] ** 2 / swept[k, k]
                if gain > best_gain:
                    best, best_gain = k, gain
        if best < 0:
            break
        chosen[best] = True
        pivot = swept[best, best]
        for column in range(MEMORY + 1):
            swept[best, column] /= pivot
        for row in range(MEMORY + 1):
            factor = swept[row, best] if row != best else 0.0
            for column in range(MEMORY + 1):
                swept[row, column] -= factor * swept[best, column]
    for k in range(MEMORY):
        coefficients[k] = swept[k, _TARGET] if chosen[k] else 0.0
    return float(max(swept[_TARGET, _TARGET], 0.0))


@fitting
def fit_forecast(group: Record, lane: int, design: Table, count: int, policy: Record) -> None:
    """Fit the forecast to the first `count` columns: around the mean, or around the last value if the
    view does not clearly return to its mean."""
    size = MEMORY + 1
    means = np.empty(size)
    gram = np.empty((size, size))
    for i in range(size):
        total = 0.0
        for t in range(count):
            total += design[i, t]
        means[i] = total / count
        for j in range(i + 1):
            total = 0.0
            for t in range(count):
                total += np.float64(design[i, t]) * design[j, t]
            gram[i, j] = gram[j, i] = total - count * means[i] * means[j]
    differenced = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            differenced[i, j] = gram[i, j] - gram[i, 0] - gram[0, j] + gram[0, 0]

    returning, wandering = np.empty(MEMORY), np.empty(MEMORY)
    returning_error = _select(gram, count, int(policy.t[38]), 0, returning)
    wandering_error = _select(differenced, count, MEMORY, 1, wandering)
    wandering[0] = 1.0
    for k in range(1, MEMORY):
        wandering[0] -= wandering[k]
    # A Dickey-Fuller test, as a likelihood ratio. The slowest average can pass for the mean of a
    # short window, so a view that leans on no past value at all counts as returning.
    pull = 1.0
    for k in range(MEMORY):
        pull -= returning[k]
    gain = count * (wandering_error - returning_error)
    wanders = gain < policy.t[0] * returning_error and pull < policy.t[1]
    chosen = wandering if wanders else returning
    intercept = means[_TARGET]
    for k in range(MEMORY):
        group.coefficients[k, lane] = chosen[k]
        intercept -= chosen[k] * means[k]
    group.intercept[lane] = intercept
    group.wanders[lane] = wanders
    noise = np.sqrt((wandering_error if wanders else returning_error) / (count - 2))
    group.gain[lane] = 1 / max(noise, 1e-5)


@fitting
def residuals_of(group: Record, lane: int, design: Table, count: int) -> Table:
    residuals = np.empty(count, np.float32)
    for t in range(count):
        residuals[t] = design[_TARGET + 1, t] - group.intercept[lane]
    for k in range(MEMORY):
        coefficient = group.coefficients[k, lane]
        for t in range(count):
            residuals[t] -= coefficient * design[k, t]
    gain = group.gain[lane]
    for t in range(count):
        residuals[t] *= gain
    return residuals
