"""Squared-loss mutual information (SMI), estimated by least squares.

The model has a coefficient for every kernel on x times every kernel on y, each centred::

    p(x, y) / p(x)p(y) = 1 + φ(x)ᵀ Θ ψ(y)
    maximise tr(ΘᵀC) − tr(ΘᵀAΘB) / 2 − ridge ‖Θ‖² / 2      A = cov φ, B = cov ψ, C = cov(φ, ψ)

The mean over all n² pairs of rows factorises into A and B, so those pairs are never built, and their
eigenvectors diagonalise the whole problem.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from estimators.kernels import gaussian_kernel
from estimators.selection import folds
from estimators.validation import Floats, as_samples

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


class _Moments(NamedTuple):
    A: Floats
    B: Floats
    C: Floats

    @classmethod
    def of(cls, at_x: Floats, at_y: Floats) -> Self:
        a, b = _centred(at_x), _centred(at_y)
        return cls(a.T @ a / len(a), b.T @ b / len(a), a.T @ b / len(a))

    def solve(self, ridges: ArrayLike) -> Floats:
        """Return Θ for one ridge, or stacked for several."""
        (a, U), (b, V) = np.linalg.eigh(self.A), np.linalg.eigh(self.B)
        return np.asarray(U @ (U.T @ self.C @ V / np.add.outer(ridges, np.outer(a, b).clip(0))) @ V.T)

    def explained(self, theta: Floats) -> Floats:
        return np.asarray(np.sum(theta * (self.C - self.A @ theta @ self.B / 2), axis=(-2, -1)))


@dataclass
class SMI:
    """The estimate at one width and ridge. Rows arrive shuffled, and the first ones are the centres."""

    n_centers: int = 50
    width: float = 0.65
    ridge: float = 1e-3

    def tune(self, x: Floats, y: Floats, widths: Floats = WIDTHS, ridges: Floats = RIDGES) -> float:
        """Choose the width and ridge by cross-validation, and return the held-out information."""
        scores = np.zeros((len(widths), len(ridges)))
        for row, width in zip(scores, widths, strict=True):
            self.width = width
            a, b = self._kernel(x), self._kernel(y)
            for (train,), (test,) in folds(len(x)):
                theta = _Moments.of(a[train], b[train]).solve(ridges)
                row += test.mean() * _Moments.of(a[test], b[test]).explained(theta)
        best_width, best_ridge = divmod(int(scores.argmax()), len(ridges))
        self.width, self.ridge = widths[best_width], ridges[best_ridge]
        return float(scores.max())

    def value(self, x: Floats, y: Floats) -> float:
        """Return E[(ratio − 1)²] / 2 over p(x)p(y), on the fitted rows: quick, but biased upwards."""
        moments = _Moments.of(self._kernel(x), self._kernel(y))
        return float(moments.explained(moments.solve(self.ridge)))

    def pulls(self, x: Floats, y: Floats) -> tuple[float, Floats, Floats]:
        """Return the penalised estimate, and its derivatives by the log kernel values of x and of y."""
        at_x, at_y = self._kernel(x), self._kernel(y)
        a, b = _centred(at_x), _centred(at_y)
        moments = _Moments.of(at_x, at_y)
        theta = moments.solve(self.ridge)
        pull_x = at_x * ((b - a @ (theta @ moments.B)) @ theta.T) / len(x)
        pull_y = at_y * ((a - b @ (theta.T @ moments.A)) @ theta) / len(x)
        return float(np.vdot(theta, moments.C) / 2), pull_x, pull_y

    def _kernel(self, rows: Floats) -> Floats:
        return gaussian_kernel(rows, rows[: self.n_centers], self.width)


def _centred(features: Floats) -> Floats:
    return np.asarray(features - features.mean(axis=0))
