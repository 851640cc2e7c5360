"""The least-squares probabilistic classifier."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from estimators.kernels import gaussian_kernel, median_distance, row_blocks
from estimators.scaling import Standardizer
from estimators.selection import folds, search
from estimators.solvers import ridge_solutions
from estimators.validation import Floats, Grid, Indices, Seed, as_grid, check_count

TUNING_ROWS = 3000


@dataclass(kw_only=True, repr=False, eq=False)
class LSPC(ClassifierMixin, BaseEstimator):
    """Estimates class probabilities as the ratio p(x, y) / p(x), with one linear solve per class.

    With k_c(x) the kernel values at up to `n_centers` rows of class c::

        P(c | x) ∝ max(0, coef_c @ k_c(x))
        coef_c = solve(mean[k_c k_cᵀ] + ridge * I, mean[k_c · (y == c)])

    The held-out Brier score chooses `bandwidth_`, in standardised units, and `ridge_`.

    Reference: Sugiyama, 2009.
    """

    bandwidth: Grid = "auto"
    ridge: Grid = "auto"
    n_centers: int = 100
    random_state: Seed = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit X, (n_samples, n_features), and one class label per row."""
        check_count(self.n_centers, "n_centers")
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.scaler_ = Standardizer.fit(rows)
        order = np.random.default_rng(self.random_state).permutation(len(rows))
        rows, codes = self.scaler_(rows[order]), codes[order]
        self.priors_ = np.bincount(codes) / len(codes)
        self.centers_ = [rows[codes == code][: self.n_centers].copy() for code in range(len(self.classes_))]
        self.bandwidth_, self.ridge_ = self._tune(rows[:TUNING_ROWS], codes[:TUNING_ROWS])
        self.coefs_ = []
        for code, centers in enumerate(self.centers_):
            H, h = np.zeros((len(centers), len(centers))), np.zeros(len(centers))
            for block, members in zip(row_blocks(rows), row_blocks((codes == code) * 1.0), strict=True):
                features = gaussian_kernel(block, centers, self.bandwidth_)
                H += features.T @ features / len(rows)
                h += members @ features / len(rows)
            self.coefs_.append(ridge_solutions(H, h, np.array([self.ridge_]))[0])
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probabilities, (n_samples, n_classes). Far from all data they are the priors."""
        check_is_fitted(self)
        rows = self.scaler_(validate_data(self, X, dtype=np.float64, reset=False))
        outputs = [
            np.concatenate(
                [gaussian_kernel(block, centers, self.bandwidth_) @ coef for block in row_blocks(rows)]
            )
            for centers, coef in zip(self.centers_, self.coefs_, strict=True)
        ]
        return self._normalize(np.column_stack(outputs))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _normalize(self, outputs: Floats) -> Floats:
        positive = np.maximum(outputs, 0) + 1e-3 * self.priors_
        return np.asarray(positive / positive.sum(axis=-1, keepdims=True))

    def _tune(self, rows: Floats, codes: Indices) -> tuple[float, float]:
        widths = as_grid(self.bandwidth, median_distance(rows) * np.geomspace(0.15, 1.5, 6), "bandwidth")
        ridges = as_grid(self.ridge, np.logspace(-6, -1, 6), "ridge")
        members = codes[:, None] == np.arange(len(self.classes_))

        def losses(width: float) -> Floats:
            outputs = np.zeros((len(ridges), *members.shape))
            for code, member in enumerate(members.T):
                own = np.flatnonzero(member)[: self.n_centers]
                if own.size == 0:
                    continue
                features = gaussian_kernel(rows, rows[own], width)
                second, first = features.T @ features, member @ features
                for (train,), (test,) in folds(len(rows)):
                    held, kept = features[test], train[own]
                    H, h = (second - held.T @ held)[np.ix_(kept, kept)], (first - member[test] @ held)[kept]
                    outputs[:, test, code] = ridge_solutions(H, h, ridges * train.sum()) @ held[:, kept].T
            return np.asarray(np.sum((self._normalize(outputs) - members) ** 2, axis=(1, 2)))

        return search(losses, widths, ridges)
