"""Inlier-based outlier detection."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from estimators.kernels import gaussian, median_distance, row_blocks, sample_rows, squared_distances
from estimators.ratios.base import TUNING_ROWS, KernelRatio
from estimators.ratios.kliep import KLIEP
from estimators.ratios.ulsif import ULSIF
from estimators.scaling import Standardizer
from estimators.selection import folds, kept_centers, search
from estimators.validation import Floats, Grid, Seed, as_grid, check_choice, check_count, check_fraction


@dataclass(kw_only=True, repr=False, eq=False)
class _RelativeNovelty(KernelRatio):
    """Fits f = log(q / p) where it is positive, and is content with any negative value elsewhere::

        minimise mean_p[exp f] − mean_q[f if f ≥ 0 else exp(f) − 1] + ridge ‖coef_‖² / 2
        f(x) = intercept_ − coef_ @ k(x),  coef_ ≥ 0

    So no capacity goes to ranking normal points, and f is highest far from all of them.
    """

    ridge: Grid = "auto"

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        to_p, to_q, widths = self._tuning_set(p, q, rng)
        ridges = as_grid(self.ridge, [1e-1, 1e-2, 1e-3], "ridge")

        def losses(width: float) -> Floats:
            at_p, at_q = gaussian(to_p, width), gaussian(to_q, width)
            total = np.zeros(len(ridges))
            for train, test in folds(len(at_p), len(at_q)):
                kept = kept_centers(train[0], at_p.shape[1])
                for k, ridge in enumerate(ridges):
                    coef = _solve(at_p[train[0]][:, kept], at_q[train[1]][:, kept], ridge)
                    total[k] += _loss(coef, at_p[test[0]][:, kept], at_q[test[1]][:, kept], 0)[0]
            return total

        self.bandwidth_, self.ridge_ = search(losses, widths, ridges)
        solution = _solve(gaussian(to_p, self.bandwidth_), gaussian(to_q, self.bandwidth_), self.ridge_)
        self.intercept_, self.coef_ = solution[0], solution[1:]

    def _ratio(self, block: Floats) -> Floats:
        return np.asarray(np.exp(self._features(block) @ self.coef_ - self.intercept_))


def _loss(coef: Floats, at_p: Floats, at_q: Floats, ridge: float) -> tuple[float, Floats]:
    """Return the relative novelty objective and its gradient; coef[0] is the intercept."""
    inlier = np.exp(np.minimum(coef[0] - at_p @ coef[1:], 50)) / len(at_p)
    excess = coef[0] - at_q @ coef[1:]
    slope = np.exp(np.minimum(excess, 0)) / len(at_q)
    value = inlier.sum() - slope.sum() - np.maximum(excess, 0).mean() + ridge * coef[1:] @ coef[1:] / 2
    return value, np.r_[inlier.sum() - slope.sum(), slope @ at_q - inlier @ at_p + ridge * coef[1:]]


def _solve(at_p: Floats, at_q: Floats, ridge: float) -> Floats:
    start = np.r_[0.5, np.full(at_p.shape[1], 0.5 / at_p.sum(axis=1).mean())]
    bounds = optimize.Bounds(0, np.inf)
    return np.asarray(
        optimize.minimize(_loss, start, (at_p, at_q, ridge), "L-BFGS-B", True, bounds=bounds, tol=1e-6).x
    )


def _log_scores(model: KernelRatio, X: Floats) -> Floats:
    """Return log(coef_ @ k(x)), which goes on ranking outliers where the kernels underflow."""
    log_coef = np.log(model.coef_ + 1e-300)
    exponents = (
        squared_distances(rows, model.centers_) / (-2 * model.bandwidth_**2) for rows in row_blocks(X)
    )
    return np.concatenate([special.logsumexp(block + log_coef, axis=1) for block in exponents])


METHODS: dict[str, type[KernelRatio]] = {"ulsif": ULSIF, "kliep": KLIEP, "novelty": _RelativeNovelty}


@dataclass(kw_only=True, repr=False, eq=False)
class RatioOutlierDetector(OutlierMixin, BaseEstimator):
    """Scores rows by log p_inliers(x) / p_candidates(x): about 0 if normal, far below if novel.

    Give `fit` the rows to be screened as `candidates` when you have them: the ratio then learns how they
    differ. Without them it compares the inliers with a blurred copy of themselves.

    Parameters:
        method: "ulsif" or "kliep" estimate the whole ratio (Hido et al., 2010). "novelty" fits it only
            where it is below 1 (Smola, Song and Teo, 2009), and its score only ranks rows as that does.
        false_alarm_rate: The share of new inliers that `predict` calls outliers.
        bandwidth, n_centers: As in `ULSIF`.
    """

    method: Literal["ulsif", "kliep", "novelty"] = "ulsif"
    false_alarm_rate: float = 0.01
    bandwidth: Grid = "auto"
    n_centers: int = 200
    random_state: Seed = 0

    def fit(self, X: ArrayLike, y: None = None, *, candidates: ArrayLike | None = None) -> Self:
        """Learn from X, (n_samples, n_features), which holds only normal rows."""
        check_choice(self.method, "method", METHODS)
        check_fraction(self.false_alarm_rate, "false_alarm_rate")
        check_count(self.n_centers, "n_centers")
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        # Scaled by the inliers alone, as outliers would inflate the scale that should expose them.
        # In a constant column, any move beyond rounding is abnormal.
        scaler = Standardizer.fit(rows)
        rounding = 1e-12 * np.maximum(1, np.abs(scaler.offset))
        self.scaler_ = Standardizer(scaler.offset, np.where(np.ptp(rows, axis=0) > 0, scaler.scale, rounding))
        inliers, rng = self.scaler_(rows), np.random.default_rng(self.random_state)
        if candidates is None:
            others = sample_rows(inliers, TUNING_ROWS, rng)
            others = np.vstack([others, others + rng.normal(size=others.shape)])
        else:
            others = self.scaler_(
                validate_data(self, candidates, dtype=np.float64, ensure_min_samples=2, reset=False)
            )
        # Only narrow kernels: a wide one fits a ratio of about 1 well, and cannot see a gap between clusters.
        spacing = median_distance(inliers) * min(len(rows), self.n_centers) ** (-1 / (rows.shape[1] + 4))
        widths = as_grid(self.bandwidth, spacing * np.array([0.12, 0.18, 0.26]), "bandwidth")
        self.ratio_ = METHODS[self.method](bandwidth=widths, n_centers=self.n_centers)
        self.ratio_._fit(inliers, others, rng)
        self.offset_ = float(np.quantile(self._typical_scores(inliers, others, rng), self.false_alarm_rate))
        return self

    def _typical_scores(self, inliers: Floats, others: Floats, rng: np.random.Generator) -> Floats:
        """Return scores like those of new inliers. A centre looks too normal, which matters if many are."""
        if len(inliers) >= 20 * self.n_centers:
            return _log_scores(self.ratio_, inliers)
        model, held_out = self.ratio_._tuned_clone(), []
        inliers, others = rng.permutation(inliers), sample_rows(others, TUNING_ROWS, rng)
        for (train,), (test,) in folds(len(inliers)):
            model._fit(inliers[train], others, rng)
            held_out.append(_log_scores(model, inliers[test]))
        return np.concatenate(held_out)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return each row's score; the lower, the more abnormal."""
        check_is_fitted(self)
        return _log_scores(self.ratio_, self.scaler_(validate_data(self, X, dtype=np.float64, reset=False)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the score less the threshold: negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """Return −1 for outliers and 1 for inliers."""
        return np.where(self.decision_function(X) < 0, -1, 1)
