"""Fit a view's scale and its forecast."""

import numpy as np

from monitor.engine.compiled.jit import clip, entry, fitting, plain
from monitor.engine.compiled.layout import MEMORY, Record, Table
from monitor.engine.compiled.whitening import CLIPPED, GLITCH, LAGS

PLAINLY_STEADY = 0.6  # a pull to the mean that needs no test
UNIT_ROOT = 20.0  # the squared Dickey-Fuller statistic that rejects one
GRUDGE = 0.8  # how much of the evidence of wandering outlives a refit


@fitting
def _moments(values: Table, low: float, high: float) -> tuple[float, float, float]:
    """Count, mean and standard deviation of the values from `low` to `high`."""
    count = total = squares = 0.0
    for t in range(values.size):
        value = np.float64(values[t])
        inside = (value >= low) & (value <= high)
        count += np.float64(inside)
        total += value if inside else 0.0
    mean = total / max(count, 1.0)
    for t in range(values.size):
        value = np.float64(values[t])
        deviation = value - mean if (value >= low) & (value <= high) else 0.0
        squares += deviation * deviation
    return count, mean, np.sqrt(squares / max(count, 1.0))


@entry
def robust_moments(values: Table) -> tuple[float, float, float]:
    """Count, mean and standard deviation, the last two without NaN and without a few wild values."""
    count, mean, spread = _moments(values, np.float64(-np.inf), np.float64(np.inf))
    kept = count
    for _ in range(4):
        inside, inner_mean, inner_spread = _moments(values, mean - GLITCH * spread, mean + GLITCH * spread)
        if inside == kept or inner_spread == 0:
            break
        kept, mean, spread = inside, inner_mean, inner_spread
    return count, mean, spread


@fitting
def _select(gram: Table, count: int, candidates: int, first: int, coefficients: Table) -> float:
    """Forward selection by BIC, sweeping a copy of `gram`. Returns the residual sum of squares."""
    swept = gram.copy()
    chosen = np.zeros(MEMORY, np.bool_)
    while True:
        best, best_gain = -1, swept[CLIPPED, CLIPPED] * (np.log(count) + 2) / count + 1e-14 * count
        for k in range(first, candidates):
            if not chosen[k] and swept[k, k] > 1e-9 * gram[k, k] + 1e-12 * count:
                gain = swept[k, CLIPPED] ** 2 / swept[k, k]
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
        coefficients[k] = swept[k, CLIPPED] if chosen[k] else 0.0
    return float(max(swept[CLIPPED, CLIPPED], 0.0))


@fitting
def fit_forecast(group: Record, lane: int, design: Table, count: int) -> None:
    """Fit the forecast to the first `count` columns of the design.

    A steady view returns to its mean, and is forecast from its lags. One that wanders has no mean to
    return to: its forecast may use the moving averages too, with weights that sum to 1.
    """
    size = MEMORY + 1
    means, gram, differenced = np.empty(size), np.empty((size, size)), np.empty((size, size))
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
    for i in range(size):
        for j in range(size):
            differenced[i, j] = gram[i, j] - gram[i, 0] - gram[0, j] + gram[0, 0]

    steady, wandering = np.empty(MEMORY), np.empty(MEMORY)
    steady_error = _select(gram, count, plain(LAGS), plain(0), steady)
    walk_error = _select(differenced, count, plain(LAGS), plain(1), wandering)
    wandering_error = _select(differenced, count, plain(MEMORY), plain(1), wandering)
    pull = wandering[0] = 1.0
    for k in range(MEMORY):
        pull -= steady[k]
        wandering[0] -= wandering[k] if k else 0.0
    # Both are log likelihood ratios, doubled. A channel that has wandered will again, even if it rests now.
    noise = steady_error / count + 1e-30
    against_walk = (walk_error - steady_error) / noise
    against_wandering = clip((wandering_error - steady_error) / noise, -100.0, 100.0)
    group.steadiness[lane] = against_wandering + GRUDGE * min(group.steadiness[lane], 0)
    wanders = pull < PLAINLY_STEADY and (against_walk < UNIT_ROOT or group.steadiness[lane] < 1)

    if not wanders and pull < PLAINLY_STEADY:
        # Overrating the pull turns each long excursion into a run of residuals on one side; underrating it
        # is harmless.
        doubt = 1.3 * np.sqrt(max(pull, 0.0) * (2 - pull) / count)
        steady[0] += doubt
        pull -= doubt
    chosen = wandering if wanders else steady
    intercept = means[CLIPPED]
    for k in range(MEMORY):
        group.coefficients[k, lane] = chosen[k]
        intercept -= chosen[k] * means[k]
    group.intercept[lane], group.wanders[lane], group.pull[lane] = intercept, wanders, 0 if wanders else pull
    group.gain[lane] = 1 / max(np.sqrt((wandering_error if wanders else steady_error) / (count - 2)), 1e-5)
