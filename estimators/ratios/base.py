"""What every density-ratio estimator shares: checks, scaling, scoring and diagnostics."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from estimators.kernels import (
    gaussian_kernel,
    kernel_mean,
    median_distance,
    row_blocks,
    sample_rows,
    squared_distances,
)
from estimators.scaling import Standardizer
from estimators.validation import (
    Floats,
    Grid,
    Seed,
    as_grid,
    as_samples,
    as_two_samples,
    check_count,
    check_same_columns,
    column_names,
)

# Widths and ridges are chosen on at most this many rows of each sample. The final fit uses all rows.
TUNING_ROWS = 10_000
TUNED = ("bandwidth", "ridge", "n_components")
# Models of the log ratio extrapolate exponentially; this keeps their ratios, and the squares, finite.
MAX_LOG_RATIO = 50.0


class OverlapWarning(UserWarning):
    """The two samples barely overlap, so no weights can make one stand for the other."""


def effective_sample_size(weights: ArrayLike) -> float:
    """Return (Σw)² / Σw², the number of unweighted rows that would give as precise a mean.

    >>> effective_sample_size([2, 2, 0, 0])
    2.0
    """
    values = as_samples(weights, "weights").ravel()
    if not values.any():
        return 0.0
    values = values / values.max()
    return float(values.sum() ** 2 / (values @ values))


def pearson_divergence(at_p: Floats, at_q: Floats, alpha: float = 0.0) -> Floats:
    """Return mean_p[r] − mean[r²] / 2 − 1/2 from a ratio's values on each sample, along the last axis.

    The second mean is over alpha·p + (1 − alpha)·q. The true ratio maximises it, at the divergence.
    """
    return np.asarray(np.mean(at_p - alpha / 2 * at_p**2, -1) - (1 - alpha) / 2 * np.mean(at_q**2, -1) - 0.5)


@dataclass(kw_only=True, repr=False, eq=False)
class RatioEstimator(BaseEstimator, ABC):
    """An estimate of r(x) = p(x) / q(x).

    Parameters:
        standardize: Scale each feature to variance 1 first. Widths are in the scaled units.
        random_state: Fixes the centres and the folds.

    Attributes:
        weights_: The ratio at each denominator row, (n_q,).
        effective_sample_size_: How many unweighted rows those weights are worth.
    """

    standardize: bool = True
    random_state: Seed = 0

    def fit(self, numerator: ArrayLike, denominator: ArrayLike) -> Self:
        """Fit samples from p and from q, each (n_samples, n_features).

        Warns with `OverlapWarning` when the samples barely overlap.
        """
        p, q = as_two_samples(numerator, denominator)
        p, q = self._learn_columns([p, q], column_names(numerator) or column_names(denominator))
        rng = np.random.default_rng(self.random_state)
        self._fit(p, q, rng)
        self.weights_ = self._weights(q)
        self.effective_sample_size_ = effective_sample_size(self.weights_)
        if self.effective_sample_size_ < 0.01 * len(q) or self.weights_.mean() < 0.05 or _apart(p, q, rng):
            warnings.warn(
                "The samples barely overlap, so the ratio is unreliable. The weights are worth "
                f"{self.effective_sample_size_:,.0f} of {len(q):,} rows. Look for a column that separates "
                "the samples, such as a time or an identifier.",
                OverlapWarning,
                stacklevel=2,
            )
        return self

    def ratio(self, X: ArrayLike) -> Floats:
        """Return the estimated ratio at each row of X, (n_samples,)."""
        return self._ratios(self._scaled(X))

    def score(self, numerator: ArrayLike, denominator: ArrayLike) -> float:
        """Return the Pearson divergence E_q[(r − 1)²] / 2 that the fit explains on these samples.

        It is a constant minus the ratio's squared error: on held-out samples, higher is better, and a
        ratio of 1 everywhere scores 0.
        """
        alpha = getattr(self, "alpha", 0.0)
        return float(pearson_divergence(self.ratio(numerator), self.ratio(denominator), alpha))

    @abstractmethod
    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        """Fit checked and scaled samples."""

    @abstractmethod
    def _ratio(self, block: Floats) -> Floats:
        """Return the ratio at a few scaled rows."""

    def _ratios(self, X: Floats) -> Floats:
        return np.concatenate([self._ratio(block) for block in row_blocks(X)])

    def _weights(self, q: Floats) -> Floats:
        return self._ratios(q)

    def _tuned_clone(self) -> Self:
        """Return an unfitted copy that uses this fit's choices, and so searches for nothing."""
        names = [name for name in self.get_params(deep=False) if name in TUNED and hasattr(self, name + "_")]
        copy: Self = clone(self).set_params(**{name: getattr(self, name + "_") for name in names})
        return copy

    def _learn_columns(self, samples: list[Floats], names: list[str] | None) -> list[Floats]:
        self.n_features_in_, self.columns_ = samples[0].shape[1], names
        self.scaler_ = Standardizer.fit(*samples, enabled=self.standardize)
        return [self.scaler_(sample) for sample in samples]

    def _scaled(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        check_same_columns(column_names(X), self.columns_, ("X", "the fitted data"))
        return self.scaler_(as_samples(X, "X", n_features=self.n_features_in_))


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRatio(RatioEstimator):
    """A ratio built from Gaussian kernels at centres drawn from the numerator.

    Parameters:
        bandwidth: The kernel width: a number, a list to search, or "auto", a grid scaled to the data.
        n_centers: The most kernels to use.

    Attributes:
        bandwidth_, centers_, coef_: The chosen width, the (scaled) centres and their coefficients.
    """

    bandwidth: Grid = "auto"
    n_centers: int = 100

    def _tuning_set(self, p: Floats, q: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Draw the centres. Return shuffled rows' squared distances to them, and the widths to try."""
        check_count(self.n_centers, "n_centers")
        p, q = sample_rows(p, max(TUNING_ROWS, self.n_centers), rng), sample_rows(q, TUNING_ROWS, rng)
        self.centers_ = p[: self.n_centers].copy()
        widths = as_grid(self.bandwidth, auto_widths(p, q), "bandwidth")
        return squared_distances(p, self.centers_), squared_distances(q, self.centers_), widths

    def _features(self, block: Floats) -> Floats:
        return gaussian_kernel(block, self.centers_, self.bandwidth_)

    def _mean_features(self, X: Floats) -> Floats:
        return kernel_mean(self.centers_, X, self.bandwidth_)

    def _second_moment(self, X: Floats) -> Floats:
        return np.asarray(sum(k.T @ k for k in map(self._features, row_blocks(X))) / len(X))

    def _ratio(self, block: Floats) -> Floats:
        return np.asarray(self._features(block) @ self.coef_)


def auto_widths(p: Floats, q: Floats, count: int = 9) -> Floats:
    """Return widths from a fraction of the numerator's spread to beyond that of both samples."""
    pooled = median_distance(p[:100], q[:100])
    # Fine detail takes many rows to resolve, and more of them in more dimensions.
    dimension = np.linalg.matrix_rank(p[:100] - p[0])
    finest = 0.7 * min(len(p), len(q)) ** (-1 / (dimension + 3)) * min(median_distance(p[:200]), pooled)
    return np.geomspace(finest, 4 * pooled, count)


def _apart(p: Floats, q: Floats, rng: np.random.Generator) -> bool:
    """Tell whether hardly any row of p has its nearest neighbour in q; half would, were they alike."""
    size = min(len(p), len(q), 200)
    p, q = sample_rows(p, size, rng), sample_rows(q, size, rng)
    own = squared_distances(p, p)
    np.fill_diagonal(own, np.inf)
    crossing = squared_distances(p, q).min(axis=1) <= own.min(axis=1) + 1e-12
    return size >= 20 and bool(crossing.mean() < 0.04)
