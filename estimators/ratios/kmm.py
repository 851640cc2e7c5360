"""Kernel mean matching."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize
from scipy.linalg import blas
from sklearn.exceptions import ConvergenceWarning

from estimators.kernels import (
    gaussian,
    gaussian_kernel,
    kernel_mean,
    median_distance,
    sample_rows,
    squared_distances,
)
from estimators.ratios.base import RatioEstimator
from estimators.solvers import nonnegative_qp
from estimators.validation import Floats, as_grid, check_count, check_fraction, check_row_limit

MAX_ROWS = 10_000


@dataclass(kw_only=True, repr=False, eq=False)
class KMM(RatioEstimator):
    """Weights that match the denominator's kernel mean to the numerator's.

    With K the denominator's Gram matrix and κ_i = n_q · mean_p[K(x_i, ·)], `weights_` solves::

        minimise wᵀKw / 2 − κᵀw  subject to  0 ≤ w ≤ max_weight,  |mean(w) − 1| ≤ slack

    `ratio` is the inductive form, for new points: the same objective, with w a non-negative mixture of
    kernels. It is smoother than `weights_`. The denominator may have up to 10,000 rows.

    Parameters:
        bandwidth: A number, or "auto" for the median distance. Objectives at different widths cannot be
            compared, so there is no search.
        slack: A number in [0, 1), or "auto" for 1 / √n_q.
        tol: The largest violation of the optimality conditions, in units of the kernel mean. K is nearly
            singular, so tighter values give much spikier weights for a slightly better match.

    References: Huang et al., 2007; Kanamori, Suzuki and Sugiyama, 2009.
    """

    bandwidth: float | Literal["auto"] = "auto"
    max_weight: float = 1000.0
    slack: float | Literal["auto"] = "auto"
    tol: float = 1e-4
    n_centers: int = 100

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        n = len(q)
        check_row_limit(n, MAX_ROWS, "KMM's denominator", "Subsample it, or use ULSIF, which is linear.")
        check_count(self.n_centers, "n_centers")
        slack = n**-0.5 if self.slack == "auto" else self.slack
        check_fraction(slack, "slack")
        if not self.max_weight >= 1:
            raise ValueError(f"max_weight must be at least 1, as weights average 1; got {self.max_weight!r}.")
        widths = as_grid(self.bandwidth, median_distance(p, q), "bandwidth")
        if len(widths) > 1:
            raise ValueError('KMM cannot compare widths: pass one bandwidth, or "auto".')
        self.bandwidth_ = float(widths[0])

        gram, target = gaussian_kernel(q, q, self.bandwidth_), kernel_mean(q, p, self.bandwidth_)
        self.weights_ = self._match(gram, target, slack)

        self.centers_ = sample_rows(p, self.n_centers, rng)
        basis = self._features(q)
        # Adding I to K penalises the weights' variance, which the kernel mean alone hardly constrains.
        self.coef_ = nonnegative_qp(basis.T @ (gram @ basis + basis), n * target @ basis)

    def _match(self, gram: Floats, target: Floats, slack: float) -> Floats:
        """Solve by L-BFGS-B, which takes the bounds, with an augmented Lagrangian for the mean."""
        n = len(gram)

        def excess(weights: Floats, shift: float) -> float:
            error = weights.mean() - 1 + shift
            return float(error - np.clip(error, -slack, slack))

        def objective(weights: Floats, shift: float) -> tuple[float, Floats]:
            mean, over = blas.dsymv(1 / n, gram.T, weights), excess(weights, shift)
            return weights @ (mean / 2 - target) + n * over**2 / 2, mean - target + over

        weights, shift = np.ones(n), 0.0
        bounds, options = optimize.Bounds(0, self.max_weight), {"gtol": self.tol, "ftol": 0}
        for _ in range(100):
            result = optimize.minimize(
                objective, weights, shift, "L-BFGS-B", True, bounds=bounds, options=options
            )
            weights, previous, shift = result.x, shift, excess(result.x, shift)
            if abs(shift - previous) <= self.tol and result.status != 1:
                break
        else:
            warnings.warn("KMM did not converge. Raise tol.", ConvergenceWarning, stacklevel=4)
        feasible = np.clip(weights.mean(), 1 - slack, 1 + slack) / max(weights.mean(), 1e-300)
        return np.asarray(np.minimum(weights * feasible, self.max_weight))

    def _features(self, block: Floats) -> Floats:
        distances = squared_distances(block, self.centers_)
        scales = [gaussian(distances, self.bandwidth_ * factor) for factor in (0.25, 0.5, 1)]
        return np.column_stack([np.ones(len(block)), *scales])

    def _ratio(self, block: Floats) -> Floats:
        return np.minimum(self._features(block) @ self.coef_, self.max_weight)

    def _weights(self, q: Floats) -> Floats:
        return self.weights_
