"""Kernel ridge regression on low-rank features: the step that every estimator here shares, and its tuning."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from estimators.bayes.mean import KernelMean
from estimators.kernels import median_distance, row_blocks, sample_rows
from estimators.lowrank import pivoted_cholesky
from estimators.scaling import Standardizer
from estimators.validation import Floats, Grid, as_grid, as_samples, check_same_columns, column_names

MIN_EXAMPLES = 5
TUNING_ROWS = 2000
# Automatic grids: widths are multiples of the median distance, and penalties are n times the ridge.
WIDTHS = np.geomspace(1 / 16, 4, 7)
PENALTIES = 10.0 ** np.arange(-4, 2.1, 0.5)
TARGET_RANK = 100
MIN_SUPPORT = 0.3
NO_SUPPORT = 0.01


def complete(sums: Floats, support: Floats, fallback: Floats) -> Floats:
    """Turn kernel weights, or sums taken with them, into an average. `support` is the weights' total.

    The total is near 1 among the examples. Far from them it vanishes and can change sign, so dividing by
    it would blow up: below `MIN_SUPPORT` the answer fades into `fallback` instead.
    """
    divisor = np.maximum(support, MIN_SUPPORT)
    return sums / divisor + (1 - support / divisor) * fallback


def target_features(outputs: Floats) -> Floats:
    """Return kernel features of the outputs: predicting them is predicting the whole distribution."""
    scaled = Standardizer.fit(outputs)(outputs)
    # At the median width the loss sees little but the mean, and posteriors come out with a poor spread.
    return pivoted_cholesky(scaled, median_distance(scaled) / 2, TARGET_RANK, tolerance=0.01)[0]


def leave_one_out_losses(features: Floats, targets: Floats, penalties: Floats, power: int = 1) -> Floats:
    """Return the mean squared error on each row, of the fit to all the others, for each penalty.

    The fit keeps s^power / (s^power + penalty^power) of the component with Gram eigenvalue s. Power 1 is
    ridge regression, for which this is exact; power 2 is the squared form in kernel Bayes' rule.
    """
    n = len(features)
    eigenvalues, vectors = np.linalg.eigh(features.T @ features)
    eigenvalues = np.maximum(eigenvalues, 0)
    components = features @ vectors
    others_mean = (targets.sum(axis=0) - targets) / (n - 1)
    augmented = np.column_stack([targets, np.ones(n)])
    projections = components.T @ augmented
    gains = eigenvalues ** (power - 1) / (eigenvalues**power + penalties[:, None] ** power)
    losses = []
    for gain, leverage in zip(gains, gains @ (components**2).T, strict=True):
        residual = augmented - components @ (gain[:, None] * projections)
        held_out = augmented - residual / np.maximum(1 - leverage, 1e-12)[:, None]
        losses.append(
            np.square(complete(held_out[:, :-1], held_out[:, -1:], others_mean) - targets).sum() / n
        )
    return np.array(losses)


class Regressors:
    """The examples' inputs as kernel features, with the width and ridge that best predict `targets`."""

    def __init__(
        self,
        inputs: ArrayLike,
        targets: Floats,
        name: str,
        *,
        bandwidth: Grid,
        ridge: Grid,
        max_rank: int | None,
        standardize: bool = True,
        widths: Floats = WIDTHS,
        penalties: Floats = PENALTIES,
        power: int = 1,
    ) -> None:
        self.name, self.columns = name, column_names(inputs)
        samples = as_samples(inputs, name)
        self.scaler = Standardizer.fit(samples, enabled=standardize)
        scaled, n = self.scaler(samples), len(samples)
        widths = as_grid(bandwidth, widths * median_distance(scaled), f"The bandwidth for {name}")
        ridges = as_grid(ridge, (penalties / n) ** power, f"The ridge for {name}")

        losses = np.zeros((len(widths), len(ridges)))
        if losses.size > 1:
            # The best n·ridge is a ratio of noise to signal, so it carries over from a subsample.
            rows = sample_rows(np.hstack([scaled, targets]), TUNING_ROWS, np.random.default_rng(0))
            x, y = np.hsplit(rows, [scaled.shape[1]])
            for i, width in enumerate(widths):
                features = pivoted_cholesky(x, width, max_rank)[0]
                losses[i] = leave_one_out_losses(features, y, n * ridges ** (1 / power), power)
        best_width, best_ridge = np.unravel_index(losses.argmin(), losses.shape)
        self.bandwidth, self.ridge = float(widths[best_width]), float(ridges[best_ridge])
        self.features, self.feature_map = pivoted_cholesky(scaled, self.bandwidth, max_rank)

    @cached_property
    def gram(self) -> Floats:
        """FᵀF, for the examples' features F."""
        return self.features.T @ self.features

    @cached_property
    def inverse(self) -> Floats:
        """The matrix M with which (G + n·ridge·I)⁻¹ k(point) is F M f(point)."""
        n, rank = self.features.shape
        return np.asarray(np.linalg.inv(self.gram + n * self.ridge * np.eye(rank)))

    def covariance(self, masses: Floats) -> Floats:
        """Return Fᵀ diag(masses) F, where masses may be negative."""
        # Raised until none is, they have square roots, and a symmetric product is half the work.
        lowest = masses.min()
        total = lowest * self.gram
        if masses.max() > lowest:
            for block, roots in zip(
                row_blocks(self.features), row_blocks(np.sqrt(masses - lowest)), strict=True
            ):
                scaled = block * roots[:, None]
                total += scaled.T @ scaled
        return np.asarray(total)

    def rows(self, values: ArrayLike, name: str | None = None) -> Floats:
        """Check new inputs against the examples."""
        name = name or self.name
        check_same_columns(self.columns, column_names(values), ("The training table", name))
        return as_samples(values, name, n_features=len(self.scaler.scale))

    def one_row(self, value: ArrayLike, name: str | None = None) -> Floats:
        """The same for one input, where a vector is a row and not a column."""
        row = self.rows(value if np.ndim(value) > 1 else np.reshape(value, (1, -1)), name)
        if len(row) > 1:
            raise ValueError(f"Pass one row of {name or self.name} at a time, got {len(row)}.")
        return row

    def project(self, values: ArrayLike, matrix: Floats) -> Floats:
        """Return the features of new inputs times `matrix`."""
        return self.feature_map.project(self.scaler(self.rows(values)), matrix)

    def average(self, values: ArrayLike, outputs: Floats, masses: Floats, operator: Floats) -> Floats:
        """Return the mean of `outputs` under weights diag(masses) F operator f(x), without forming them."""
        fallback = masses @ outputs
        weighted = masses[:, None] * np.column_stack([outputs - fallback, np.ones(len(outputs))])
        sums = self.project(values, operator.T @ (self.features.T @ weighted))
        return np.asarray(fallback + complete(sums[:, :-1], sums[:, -1:], np.zeros(1)))

    def weights(self, distribution: KernelMean) -> tuple[Floats, bool]:
        """Return weights on the examples that stand for `distribution`, and whether they reach it."""
        points = self.scaler(self.rows(distribution.points))
        raw = self.features @ (self.inverse @ self.feature_map.embed(points, distribution.weights))
        return complete(raw, raw.sum(), np.array(1 / len(raw))), bool(raw.sum() > NO_SUPPORT)
