"""The default density-ratio estimator: the simplest of the others that fits held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from estimators.kernels import sample_rows
from estimators.ratios.base import RatioEstimator
from estimators.ratios.kliep import KLIEP
from estimators.ratios.logistic import LogisticRatio
from estimators.ratios.subspace import SubspaceRatio
from estimators.ratios.ulsif import ULSIF
from estimators.selection import folds
from estimators.validation import Floats

SELECTION_ROWS = 2000


@dataclass(kw_only=True, repr=False, eq=False)
class DensityRatio(RatioEstimator):
    """Estimates p(x) / q(x) with whichever estimator suits the data. Start here.

    Each candidate is tuned, then cross-validated on at most 2,000 rows per sample, under the loss::

        mean_p[log(1 + 1/r)] + mean_q[log(1 + r)]

    The true ratio minimises it, and it is far less noisy than the squared error. A candidate displaces the
    best before it only by a margin of 1.5 standard errors. The winner is fitted to all rows.

    Parameters:
        candidates: Ratio estimators, simplest first. By default `LogisticRatio` on each basis, `ULSIF`,
            `KLIEP` and `SubspaceRatio`. They all use this estimator's scaling and seed.

    Attributes:
        estimator_: The winner.
        losses_: Each candidate's held-out loss, by name. A ratio of 1 everywhere has log 4 = 1.386.

    >>> rng = np.random.default_rng(0)
    >>> model = DensityRatio().fit(rng.normal(0, 0.5, 500), rng.normal(0, 1, 500))
    >>> model.estimator_
    LogisticRatio(basis='squares')
    """

    candidates: list[RatioEstimator] | None = None

    def fit(self, numerator: ArrayLike, denominator: ArrayLike) -> Self:
        """Fit samples from p and from q, each (n_samples, n_features)."""
        super().fit(numerator, denominator)
        # The winner saw scaled rows. With these it also works on its own, on raw ones.
        for name in ("scaler_", "columns_", "n_features_in_", "weights_", "effective_sample_size_"):
            setattr(self.estimator_, name, getattr(self, name))
        return self

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        candidates = _default_candidates(p.shape[1]) if self.candidates is None else self.candidates
        if not candidates:
            raise ValueError("candidates is empty. Pass at least one ratio estimator, or None.")
        few_p, few_q = sample_rows(p, SELECTION_ROWS, rng), sample_rows(q, SELECTION_ROWS, rng)
        winner = 0
        self.losses_ = {}
        if min(len(p), len(q)) >= 4:
            at_p, at_q = map(
                np.array, zip(*(_row_losses(model, few_p, few_q, rng) for model in candidates), strict=True)
            )
            losses = at_p.mean(axis=1) + at_q.mean(axis=1)
            for k in range(1, len(candidates)):
                error = np.sqrt(sum((rows[k] - rows[winner]).var() / rows.shape[1] for rows in (at_p, at_q)))
                if losses[k] < losses[winner] - 1.5 * error:
                    winner = k
            self.losses_ = dict(zip(map(repr, candidates), losses.tolist(), strict=True))
        self.estimator_ = clone(candidates[winner])
        self.estimator_._fit(p, q, rng)

    def _ratio(self, block: Floats) -> Floats:
        return np.asarray(self.estimator_._ratio(block))


def _default_candidates(n_features: int) -> list[RatioEstimator]:
    return [
        LogisticRatio(),
        *([LogisticRatio(basis="squares")] if n_features <= 100 else []),
        *([LogisticRatio(basis="quadratic")] if 1 < n_features <= 20 else []),
        ULSIF(),
        KLIEP(),
        LogisticRatio(basis="kernel"),
        *([SubspaceRatio()] if 2 < n_features <= 100 else []),
    ]


def _row_losses(
    candidate: RatioEstimator, p: Floats, q: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return each row's loss under a fit that did not see it."""
    tuned = clone(candidate)
    tuned._fit(p, q, rng)
    model = tuned._tuned_clone()
    at_p, at_q = np.empty(len(p)), np.empty(len(q))
    for train, test in folds(len(p), len(q)):
        model._fit(p[train[0]], q[train[1]], rng)
        at_p[test[0]], at_q[test[1]] = model._ratios(p[test[0]]), model._ratios(q[test[1]])
    # One row given a ratio of exactly 0 must not decide the contest.
    return np.log1p(1 / at_p.clip(1e-3)), np.log1p(at_q.clip(max=1e3))
