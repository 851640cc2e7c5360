"""Kernel Bayes' rule: a posterior from example pairs, with no likelihood and under any prior."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from estimators.bayes.mean import KernelMean
from estimators.bayes.regression import MIN_EXAMPLES, Regressors, complete, target_features
from estimators.lowrank import MAX_RANK
from estimators.validation import Floats, Grid, as_paired_samples, as_samples

Prior = KernelMean | ArrayLike | None

# Cross-validation sees only the examples' own, broad distribution. Left alone it picks kernels too wide
# to hold a narrow prior, and penalties too small for the few examples that such a prior covers.
STATE_WIDTHS = np.array([0.125, 0.25, 0.5])
PRIOR_PENALTIES = np.array([0.01, 0.1, 1.0])
POSTERIOR_PENALTIES = 10.0 ** np.arange(-2, 2.1, 0.5)


def as_distribution(prior: KernelMean | ArrayLike, n_features: int) -> KernelMean:
    """Accept a prior as a `KernelMean` or as draws from it."""
    if isinstance(prior, KernelMean):
        as_samples(prior.points, "prior", n_features=n_features)
        return prior
    return KernelMean(as_samples(prior, "prior", n_features=n_features))


@dataclass(kw_only=True, repr=False, eq=False)
class KernelBayesRule(BaseEstimator):
    """The posterior of a state x given an observation y, learned from examples (x_i, y_i).

    For a prior Σ γ_j K(·, u_j), the posterior is weights on the example states::

        Λ = diag((G_X + n·prior_ridge·I)⁻¹ G_XU γ)
        w(y) = ΛG_Y ((ΛG_Y)² + δI)⁻¹ Λ k_Y(y)          δ = posterior_ridge · (n Σ Λ_ii²)²

    The factor in δ is 1 for a flat Λ, and grows as a prior rests on fewer examples. Both widths and both
    ridges are chosen by leave-one-out error, and kept in `best_params_`. An observation unlike any example
    leaves the prior unchanged.

    Reference: Fukumizu, Song and Gretton, JMLR 14, 2013.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(0, 2, size=1000)
    >>> rule = KernelBayesRule().fit(x, x + rng.normal(size=1000))
    >>> rule.posterior(0.0, prior=rng.normal(2, 1, size=1000)).mean().round().tolist()
    [1.0]
    """

    state_bandwidth: Grid = "auto"
    observation_bandwidth: Grid = "auto"
    prior_ridge: Grid = "auto"
    posterior_ridge: Grid = "auto"
    max_rank: int | None = MAX_RANK
    standardize: bool = True

    def fit(self, states: ArrayLike, observations: ArrayLike) -> Self:
        """Fit pairs of rows from states (n, d) and observations (n, e)."""
        x, y = as_paired_samples(states, observations, ("states", "observations"), min_rows=MIN_EXAMPLES)
        # Λ reweights whole pairs, so it is tuned to predict the pair.
        self._states = Regressors(
            states,
            target_features(np.hstack([x, y])),
            "states",
            bandwidth=self.state_bandwidth,
            ridge=self.prior_ridge,
            max_rank=self.max_rank,
            standardize=self.standardize,
            widths=STATE_WIDTHS,
            penalties=PRIOR_PENALTIES,
        )
        self._observations = Regressors(
            observations,
            target_features(x),
            "observations",
            bandwidth=self.observation_bandwidth,
            ridge=self.posterior_ridge,
            max_rank=self.max_rank,
            standardize=self.standardize,
            penalties=POSTERIOR_PENALTIES,
            power=2,
        )
        self.states_ = x.copy()
        self.best_params_ = {
            "state_bandwidth": self._states.bandwidth,
            "observation_bandwidth": self._observations.bandwidth,
            "prior_ridge": self._states.ridge,
            "posterior_ridge": self._observations.ridge,
        }
        return self

    def posterior(self, observation: ArrayLike, prior: Prior = None) -> KernelMean:
        """Return the state's distribution after one observation.

        `prior` is a `KernelMean` or an array of draws; by default it is the example states.
        """
        check_is_fitted(self)
        examples = self._observations
        features = examples.feature_map(examples.scaler(examples.one_row(observation, "observation")))[0]
        masses, covariance, system = self._reweight(prior)
        raw = masses * (examples.features @ np.linalg.solve(system, covariance @ features))
        return KernelMean(self.states_, complete(raw, raw.sum(), masses))

    def predict(self, observations: ArrayLike, prior: Prior = None) -> Floats:
        """Return the posterior mean after each row of `observations` on its own, (n, d)."""
        check_is_fitted(self)
        masses, covariance, system = self._reweight(prior)
        operator = np.asarray(np.linalg.solve(system, covariance))
        return self._observations.average(observations, self.states_, masses, operator)

    def _reweight(self, prior: Prior) -> tuple[Floats, Floats, Floats]:
        """Return Λ, C = FᵀΛF and C² + δI. With G_Y = FFᵀ, w(y) is ΛF (C² + δI)⁻¹ C f(y)."""
        n, d = self.states_.shape
        masses = np.full(n, 1 / n)
        if prior is not None:
            masses, supported = self._states.weights(as_distribution(prior, d))
            if not supported:
                warnings.warn(
                    "The prior lies outside the example states, so it is ignored. Add examples there.",
                    stacklevel=3,
                )
        covariance = self._observations.covariance(masses)
        delta = self._observations.ridge * (n * masses @ masses) ** 2
        return masses, covariance, covariance.T @ covariance + delta * np.eye(len(covariance))
