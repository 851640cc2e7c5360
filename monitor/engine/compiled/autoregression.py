"""Fit each view's forecast."""

import numpy as np

from monitor.engine.compiled.access import Fields, load, local
from monitor.engine.compiled.history import RECALL, arrive, depart, tamed_level
from monitor.engine.compiled.jit import fitting, plain, sweep
from monitor.engine.compiled.lanes import clip, where, wide
from monitor.engine.compiled.layout import MEMORY, Record, Table, lanes, record
from monitor.engine.compiled.whitening import LAGS, standardised

PLAINLY_STEADY = 0.6  # a pull to the mean that needs no test
UNIT_ROOT = 20.0  # the squared Dickey-Fuller statistic that rejects one
GRUDGE = 0.8  # how much of the evidence of wandering outlives a refit

TARGET, TERMS = MEMORY, MEMORY + 1  # the memory, then the value that follows it
SUMS = record(
    [lanes("count", kind="f8"), lanes("totals", TERMS, kind="f8"), lanes("products", TERMS, TERMS, kind="f8")]
)
_TERMS = record([lanes("values", TERMS, kind="f8")])


@sweep
def sum_terms(group: Fields, views: Table, ticks: Table, sums: Fields) -> None:
    """Add up the terms and the lower triangle of their products, over the rows that can be forecast."""
    past, terms = local(RECALL), local(_TERMS).values
    for t in range(len(views)):
        view = load(views, t)
        present = arrive(group, past, view, ticks, t)
        for k in range(MEMORY):
            terms[k] = where(present, past.memory[k], 0)
        terms[TARGET] = where(present, tamed_level(standardised(group, view)), 0)
        sums.count += wide(present)
        for i in range(TERMS):
            sums.totals[i] += terms[i]
            for j in range(TERMS):
                if j <= i:
                    sums.products[i, j] += terms[i] * terms[j]
        depart(group, past, view, present)


@fitting
def _select(gram: Table, count: float, candidates: int, first: int, coefficients: Table) -> float:
    """Forward selection by BIC, sweeping a copy of `gram`. Returns the residual sum of squares."""
    swept = gram.copy()
    chosen = np.zeros(MEMORY, np.bool_)
    while True:
        best, best_gain = -1, swept[TARGET, TARGET] * (np.log(count) + 2) / count + 1e-14 * count
        for k in range(first, candidates):
            if not chosen[k] and swept[k, k] > 1e-9 * gram[k, k] + 1e-12 * count:
                gain = swept[k, TARGET] ** 2 / swept[k, k]
                if gain > best_gain:
                    best, best_gain = k, gain
        if best < 0:
            break
        chosen[best] = True
        pivot = swept[best, best]
        for column in range(TERMS):
            swept[best, column] /= pivot
        for row in range(TERMS):
            factor = swept[row, best] if row != best else 0.0
            for column in range(TERMS):
                swept[row, column] -= factor * swept[best, column]
    for k in range(MEMORY):
        coefficients[k] = swept[k, TARGET] if chosen[k] else 0.0
    return float(max(swept[TARGET, TARGET], 0.0))


@fitting
def fit_forecast(group: Record, lane: int, sums: Fields) -> None:
    """A steady view returns to its mean, and is forecast from its lags.

    One that wanders has no mean to return to: its forecast may use the moving averages too, with weights
    that sum to 1.
    """
    count = sums.count[lane]
    means, gram, differenced = np.empty(TERMS), np.empty((TERMS, TERMS)), np.empty((TERMS, TERMS))
    for i in range(TERMS):
        means[i] = sums.totals[i][lane] / count
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = sums.products[i, j][lane] - count * means[i] * means[j]
    for i in range(TERMS):
        for j in range(TERMS):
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
    intercept = means[TARGET]
    for k in range(MEMORY):
        group.coefficients[k, lane] = chosen[k]
        intercept -= chosen[k] * means[k]
    group.intercept[lane], group.wanders[lane], group.pull[lane] = intercept, wanders, 0 if wanders else pull
    group.gain[lane] = 1 / max(np.sqrt((wandering_error if wanders else steady_error) / (count - 2)), 1e-5)
