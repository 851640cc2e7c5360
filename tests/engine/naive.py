"""The streaming statistics, written from their definitions in float64."""

import numpy as np

SLOPES = np.array([0.55, -0.55, 2.3, -2.3, 0, 0, 0])
CURVATURES = np.array([0, 0, 0, 0, 0.22, 0.44, -1.5])
PRIOR = np.array([0.26, 0.26, 0.12, 0.12, 0.1, 0.1, 0.04])


def moving_average(values, rate, start=0.0):
    """The average before each value."""
    weights = [rate * (1 - rate) ** np.arange(t)[::-1] for t in range(len(values))]
    return np.array([w @ values[:t] + start * (1 - rate) ** t for t, w in enumerate(weights)])


def regressors(signal):
    """Three lags and three moving averages; right once the start is forgotten."""
    lags = [np.roll(signal, lag) for lag in (1, 2, 3)]
    return np.column_stack(lags + [moving_average(signal, rate) for rate in (1 / 4, 1 / 16, 1 / 64)])


def kliep_basis(z):
    return np.exp(np.outer(z.clip(-3, 3), SLOPES) + np.outer((z**2).clip(0, 16), CURVATURES))


def fast_evidence(ratios):
    """After each event: the likelihood ratio, summed over every start and averaged over the basis."""
    return np.array(
        [
            sum(ratios[start : end + 1].prod(axis=0) @ PRIOR for start in range(end + 1))
            for end in range(len(ratios))
        ]
    )


def slow_log_ratios(ratios):
    weights, evidence, result = PRIOR, 0.0, []
    for basis in ratios:
        fresh = max(0.25 / (evidence + 1), 0.002)
        weights = (1 - fresh) * weights + fresh * PRIOR
        ratio = weights @ basis
        weights = 0.92 * weights + 0.08 * weights * basis / ratio
        evidence = (evidence + 0.1) * ratio
        result.append(np.log(ratio))
    return np.array(result)


def ulsif_features(z, bandwidth):
    kernels = np.exp(-((z.clip(-3, 3)[:, None] - np.linspace(-2.5, 2.5, 5)) ** 2) / (2 * bandwidth**2))
    linear = z.clip(-2, 2) / 2
    swing = (2 * (linear - moving_average(linear, 1 / 16))).clip(-1, 1)
    products = [swing * np.r_[np.zeros(lag), swing[:-lag]] for lag in (1, 2, 4)]
    return np.column_stack([kernels, linear, *products])


def ulsif_divergence(window, reference, ridge):
    """h·θ of the batch solve."""
    centre = reference.mean(axis=0)
    h = window.mean(axis=0) - centre
    covariance = (reference - centre).T @ (reference - centre) / len(reference)
    return h @ np.linalg.solve(covariance + ridge * np.eye(len(h)), h)


def novelty(z, deviation, limits, level_limits, pair_limits):
    busy = np.maximum(1, 0.8 * moving_average(np.minimum(abs(z), 4), 1 / 12))
    level, levels = 0.0, []
    for value in deviation:
        level = np.clip(level + np.clip((value - level) / 4, -1, 1), -abs(value) - 3, abs(value) + 3)
        levels.append(level if level * value > 0 else 0)
    levels = np.array(levels)
    sudden = np.maximum(z / limits[0], -z / limits[1]) / busy
    pairs = np.array([deviation, np.r_[0, deviation[:-1]]])
    twice = [pairs.min(axis=0) / pair_limits[0], -pairs.max(axis=0) / pair_limits[1]]
    return np.max([sudden, levels / level_limits[0], -levels / level_limits[1], *twice], axis=0)


def run_lengths(values):
    return np.array(
        [t - max((s for s in range(t) if values[s] != values[t]), default=-1) for t in range(len(values))]
    )
