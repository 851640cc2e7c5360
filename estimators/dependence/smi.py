"""Squared-loss mutual information (SMI), estimated by least squares.

The ratio p(x, y, …) / p(x)p(y)… is modelled by products of one kernel per variable. Its moments under the
product of the marginals then factorise, so the n² pairs are never built.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from estimators.kernels import gaussian, gaussian_kernel, row_blocks, squared_distances
from estimators.selection import Mask, search, squared_loss_cv
from estimators.solvers import ridge_solutions
from estimators.validation import Floats, as_samples

# For variables scaled to a total variance of 1.
WIDTHS = np.array([0.25, 0.4, 0.65, 1.0, 1.6, 3.0])
RIDGES = np.logspace(-5, -1, 5)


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
        return 100.0 * np.unique(labels.ravel(), return_inverse=True)[1][:, None]
    samples = as_samples(values, name)
    return np.asarray(
        special.ndtri(stats.rankdata(samples, axis=0) / (len(samples) + 1)) / np.sqrt(samples.shape[1])
    )


@dataclass
class SMI:
    """The estimate at one width and ridge, for variables whose rows are already shuffled."""

    n_centers: int = 100
    width: float = 0.65
    ridge: float = 1e-3

    def tune(self, variables: Sequence[Floats], widths: Floats = WIDTHS, ridges: Floats = RIDGES) -> float:
        """Choose the width and ridge by cross-validation, and return the held-out SMI."""
        distances = [squared_distances(rows, rows[: self.n_centers]) for rows in variables]
        lowest = np.inf

        def losses(width: float) -> Floats:
            nonlocal lowest
            kernels = [gaussian(block, width) for block in distances]

            def moments(rows: Mask) -> tuple[Floats, Floats]:
                chosen = [kernel[rows] for kernel in kernels]
                return _product([k.T @ k / len(k) for k in chosen]), _product(chosen).mean(axis=0)

            result = squared_loss_cv(moments, lambda H, h: ridge_solutions(H, h, ridges), len(kernels[0]))
            lowest = min(lowest, result.min())
            return result

        self.width, self.ridge = search(losses, widths, ridges)
        return float(-(lowest if lowest < np.inf else losses(self.width)[0]) - 0.5)

    def kernel(self, rows: Floats) -> Floats:
        return gaussian_kernel(rows, rows[: self.n_centers], self.width)

    def value(self, variables: Sequence[Floats]) -> float:
        """Return the estimate, E[(ratio − 1)²] / 2 under independence."""
        n = len(variables[0])
        size = min(n, self.n_centers)
        seconds, h = np.zeros((len(variables), size, size)), np.zeros(size)
        for blocks in zip(*map(row_blocks, variables), strict=True):
            kernels = [
                gaussian_kernel(block, rows[:size], self.width)
                for block, rows in zip(blocks, variables, strict=True)
            ]
            seconds += [k.T @ k / n for k in kernels]
            h += _product(kernels).sum(axis=0) / n
        coef = self._solve(seconds.prod(axis=0), h)
        return float((h @ coef + self.ridge * coef @ coef - 1) / 2)

    def pulls(self, variables: Sequence[Floats]) -> tuple[float, list[Floats]]:
        """Return the penalised estimate, and its derivative by the log of each variable's kernel values."""
        kernels = [self.kernel(rows) for rows in variables]
        n = len(kernels[0])
        seconds, joint = [k.T @ k / n for k in kernels], _product(kernels)
        h = joint.mean(axis=0)
        coef = self._solve(_product(seconds), h)
        pulls = [
            (joint * coef - k * (k @ _product([np.outer(coef, coef), *seconds[:i], *seconds[i + 1 :]]))) / n
            for i, k in enumerate(kernels)
        ]
        return float((h @ coef - 1) / 2), pulls

    def _solve(self, H: Floats, h: Floats) -> Floats:
        return np.linalg.solve(H + self.ridge * np.eye(len(H)), h)


def _product(factors: Sequence[Floats]) -> Floats:
    return np.asarray(prod(factors[1:], start=factors[0]))
