"""Density ratios in the subspace where two high-dimensional samples differ."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.base import clone

from estimators.kernels import gaussian_kernel, sample_rows
from estimators.loocv import loocv_scores
from estimators.projections import ascend, best_extension, moment_directions, projection_gradient
from estimators.ratios.base import RatioEstimator, pearson_divergence
from estimators.ratios.ulsif import ULSIF
from estimators.scaling import whitening
from estimators.selection import search
from estimators.validation import Floats, check_count

SEARCH_ROWS = 2000
SEARCH_CENTERS = 50
WIDTHS = np.array([0.4, 0.7, 1.2, 2.0])
RIDGES = np.array([1e-3, 1e-2, 1e-1])


@dataclass(kw_only=True, repr=False, eq=False)
class SubspaceRatio(RatioEstimator):
    """Finds the directions in which p and q differ, and estimates the ratio along those alone.

    Directions are added one at a time, and turned by gradient ascent to maximise the Pearson divergence
    between p and (p + q) / 2, which unlike that to q is bounded. The search uses 2,000 rows per sample.

    Parameters:
        n_components: The dimension, or "auto" to add directions while held-out divergence grows.
        estimator: The ratio estimator used in the subspace; `ULSIF` by default.

    Reference: Sugiyama, Hara, von Bünau, Suzuki, Kanamori and Kawanabe, 2010.
    """

    n_components: int | Literal["auto"] = "auto"
    estimator: RatioEstimator | None = None

    @property
    def components_(self) -> Floats:
        """Unit vectors, (n_components_, n_features). The ratio depends only on ``X @ components_.T``."""
        components = self.projection_.T / self.scaler_.scale
        return np.asarray(components / np.linalg.norm(components, axis=1, keepdims=True))

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        few_p, few_q = sample_rows(p, SEARCH_ROWS, rng), sample_rows(q, SEARCH_ROWS, rng)
        pooled = np.vstack([few_p, few_q])
        pooled -= pooled.mean(axis=0)
        white = whitening(pooled) if np.ptp(pooled, axis=0).any() else np.eye(p.shape[1])
        few_p, few_q = few_p @ white, few_q @ white
        axes = np.asarray(np.linalg.pinv(white), dtype=float)
        dimension = _dimension(few_p, few_q, axes) if self.n_components == "auto" else self.n_components
        check_count(dimension, "n_components")
        if dimension > p.shape[1]:
            raise ValueError(f"n_components is {dimension}, but there are only {p.shape[1]} columns.")
        W = np.empty((white.shape[1], 0))
        for _ in range(min(dimension, len(W))):
            W = _grow(few_p, few_q, W, axes)
        self.n_components_, self.projection_ = W.shape[1], white @ W
        self.estimator_ = ULSIF() if self.estimator is None else clone(self.estimator)
        self.estimator_._fit(p @ self.projection_, q @ self.projection_, rng)

    def _ratio(self, block: Floats) -> Floats:
        return np.asarray(self.estimator_._ratio(block @ self.projection_))


class _Divergence:
    """The relative Pearson divergence between two samples, as a function of a projection."""

    def __init__(self, p: Floats, q: Floats) -> None:
        self.p, self.q, self.width, self.ridge = p, q, 0.7, 0.01
        self.centers = np.vstack([p[: SEARCH_CENTERS // 2], q[: SEARCH_CENTERS // 2]])

    def features(self, W: Floats, *samples: Floats) -> list[Floats]:
        return [gaussian_kernel(rows @ W, self.centers @ W, self.width) for rows in samples]

    def solve(self, at_p: Floats, at_q: Floats) -> Floats:
        """Fit the relative ratio as 1 + coef @ k(x), so that the ridge shrinks towards no difference."""
        H = (at_p.T @ at_p / len(at_p) + at_q.T @ at_q / len(at_q)) / 2
        return np.linalg.solve(H + self.ridge * np.eye(len(H)), (at_p.mean(axis=0) - at_q.mean(axis=0)) / 2)

    def tune(self, W: Floats) -> None:
        def losses(width: float) -> Floats:
            self.width = width
            at_p, at_q = self.features(W, self.p[::-1], self.q[::-1])
            return loocv_scores(at_p, at_q, RIDGES, clip=False, alpha=0.5)

        self.width, self.ridge = search(losses, WIDTHS, RIDGES)

    def held_out(self, W: Floats, p: Floats, q: Floats) -> float:
        coef = self.solve(*self.features(W, self.p, self.q))
        at_p, at_q = self.features(W, p, q)
        return float(pearson_divergence(1 + at_p @ coef, 1 + at_q @ coef, alpha=0.5))

    def __call__(self, W: Floats) -> tuple[float, Floats]:
        at_p, at_q = self.features(W, self.p, self.q)
        coef = self.solve(at_p, at_q)
        gradient = np.zeros_like(W)
        for rows, features, sign in ((self.p, at_p, 1), (self.q, at_q, -1)):
            pull = np.outer((sign - features @ coef) / (2 * len(rows)), coef) * features
            gradient += projection_gradient(W, rows, self.centers, pull, self.width)
        return float((at_p.mean(axis=0) - at_q.mean(axis=0)) @ coef / 4), gradient


def _grow(p: Floats, q: Floats, W: Floats, axes: Floats) -> Floats:
    """Add the most promising direction to W, then turn them all."""
    divergence = _Divergence(p, q)
    W = best_extension(divergence, W, np.column_stack([moment_directions([p, q])[:, : W.shape[1] + 4], axes]))
    divergence.tune(W)
    return ascend(divergence, W)


def _dimension(p: Floats, q: Floats, axes: Floats) -> int:
    """Return how many directions, found on two thirds of the rows, add divergence on the rest."""
    if min(len(p), len(q)) < 6:
        return 1
    (held_p, p), (held_q, q) = np.split(p, [len(p) // 3]), np.split(q, [len(q) // 3])
    W, best = np.empty((p.shape[1], 0)), -np.inf
    while W.shape[1] < p.shape[1]:
        grown = _grow(p, q, W, axes)
        divergence = _Divergence(p, q)
        divergence.tune(grown)
        value = divergence.held_out(grown, held_p, held_q)
        if value < best + 1 / min(len(p), len(q)):
            break
        W, best = grown, value
    return W.shape[1]
