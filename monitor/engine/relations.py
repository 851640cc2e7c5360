"""Find the few channels that best predict each channel."""

import numpy as np

from monitor.engine.compiled.layout import SOURCES, Table

LEAST_GAIN = 0.1
MOST_LEFT = 0.6  # of a channel's variance, for a relation view to be worth its share of the budget


def explain(covariance: Table, allowed: Table, least_gain: float) -> tuple[Table, Table, Table]:
    """Forward selection for every channel at once, among the sources `allowed[target, source]`.

    A source is taken if it removes the share `least_gain` of the variance still left. Returns sources
    and weights, both (channels, SOURCES), and the share of each channel's variance that is left.
    """
    width = len(covariance)
    targets = np.arange(width)
    variance = covariance.diagonal() + 1e-12
    with_target, source_left = covariance.copy(), np.tile(variance, (width, 1))
    left = variance.copy()
    sources, taken = np.zeros((width, SOURCES), np.intp), np.zeros((width, SOURCES), bool)
    directions: list[Table] = []
    for k in range(SOURCES):
        usable = allowed & (source_left > 0.01 * variance)
        gains = np.where(usable, with_target**2 / np.maximum(source_left, 1e-12), 0)
        best = gains.argmax(axis=1)
        taken[:, k] = (gains[targets, best] > least_gain * left) & (left > 1e-6 * variance)
        if not taken[:, k].any():
            break
        sources[:, k] = best * taken[:, k]
        direction = covariance[best] - sum(d * d[targets, best, None] for d in directions)
        direction *= (taken[:, k] / np.sqrt(np.maximum(source_left[targets, best], 1e-12)))[:, None]
        directions.append(direction)
        along = direction[targets, targets]
        with_target -= direction * along[:, None]
        source_left -= direction**2
        left -= along**2
    both = taken[:, :, None] & taken[:, None, :]
    system = np.where(both, covariance[sources[:, :, None], sources[:, None, :]], np.eye(SOURCES))
    weights = np.linalg.solve(system, (covariance[targets[:, None], sources] * taken)[..., None])[..., 0]
    return sources, weights, left / variance


def find_relations(series: Table, rules: Table) -> tuple[Table, Table]:
    """Sources and weights, each (2, channels, SOURCES): of the own views, then of the relation views.

    `series` is (channels, rows), standardised, NaN where unknown.
    """
    width, rows = series.shape
    sources, weights = np.zeros((2, width, SOURCES), np.intp), np.zeros((2, width, SOURCES))
    if width == 1:
        return sources, weights
    # Steps, not levels: any two wandering channels look related.
    steps = np.nan_to_num(np.diff(series)).astype(np.float64)
    covariance = steps @ steps.T / rows
    least_gain = max(LEAST_GAIN, 2 * np.log(100 * width) / rows)
    context = rules["context"]
    own_left = np.ones(width)
    if context.any():
        # The user vouches for a context channel, so levels may be trusted; they also show a slow influence.
        levels = np.nan_to_num(series).astype(np.float64)
        sources[0], weights[0], _ = explain(
            levels @ levels.T / rows, np.outer(~context, context), least_gain / 2
        )
        own_left = explain(covariance, np.outer(~context, context), least_gain / 2)[2]
    # A movement that one channel's rules excuse must not be reported through another channel's view.
    free = (rules["direction"] == 0) & (rules["min_change"] == 0)
    allowed = np.outer(free & ~context, free) & ~np.eye(width, dtype=bool)
    sources[1], weights[1], left = explain(covariance, allowed, least_gain)
    weights[1, left > MOST_LEFT * own_left] = 0
    return sources, weights
