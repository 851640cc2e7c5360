"""Squared-loss mutual information (SMI), estimated by least squares.

The model has a coefficient for every kernel on x times every kernel on y, each centred::

    p(x, y) / p(x)p(y) = 1 + φ(x)ᵀ Θ ψ(y)
    maximise tr(ΘᵀC) − tr(ΘᵀAΘB) / 2 − ridge ‖Θ‖² / 2      A = cov φ, B = cov ψ, C = cov(φ, ψ)

The mean over all n² pairs of rows factorises into A and B, so those pairs are never built, and their
eigenvectors diagonalise the whole problem.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from estimators.kernels import gaussian_kernel
from estimators.selection import folds
from estimators.validation import Floats, as_samples

# Eigenvalues and eigenvectors.
Spectrum = tuple[Floats, Floats]

# For variables scaled to a total variance of 1.
WIDTHS = np.array([0.25, 0.4, 0.65, 1.0, 1.6, 3.0])
RIDGES = np.logspace(-6, -1, 6)


def encode(values: ArrayLike, name: str, discrete: bool = False) -> Floats:
    """Return a variable as rows on which one kernel width makes sense.

    Continuous columns become normal scores, which changes no mutual information and tames outliers.
    Labels become points so far apart that the Gaussian kernel only tells equal from unequal.
    """
    if discrete:
        labels = np.asarray(values)
        if labels.size != len(labels):
            raise ValueError(f"A discrete {name} must have one label per row, got shape {labels.shape}.")
        if any(label is None or label != label for label in labels.ravel().tolist()):
            raise ValueError(f"{name} has missing labels (None or NaN). Drop those rows.")
        return np.asarray(100.0 * np.unique(labels.reshape(-1, 1), return_inverse=True)[1])
    samples = as_samples(values, name)
    return np.asarray(
        special.ndtri(stats.rankdata(samples, axis=0) / (len(samples) + 1)) / np.sqrt(samples.shape[1])
    )


class Basis:
    """One variable's kernel values and their moments, which serve every variable that it is paired with."""

    def __init__(self, values: Floats) -> None:
        self.values, self.mean = values, np.ones(len(values)) @ values / len(values)
        self.covariance = self.covariance_with(self)
        self.spectrum = np.linalg.eigh(self.covariance)

    def covariance_with(self, other: Self) -> Floats:
        return np.asarray(self.values.T @ other.values / len(self.values) - np.outer(self.mean, other.mean))


@dataclass
class SMI:
    """The estimate at one width and ridge. Rows arrive shuffled, and the first ones are the centres."""

    n_centers: int = 50
    width: float = 0.65
    ridge: float = 1e-3

    def tune(self, x: Floats, y: Floats, widths: Floats = WIDTHS, ridges: Floats = RIDGES) -> float:
        """Choose the width and ridge by cross-validation, and return the held-out information."""
        scores = np.array([self._held_out(x, y, width, ridges) for width in widths])
        best_width, best_ridge = divmod(int(scores.argmax()), len(ridges))
        self.width, self.ridge = widths[best_width], ridges[best_ridge]
        return float(scores.max())

    def basis(self, rows: Floats) -> Basis:
        return Basis(gaussian_kernel(rows, rows[: self.n_centers], self.width))

    def value(self, x: Basis, y: Basis) -> float:
        """Return E[(ratio − 1)²] / 2 over p(x)p(y), on the fitted rows: quick, but biased upwards."""
        C = x.covariance_with(y)
        theta = _solve(x.spectrum, y.spectrum, C, self.ridge)
        return float(_explained(x.covariance, y.covariance, C, theta))

    def pull(self, x: Basis, *others: Basis) -> tuple[float, Floats]:
        """Return the penalised estimate summed over `others`, and its derivative by x's log kernel values."""
        value, own, slopes = 0.0, np.zeros_like(x.covariance), np.zeros_like(x.values)
        for y in others:
            C = x.covariance_with(y)
            theta = _solve(x.spectrum, y.spectrum, C, self.ridge)
            value += float(np.vdot(theta, C)) / 2
            own += theta @ y.covariance @ theta.T
            slopes += y.values @ theta.T
        slopes -= x.values @ own
        return value, x.values * (slopes - slopes.mean(axis=0)) / len(slopes)

    def _held_out(self, x: Floats, y: Floats, width: float, ridges: Floats) -> Floats:
        """Return each ridge's held-out information. A fold's training sums are the total less its own."""
        sums = []
        for _, (test,) in folds(len(x)):
            kernels = [gaussian_kernel(rows[test], rows[: self.n_centers], width) for rows in (x, y)]
            joint = np.column_stack([np.ones(test.sum()), *kernels])
            sums.append(joint.T @ joint)
        total, scores = np.sum(sums, axis=0), np.zeros(len(ridges))
        for held in sums:
            A, B, C = _covariances(total - held)
            theta = _solve(np.linalg.eigh(A), np.linalg.eigh(B), C, ridges)
            scores += held[0, 0] / len(x) * _explained(*_covariances(held), theta)
        return scores


def _covariances(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Return A, B and C from the summed products of (1, φ, ψ)."""
    means = sums / sums[0, 0]
    joint, half = means[1:, 1:] - np.outer(means[0, 1:], means[0, 1:]), len(sums) // 2
    return joint[:half, :half], joint[half:, half:], joint[:half, half:]


def _solve(of_A: Spectrum, of_B: Spectrum, C: Floats, ridges: ArrayLike) -> Floats:
    """Return Θ for one ridge, or stacked for several."""
    (a, U), (b, V) = of_A, of_B
    return np.asarray(U @ (U.T @ C @ V / np.add.outer(ridges, np.outer(a, b).clip(0))) @ V.T)


def _explained(A: Floats, B: Floats, C: Floats, theta: Floats) -> Floats:
    return np.asarray(np.sum(theta * (C - A @ theta @ B / 2), axis=(-2, -1)))
