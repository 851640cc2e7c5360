"""Gradient search for linear projections, under objectives made of Gaussian kernels."""

from collections.abc import Callable

import numpy as np

from estimators.validation import Floats

Objective = Callable[[Floats], tuple[float, Floats]]


def projection_gradient(W: Floats, X: Floats, centers: Floats, pull: Floats, bandwidth: float) -> Floats:
    """Return dJ/dW for a function J of the kernel values K[i, l] = K(x_i @ W, c_l @ W).

    `pull` is dJ/d log K, (len(X), len(centers)).
    """
    at_x, at_centers = X @ W, centers @ W
    rows = X.T @ (pull.sum(axis=1)[:, None] * at_x - pull @ at_centers)
    columns = centers.T @ (pull.sum(axis=0)[:, None] * at_centers - pull.T @ at_x)
    return np.asarray(-(rows + columns) / bandwidth**2)


def orthonormal(W: Floats) -> Floats:
    """Return the nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(W, full_matrices=False)
    return np.asarray(left @ right)


def ascend(objective: Objective, W: Floats, steps: int = 40) -> Floats:
    """Climb `objective`, which returns its value and gradient, keeping W's columns orthonormal."""
    value, gradient = objective(W)
    angle = 0.3
    for _ in range(steps):
        tangent = gradient - W @ (W.T @ gradient + gradient.T @ W) / 2
        length = np.linalg.norm(tangent)
        if angle < 2e-3 or length < 1e-12:
            break
        trial = orthonormal(W + angle / length * tangent)
        trial_value, trial_gradient = objective(trial)
        if trial_value > value:
            W, value, gradient, angle = trial, trial_value, trial_gradient, min(1.3 * angle, 1.0)
        else:
            angle /= 2
    return W


def best_extension(objective: Objective, W: Floats, directions: Floats) -> Floats:
    """Return W with one more column: whichever of the columns of `directions` gives the highest value."""
    free = directions - W @ (W.T @ directions)
    lengths = np.linalg.norm(free, axis=0) / np.linalg.norm(directions, axis=0).clip(1e-300)
    extended = [np.column_stack([W, column / np.linalg.norm(column)]) for column in free.T[lengths > 1e-3]]
    return max(extended, key=lambda trial: objective(trial)[0])


def moment_directions(groups: list[Floats]) -> Floats:
    """Return directions, strongest first, in which groups of whitened rows differ in mean or spread."""
    means = np.array([group.mean(axis=0) for group in groups])
    covariances = np.array([np.atleast_2d(np.cov(group.T, bias=True)) for group in groups])
    shifts, stretches = means - means.mean(axis=0), covariances - covariances.mean(axis=0)
    return np.asarray(np.linalg.eigh(2 * shifts.T @ shifts + (stretches @ stretches).sum(axis=0))[1][:, ::-1])
