"""Least-squares importance fitting, with its regularisation path."""

from dataclasses import dataclass

import numpy as np

from estimators.kernels import gaussian
from estimators.ratios.base import KernelRatio
from estimators.selection import Mask, search, squared_loss_cv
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

        def solve(H: Floats, h: Floats) -> Floats:
            return _interpolate(*nonnegative_path(H + JITTER * np.eye(len(H)), h, ridges.min()), ridges)

        def losses(width: float) -> Floats:
            at_p, at_q = gaussian(to_p, width), gaussian(to_q, width)

            def moments(p_rows: Mask, q_rows: Mask) -> tuple[Floats, Floats]:
                rows = at_q[q_rows]
                return rows.T @ rows / len(rows), at_p[p_rows].mean(axis=0)

            # As if one denominator row came from p. Otherwise a kernel that no denominator row reaches
            # gets an unbounded coefficient, and is rewarded for it.
            guard = at_p.T @ at_p / (len(at_p) * len(at_q))
            return squared_loss_cv(moments, solve, len(at_p), len(at_q), guard=guard)

        self.bandwidth_, self.ridge_ = search(losses, widths, ridges)
        H = self._second_moment(q) + JITTER * np.eye(len(self.centers_))
        self.path_ridges_, self.path_coefs_ = nonnegative_path(H, self._mean_features(p))
        self.coef_ = self.coef_at(self.ridge_)


def _interpolate(knots: Floats, solutions: Floats, ridges: Floats) -> Floats:
    return np.column_stack([np.interp(-ridges, -knots, column) for column in solutions.T])
