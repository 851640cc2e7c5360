"""Least-squares conditional density estimation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from estimators.kernels import (
    gaussian,
    gaussian_kernel,
    median_distance,
    row_blocks,
    sample_rows,
    squared_distances,
)
from estimators.scaling import Standardizer
from estimators.selection import folds, kept_centers
from estimators.solvers import ridge_solutions
from estimators.validation import Floats, Grid, Seed, as_grid, as_paired_samples, check_count

TUNING_ROWS = 2000


@dataclass(kw_only=True, repr=False, eq=False)
class LSCDE(BaseEstimator):
    """Estimates the whole conditional density p(y | x), as the ratio p(x, y) / p(x).

    With kernels at training pairs (u_l, v_l)::

        p(y | x) ∝ Σ coef_l K(x, u_l) K(y, v_l)
        coef_ = max(0, solve(H + ridge * I, mean[φ(x, y)]))      H = mean_x ∫ φφᵀ dy, in closed form

    Held-out log likelihood chooses `bandwidth_` (for x), `y_bandwidth_` and `ridge_`. Widths are in
    standardised units, and y may have several columns.

    Reference: Sugiyama, Takeuchi, Suzuki, Kanamori, Hachiya and Okanohara, 2010.
    """

    bandwidth: Grid = "auto"
    y_bandwidth: Grid = "auto"
    ridge: Grid = "auto"
    n_centers: int = 100
    random_state: Seed = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit X, (n_samples, n_features), and y, (n_samples,) or (n_samples, n_outputs)."""
        check_count(self.n_centers, "n_centers")
        inputs, outputs = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        self.y_shape_ = outputs.shape[1:]
        inputs, outputs = as_paired_samples(inputs, outputs, ("X", "y"))
        self.x_scaler_, self.y_scaler_ = Standardizer.fit(inputs), Standardizer.fit(outputs)
        joint = np.hstack([self.x_scaler_(inputs), self.y_scaler_(outputs)])
        rng = np.random.default_rng(self.random_state)
        x, y = self._split(sample_rows(joint, max(TUNING_ROWS, self.n_centers), rng))
        self.x_centers_, self.y_centers_ = x[: self.n_centers].copy(), y[: self.n_centers].copy()
        self._tune(x, y)

        second, h = np.zeros((len(self.x_centers_),) * 2), np.zeros(len(self.x_centers_))
        for x, y in map(self._split, row_blocks(joint)):
            at_x = gaussian_kernel(x, self.x_centers_, self.bandwidth_)
            second += at_x.T @ at_x / len(joint)
            h += np.sum(at_x * gaussian_kernel(y, self.y_centers_, self.y_bandwidth_), axis=0) / len(joint)
        H = second * _overlaps(self.y_centers_, self.y_bandwidth_)
        self.coef_ = np.maximum(ridge_solutions(H, h, np.array([self.ridge_]))[0], 0)
        return self

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return log p(y | x) for each pair of rows, in y's own units."""
        inputs, outputs = as_paired_samples(self._scaled(X), y, ("X", "y"), min_rows=1)
        dimension = self.y_centers_.shape[1]
        if outputs.shape[1] != dimension:
            raise ValueError(f"y has {outputs.shape[1]} columns, but the model was fitted on {dimension}.")
        parts = [
            special.logsumexp(
                self._log_shares(x) - squared_distances(y, self.y_centers_) / (2 * self.y_bandwidth_**2),
                axis=1,
            )
            for x, y in zip(row_blocks(inputs), row_blocks(self.y_scaler_(outputs)), strict=True)
        ]
        return np.asarray(
            np.concatenate(parts)
            - np.log(np.sqrt(2 * np.pi) * self.y_bandwidth_ * self.y_scaler_.scale).sum()
        )

    def density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return p(y | x) for each pair of rows."""
        return np.exp(self.log_density(X, y))

    def predict(self, X: ArrayLike) -> Floats:
        """Return the conditional mean of y."""
        means = [np.exp(self._log_shares(x)) @ self.y_centers_ for x in row_blocks(self._scaled(X))]
        return self.y_scaler_.invert(np.vstack(means)).reshape(-1, *self.y_shape_)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return the mean log density; higher is better."""
        return float(self.log_density(X, y).mean())

    def _tune(self, x: Floats, y: Floats) -> None:
        x_widths = as_grid(self.bandwidth, median_distance(x) * np.geomspace(0.06, 1.5, 6), "bandwidth")
        y_widths = as_grid(self.y_bandwidth, np.geomspace(0.04, 1, 6), "y_bandwidth")
        ridges = as_grid(self.ridge, np.logspace(-4, 0, 5), "ridge")
        to_x, to_y = squared_distances(x, self.x_centers_), squared_distances(y, self.y_centers_)
        likelihoods = np.zeros((len(x_widths), len(y_widths), len(ridges)))
        for (train,), (test,) in folds(len(x)):
            kept = kept_centers(train, len(self.x_centers_))
            y_kernels = [gaussian(to_y[:, kept], width) for width in y_widths]
            for i, x_width in enumerate(x_widths):
                at_x = gaussian(to_x[:, kept], x_width)
                fitted, held = at_x[train], at_x[test]
                second = fitted.T @ fitted / len(fitted)
                for j, (width, at_y) in enumerate(zip(y_widths, y_kernels, strict=True)):
                    H = second * _overlaps(self.y_centers_[kept], width)
                    coefs = np.maximum(ridge_solutions(H, np.mean(fitted * at_y[train], axis=0), ridges), 0).T
                    density = (held * at_y[test]) @ coefs / (held @ coefs) / width ** y.shape[1]
                    # The floor keeps one stray row from deciding the widths.
                    likelihoods[i, j] += np.log(density + 1e-6).sum(axis=0)
        best = np.unravel_index(likelihoods.argmax(), likelihoods.shape)
        self.bandwidth_, self.y_bandwidth_, self.ridge_ = (
            float(grid[k]) for grid, k in zip((x_widths, y_widths, ridges), best, strict=True)
        )

    def _split(self, joint: Floats) -> tuple[Floats, Floats]:
        return joint[:, : self.n_features_in_], joint[:, self.n_features_in_ :]

    def _scaled(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.x_scaler_(validate_data(self, X, dtype=np.float64, reset=False))

    def _log_shares(self, x: Floats) -> Floats:
        """Return the log weight of each centre's Gaussian in the mixture that p(y | x) is."""
        with np.errstate(divide="ignore"):
            logits = np.log(self.coef_) - squared_distances(x, self.x_centers_) / (2 * self.bandwidth_**2)
        return np.asarray(special.log_softmax(logits, axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def _overlaps(centers: Floats, width: float) -> Floats:
    """Return ∫ K(y, v) K(y, v') dy for every pair of centres."""
    return np.asarray(
        (np.sqrt(np.pi) * width) ** centers.shape[1] * gaussian_kernel(centers, centers, np.sqrt(2) * width)
    )
