"""Conditional distributions learned from pairs, and likelihood-free inference with them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from estimators.bayes.mean import KernelMean
from estimators.bayes.regression import MIN_EXAMPLES, Regressors, target_features
from estimators.lowrank import MAX_RANK
from estimators.validation import Floats, Grid, as_paired_samples


@dataclass(kw_only=True, repr=False, eq=False)
class ConditionalMean(BaseEstimator):
    """The distribution of y given x, as weights on the examples' outputs::

        w(x) = (G_X + n·ridge·I)⁻¹ k_X(x)

    `bandwidth` and `ridge` are chosen by leave-one-out error on the kernel mean of y. Far from every
    example, the answer is the distribution of y in the examples.

    Reference: Song, Huang, Smola and Fukumizu, ICML 2009.

    >>> x = np.linspace(0, 3, 100)
    >>> ConditionalMean().fit(x, x**2).posterior(2.0).mean().round(1).tolist()
    [4.0]
    """

    bandwidth: Grid = "auto"
    ridge: Grid = "auto"
    max_rank: int | None = MAX_RANK
    standardize: bool = True

    def fit(self, X: ArrayLike, Y: ArrayLike) -> Self:
        """Fit pairs of rows from X (n, d) and Y (n, e)."""
        outputs = as_paired_samples(X, Y, ("X", "Y"), min_rows=MIN_EXAMPLES)[1]
        self._inputs = Regressors(X, target_features(outputs), "X", **self.get_params())
        self.outputs_ = outputs.copy()
        self.bandwidth_, self.ridge_ = self._inputs.bandwidth, self._inputs.ridge
        return self

    def posterior(self, x: ArrayLike) -> KernelMean:
        """Return the distribution of y at one x."""
        check_is_fitted(self)
        return self.marginal(KernelMean(self._inputs.one_row(x)))

    def marginal(self, inputs: KernelMean) -> KernelMean:
        """Return the distribution of y when x has the given distribution: the kernel sum rule."""
        check_is_fitted(self)
        return KernelMean(self.outputs_, self._inputs.weights(inputs)[0])

    def predict(self, X: ArrayLike) -> Floats:
        """Return the mean of y for each row of X, (len(X), e)."""
        check_is_fitted(self)
        n = len(self.outputs_)
        return self._inputs.average(X, self.outputs_, np.full(n, 1 / n), n * self._inputs.inverse)


def kernel_abc(
    parameters: ArrayLike,
    summaries: ArrayLike,
    observed: ArrayLike,
    *,
    bandwidth: Grid = "auto",
    ridge: Grid = "auto",
    max_rank: int | None = MAX_RANK,
) -> KernelMean:
    """Return the posterior of a simulator's parameters, with no likelihood.

    Draw `parameters` (n, d) from the prior, and simulate a row of `summaries` (n, e) from each. The
    weights are (G_S + n·ridge·I)⁻¹ k_S(observed), so no simulation is thrown away. For many observations,
    fit ``ConditionalMean().fit(summaries, parameters)`` once instead.

    Reference: Nakagome, Fukumizu and Mano, Statistical Applications in Genetics and Molecular Biology, 2013.
    """
    draws = as_paired_samples(parameters, summaries, ("parameters", "summaries"), min_rows=MIN_EXAMPLES)[0]
    inputs = Regressors(
        summaries, target_features(draws), "summaries", bandwidth=bandwidth, ridge=ridge, max_rank=max_rank
    )
    weights, supported = inputs.weights(KernelMean(inputs.one_row(observed, "observed")))
    if not supported:
        raise ValueError(
            "observed is far from every simulation, so they say nothing about it. Widen the prior, and check "
            "that the summaries depend on the parameters and are computed the same way for both."
        )
    return KernelMean(draws, weights)
