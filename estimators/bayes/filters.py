"""Filters that track a hidden state, with the observation model learned from examples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from estimators.bayes.conditional import ConditionalMean
from estimators.bayes.mean import KernelMean
from estimators.bayes.regression import MIN_EXAMPLES
from estimators.bayes.rule import KernelBayesRule, Prior, as_distribution
from estimators.validation import (
    Floats,
    Seed,
    as_paired_samples,
    as_samples,
    check_count,
    check_same_columns,
    column_names,
)

Transition = Callable[[Floats, Any, np.random.Generator], ArrayLike]

# A belief moves on as this many herded points. Passing its signed weights on instead lets the negative
# ones grow from step to step, without bound.
HERDED_POINTS = 50


class _Filter(BaseEstimator, ABC):
    """Predict with a subclass's transition, then correct with kernel Bayes' rule."""

    rule: KernelBayesRule | None

    def reset(self, prior: Prior = None) -> Self:
        """Start a new sequence. `prior` is the state at its first step; by default, any example state."""
        check_is_fitted(self)
        states = self.rule_.states_
        self.belief_ = as_distribution(states if prior is None else prior, states.shape[1])
        self._started = False
        return self

    def update(self, observation: ArrayLike | None, control: Any = None) -> KernelMean:
        """Move one step on, and return the belief, which is also kept in `belief_`.

        `control` is what acted since the last step, so the first step ignores it. A NaN in `observation`
        is a missing sensor, and the others are still used. With none left, or None, the step only predicts.
        """
        check_is_fitted(self)
        check_same_columns(self._columns, column_names(observation), ("The training table", "observation"))
        width = self._observations.shape[1]
        values = np.full(width, np.nan) if observation is None else np.ravel(observation).astype(float)
        if len(values) != width:
            raise ValueError(f"observation has {len(values)} values, but the model was fitted on {width}.")
        if np.isinf(values).any():
            raise ValueError("observation has an infinite value. Pass NaN for a sensor that is missing.")
        belief = self._predict(control) if self._started else self.belief_
        if (seen := np.flatnonzero(~np.isnan(values))).size:
            belief = self._rule_for(seen.tolist()).posterior(values[seen], belief)
        self.belief_, self._started = belief, True
        return belief

    def filter(self, observations: Any, controls: Any = None, prior: Prior = None) -> list[KernelMean]:
        """Start a new sequence, and return the belief after each row of `observations`."""
        return list(self._run(observations, controls, prior))

    def predict(self, observations: Any, controls: Any = None, prior: Prior = None) -> Floats:
        """The same as `filter`, keeping only each belief's mean: (len(observations), d)."""
        return np.array([belief.mean() for belief in self._run(observations, controls, prior)])

    @abstractmethod
    def _predict(self, control: Any) -> KernelMean:
        """Return the distribution of the next state."""

    def _fit_rule(self, states: ArrayLike, observations: ArrayLike) -> None:
        self.rule_: KernelBayesRule = clone(self.rule or KernelBayesRule()).fit(states, observations)
        self._observations = as_samples(observations, "observations").copy()
        self._columns = column_names(observations)
        self._partial: tuple[list[int], KernelBayesRule] = ([], self.rule_)

    def _rule_for(self, seen: list[int]) -> KernelBayesRule:
        if len(seen) == self._observations.shape[1]:
            return self.rule_
        if seen != self._partial[0]:
            rule = clone(self.rule_).set_params(**self.rule_.best_params_)
            self._partial = seen, rule.fit(self.rule_.states_, self._observations[:, seen])
        return self._partial[1]

    def _run(self, observations: Any, controls: Any, prior: Prior) -> Iterator[KernelMean]:
        self.reset(prior)
        check_same_columns(self._columns, column_names(observations), ("The training table", "observations"))
        if controls is None:
            controls = [None] * len(observations)
        if len(controls) != len(observations):
            raise ValueError(
                f"observations has {len(observations)} rows and controls has {len(controls)}. "
                "Pass one control per step."
            )
        # Iterating over a DataFrame would give its columns.
        steps = [
            np.asarray(table) if hasattr(table, "columns") else table for table in (observations, controls)
        ]
        return map(self.update, *steps)


@dataclass(kw_only=True, repr=False, eq=False)
class KernelBayesFilter(_Filter):
    """A hidden Markov filter whose transition and observation are both learned from examples.

    Each step resamples the belief by herding, carries it through a `ConditionalMean` of the next state
    given the state and the control, and corrects it with a `KernelBayesRule`. Pass either, unfitted, to
    change its settings.

    Reference: Fukumizu, Song and Gretton, NIPS 2011.
    """

    transition: ConditionalMean | None = None
    rule: KernelBayesRule | None = None

    def fit(
        self,
        states: ArrayLike,
        observations: ArrayLike,
        controls: ArrayLike | None = None,
        lengths: Sequence[int] | None = None,
    ) -> Self:
        """Fit rows in time order, where controls[t] acted between states[t − 1] and states[t].

        For several runs, stack them and give each one's number of rows in `lengths`.
        """
        x = as_paired_samples(states, observations, ("states", "observations"), min_rows=MIN_EXAMPLES + 1)[0]
        u = x[:, :0] if controls is None else as_paired_samples(x, controls, ("states", "controls"))[1]
        runs = [len(x)] if lengths is None else lengths
        for length in runs:
            check_count(length, "Each of lengths")
        if sum(runs) != len(x):
            raise ValueError(f"lengths add up to {sum(runs)}, but states has {len(x)} rows.")
        later = np.setdiff1d(np.arange(1, len(x)), np.cumsum(runs))
        if len(later) < MIN_EXAMPLES:
            raise ValueError(
                f"The runs hold {len(later)} transitions, and at least {MIN_EXAMPLES} are needed."
            )
        transition = clone(self.transition or ConditionalMean())
        self.transition_: ConditionalMean = transition.fit(np.hstack([x[later - 1], u[later]]), x[later])
        self._n_controls = u.shape[1]
        self._fit_rule(states, observations)
        return self.reset()

    def _predict(self, control: Any) -> KernelMean:
        values = np.empty(0) if control is None else as_samples(np.ravel(control), "control").ravel()
        if len(values) != self._n_controls:
            raise ValueError(
                f"control has {len(values)} values, but the model was fitted on {self._n_controls}."
            )
        inputs = np.hstack([self.belief_.sample(HERDED_POINTS), np.tile(values, (HERDED_POINTS, 1))])
        return self.transition_.marginal(KernelMean(inputs))


@dataclass(repr=False, eq=False)
class KernelMonteCarloFilter(_Filter):
    """A filter for a known transition, and an observation known only from examples.

    Each step resamples the belief by herding, moves the samples with `transition`, and corrects them with
    a `KernelBayesRule`. ``transition(states, control, rng)`` gets (n_particles, d) states, and returns a
    random next state for each.

    Reference: Kanagawa, Nishiyama, Gretton and Fukumizu, AAAI 2014.
    """

    transition: Transition
    _: KW_ONLY
    rule: KernelBayesRule | None = None
    n_particles: int = 500
    random_state: Seed = 0

    def fit(self, states: ArrayLike, observations: ArrayLike) -> Self:
        """Fit pairs of rows from states (n, d) and observations (n, e), in any order."""
        check_count(self.n_particles, "n_particles")
        self._fit_rule(states, observations)
        return self.reset()

    def reset(self, prior: Prior = None) -> Self:
        self._rng = np.random.default_rng(self.random_state)
        self._particles: KernelMean | None = None
        return super().reset(prior)

    def _predict(self, control: Any) -> KernelMean:
        # With no observation since the last move, the particles are still equally weighted.
        unweighted = self.belief_ is self._particles
        points = (
            self.belief_.points if unweighted else self.belief_.sample(min(HERDED_POINTS, self.n_particles))
        )
        states = np.resize(points, (self.n_particles, points.shape[1]))
        moved = as_samples(self.transition(states, control, self._rng), "The result of transition")
        if moved.shape != states.shape:
            raise ValueError(f"transition got states of shape {states.shape} and returned {moved.shape}.")
        self._particles = KernelMean(moved)
        return self._particles
