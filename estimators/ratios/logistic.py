"""Density ratios from a probabilistic classifier, by Bayes' rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from estimators.kernels import gaussian_kernel, row_blocks, sample_rows
from estimators.ratios.base import MAX_LOG_RATIO, RatioEstimator, auto_widths
from estimators.selection import folds, search
from estimators.solvers import softmax_path
from estimators.validation import (
    Floats,
    Grid,
    as_grid,
    as_two_samples,
    check_choice,
    check_count,
    column_names,
)

TUNING_ROWS = 5000
# Newton's method holds a square matrix of this side.
MAX_COEFFICIENTS = 5000


@dataclass(kw_only=True, repr=False, eq=False)
class LogisticRatio(RatioEstimator):
    """The ratio (n_q / n_p) · P(p | x) / P(q | x), from logistic regression between the samples.

    Cross-validated log loss chooses `ridge_`, the penalty on the summed loss, and `bandwidth_`.

    Parameters:
        basis: What the log ratio is linear in. "linear" is exact for a Gaussian shift, "squares" adds
            changes of variance, "quadratic" adds changes of correlation, and "kernel" fits any shape.

    References: Qin, 1998; Bickel, Bogojeska, Lengauer and Scheffer, 2008.

    >>> rng = np.random.default_rng(0)
    >>> model = LogisticRatio().fit(rng.normal(1, 1, 5000), rng.normal(0, 1, 5000))
    >>> np.log(model.ratio([0, 1])).round(1).tolist()
    [-0.5, 0.5]
    """

    basis: Literal["linear", "squares", "quadratic", "kernel"] = "linear"
    bandwidth: Grid = "auto"
    ridge: Grid = "auto"
    n_centers: int = 100

    def fit_many(self, samples: Sequence[ArrayLike]) -> Self:
        """Fit two or more samples at once, for `mixture_ratios`. `ratio` is the first over the second."""
        if len(samples) < 2:
            raise ValueError(f"A ratio needs at least 2 samples, got {len(samples)}.")
        checked = [
            as_two_samples(samples[0], x, ("sample 0", f"sample {k}"))[1] for k, x in enumerate(samples)
        ]
        scaled = self._learn_columns(checked, column_names(samples[0]))
        self._fit_classes(scaled, np.random.default_rng(self.random_state))
        return self

    def mixture_ratios(self, X: ArrayLike) -> Floats:
        """Return each sample's density over that of all samples pooled, (n_rows, n_samples).

        The ratio between any two samples is the quotient of their columns.
        """
        logits = np.vstack([self._features(block) @ self.coef_ for block in row_blocks(self._scaled(X))])
        return np.asarray(special.softmax(logits, axis=1) / self.priors_)

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        self._fit_classes([p, q], rng)

    def _fit_classes(self, samples: list[Floats], rng: np.random.Generator) -> None:
        check_choice(self.basis, "basis", ("linear", "squares", "quadratic", "kernel"))
        check_count(self.n_centers, "n_centers")
        sizes = np.array([len(sample) for sample in samples])
        self.priors_ = sizes / sizes.sum()
        tuning = [sample_rows(sample, 2 * TUNING_ROWS // len(samples) + 2, rng) for sample in samples]
        share = -(-self.n_centers // len(samples))
        self.centers_ = np.vstack([rows[:share] for rows in tuning])[: self.n_centers]
        widths = as_grid(self.bandwidth, auto_widths(tuning[0], tuning[1], 6)[:-1], "bandwidth")
        ridges = np.sort(as_grid(self.ridge, np.logspace(-2, 4, 10), "ridge"))[::-1]
        self.bandwidth_ = float(widths[0])
        start = np.zeros((self._features(samples[0][:1]).size, len(samples)))
        if start.size - len(start) > MAX_COEFFICIENTS:
            raise ValueError(
                f"LogisticRatio takes at most {MAX_COEFFICIENTS:,} coefficients, and this needs "
                f"{start.size - len(start):,}. Use fewer columns or samples, or a smaller basis."
            )

        def losses(width: float) -> Floats:
            self.bandwidth_ = width
            # Barely penalised kernels extrapolate wildly, so each weaker ridge has to earn its place.
            toll = 0.5 * np.arange(len(ridges)) if self.basis == "kernel" else 0
            return _held_out_losses([self._features(rows) for rows in tuning], ridges) + toll

        self.bandwidth_, self.ridge_ = search(
            losses, widths if self.basis == "kernel" else widths[:1], ridges
        )
        self.coef_ = start
        # On long samples, the tuning rows give a start from which few passes over all rows are needed.
        for parts in (tuning, samples):
            self.coef_ = self._regress(parts)

    def _regress(self, samples: list[Floats]) -> Floats:
        def blocks() -> Iterator[tuple[Floats, int]]:
            return ((self._features(block), label) for block, label in _labelled_blocks(samples))

        return next(softmax_path(blocks, self.coef_, [self.ridge_]))

    def _features(self, block: Floats) -> Floats:
        if self.basis == "kernel":
            terms = [gaussian_kernel(block, self.centers_, self.bandwidth_)]
        elif self.basis == "quadratic":
            first, second = np.triu_indices(block.shape[1])
            terms = [block, block[:, first] * block[:, second]]
        else:
            terms = [block, block**2] if self.basis == "squares" else [block]
        return np.column_stack([np.ones(len(block)), *terms])

    def _ratio(self, block: Floats) -> Floats:
        log_odds = self._features(block) @ (self.coef_[:, 0] - self.coef_[:, 1])
        return np.asarray(
            np.exp(np.minimum(log_odds + np.log(self.priors_[1] / self.priors_[0]), MAX_LOG_RATIO))
        )


def _labelled_blocks(samples: list[Floats]) -> list[tuple[Floats, int]]:
    return [(block, label) for label, rows in enumerate(samples) for block in row_blocks(rows)]


def _held_out_losses(features: list[Floats], ridges: Floats) -> Floats:
    """Return the log loss for each of the falling ridges; infinity for those well past the best."""
    start, paths, tests = np.zeros((features[0].shape[1], len(features))), [], []
    for train, test in folds(*map(len, features)):
        blocks = _labelled_blocks([rows[kept] for rows, kept in zip(features, train, strict=True)])
        paths.append(softmax_path(blocks.__iter__, start, ridges))
        tests.append([rows[held] for rows, held in zip(features, test, strict=True)])
    losses = np.full(len(ridges), np.inf)
    for index, coefs in enumerate(zip(*paths, strict=True)):
        losses[index] = -sum(
            special.log_softmax(coef.T @ rows.T, axis=0)[label].sum()
            for coef, samples in zip(coefs, tests, strict=True)
            for label, rows in enumerate(samples)
        )
        if losses[index] > losses.min() + 2:
            break
    return losses
