"""Textbook answers, written without any of the library's helpers."""

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist


def gram(a, b, width):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * width**2))


def conditional_weights(x, query, width, ridge):
    return solve(gram(x, x, width) + len(x) * ridge * np.eye(len(x)), gram(x, query, width), assume_a="pos")


def bayes_weights(x, y, draws, observation, *, state_bandwidth, observation_bandwidth, **ridges):
    n = len(x)
    embedding = gram(x, draws, state_bandwidth).mean(axis=1)
    masses = solve(
        gram(x, x, state_bandwidth) + n * ridges["prior_ridge"] * np.eye(n), embedding, assume_a="pos"
    )
    masses /= masses.sum()
    delta = ridges["posterior_ridge"] * (n * np.sum(masses**2)) ** 2
    weighted = masses[:, None] * gram(y, y, observation_bandwidth)
    evidence = masses * gram(y, observation[None], observation_bandwidth)[:, 0]
    weights = weighted @ np.linalg.solve(weighted @ weighted + delta * np.eye(n), evidence)
    return weights / weights.sum()


def linear_step(states, control, rng):
    return rng.normal(0.9 * states + (0 if control is None else control))


def linear_system(steps, rng, controls=None):
    """x' = 0.9 x + control + noise and y = x + noise, in two dimensions with unit noises."""
    states = [rng.normal(0, 0.19**-0.5, size=2)]
    for t in range(1, steps):
        states.append(linear_step(states[-1], None if controls is None else controls[t], rng))
    return np.array(states), rng.normal(states)


def kalman(observations, controls=None):
    """Return the exact means and standard deviations for `linear_system`. NaN is a missing value."""
    mean, variance, steps = np.zeros(2), np.full(2, 1 / 0.19), []
    for t, y in enumerate(observations):
        if t:
            mean, variance = 0.9 * mean + (0 if controls is None else controls[t]), 0.81 * variance + 1
        gain = np.where(np.isnan(y), 0, variance / (variance + 1))
        mean, variance = mean + gain * np.nan_to_num(y - mean), (1 - gain) * variance
        steps.append((mean, np.sqrt(variance)))
    return np.swapaxes(steps, 0, 1)


def rmse(a, b):
    return float(np.sqrt(np.mean(np.square(a - b))))
