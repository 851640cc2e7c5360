"""Unconstrained least-squares importance fitting, plain and relative."""

from dataclasses import dataclass

import numpy as np

from estimators.kernels import gaussian
from estimators.loocv import loocv_scores
from estimators.ratios.base import KernelRatio
from estimators.selection import search
from estimators.solvers import ridge_solutions
from estimators.validation import Floats, Grid, as_grid, check_fraction


@dataclass(kw_only=True, repr=False, eq=False)
class ULSIF(KernelRatio):
    """Least-squares estimate of the density ratio p(x) / q(x).

    With k(x) the Gaussian kernel values at the centres::

        ratio(x) = coef_ @ k(x)
        coef_ = max(0, solve(mean_q[k kᵀ] + ridge * I, mean_p[k]))

    Closed-form leave-one-out cross-validation chooses `bandwidth_` and `ridge_`.

    Reference: Kanamori, Hido and Sugiyama, JMLR 10, 2009.

    >>> rng = np.random.default_rng(0)
    >>> model = ULSIF().fit(rng.normal(0, 0.5, 500), rng.normal(0, 1, 500))
    >>> model.ratio([0, 2]).round().tolist()
    [2.0, 0.0]
    """

    ridge: Grid = "auto"

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        alpha = getattr(self, "alpha", 0.0)
        check_fraction(alpha, "alpha")
        to_p, to_q, widths = self._tuning_set(p, q, rng)
        ridges = as_grid(self.ridge, np.logspace(-3, 1, 9), "ridge")

        def losses(width: float) -> Floats:
            # Reversed, so that the centres are the last rows to be left out.
            return loocv_scores(gaussian(to_p[::-1], width), gaussian(to_q, width), ridges, alpha=alpha)

        self.bandwidth_, self.ridge_ = search(losses, widths, ridges)
        H = self._second_moment(q)
        if alpha:
            H = alpha * self._second_moment(p) + (1 - alpha) * H
        self.coef_ = np.maximum(ridge_solutions(H, self._mean_features(p), np.array([self.ridge_]))[0], 0)


@dataclass(kw_only=True, repr=False, eq=False)
class RuLSIF(ULSIF):
    """Least-squares estimate of the relative ratio p / (alpha·p + (1 − alpha)·q).

    The true value never exceeds 1 / alpha, so it is steadier than `ULSIF`, which is ``alpha=0``, where q
    is thin. `score` is the relative Pearson divergence.

    Reference: Yamada, Suzuki, Kanamori, Hachiya and Sugiyama, 2011.
    """

    alpha: float = 0.1
