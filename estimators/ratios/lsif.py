"""Least-squares importance fitting, with its regularisation path."""

from dataclasses import dataclass

import numpy as np

from estimators.kernels import gaussian
from estimators.ratios.base import KernelRatio, pearson_divergence
from estimators.selection import folds, kept_centers, search
from estimators.solvers import nonnegative_path
from estimators.validation import Floats, Grid, as_grid

# Added to the diagonal of H, which wide kernels and repeated centres make singular.
JITTER = 1e-6


@dataclass(kw_only=True, repr=False, eq=False)
class LSIF(KernelRatio):
    """Sparse least-squares estimate of the density ratio p(x) / q(x).

    With ratio(x) = coef_ @ k(x), H = mean_q[k kᵀ] and h = mean_p[k]::

        minimise αᵀHα / 2 − hᵀα + λ Σα  subject to  α ≥ 0

    `ridge` is λ, here a lasso penalty. The solution is piecewise linear in λ, so one pass finds it for
    all. Cross-validation, splitting both samples, chooses `bandwidth_` and `ridge_`.

    Attributes:
        path_ridges_, path_coefs_: The knots in λ, falling to 0, and the coefficients at each.

    Reference: Kanamori, Hido and Sugiyama, JMLR 10, 2009.
    """

    ridge: Grid = "auto"

    def coef_at(self, ridge: float) -> Floats:
        """Return the coefficients for any λ ≥ 0, read off the path."""
        return _interpolate(self.path_ridges_, self.path_coefs_, np.array([ridge])).ravel()

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        to_p, to_q, widths = self._tuning_set(p, q, rng)
        ridges = as_grid(self.ridge, np.logspace(-3, -0.5, 9), "ridge")

        def losses(width: float) -> Floats:
            return _held_out_losses(gaussian(to_p, width), gaussian(to_q, width), ridges)

        self.bandwidth_, self.ridge_ = search(losses, widths, ridges)
        H = self._second_moment(q) + JITTER * np.eye(len(self.centers_))
        self.path_ridges_, self.path_coefs_ = nonnegative_path(H, self._mean_features(p))
        self.coef_ = self.coef_at(self.ridge_)


def _held_out_losses(at_p: Floats, at_q: Floats, ridges: Floats) -> Floats:
    losses = np.zeros(len(ridges))
    for train, test in folds(len(at_p), len(at_q)):
        kept = kept_centers(train[0], at_p.shape[1])
        p, q = at_p[:, kept], at_q[:, kept]
        H = q[train[1]].T @ q[train[1]] / train[1].sum() + JITTER * np.eye(kept.sum())
        coefs = _interpolate(*nonnegative_path(H, p[train[0]].mean(axis=0), ridges.min()), ridges)
        # Scored as if one denominator row came from p. Otherwise a kernel that no denominator row reaches
        # would get an unbounded coefficient, and be rewarded for it.
        losses -= pearson_divergence(coefs @ p[test[0]].T, coefs @ q[test[1]].T, alpha=1 / len(q))
    return losses


def _interpolate(knots: Floats, solutions: Floats, ridges: Floats) -> Floats:
    return np.column_stack([np.interp(-ridges, -knots, column) for column in solutions.T])
