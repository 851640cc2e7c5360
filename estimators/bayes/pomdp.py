"""Acting on a state that cannot be seen, with every model learned from examples."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, column_or_1d

from estimators.bayes.conditional import ConditionalMean
from estimators.bayes.mean import KernelMean
from estimators.bayes.planning import FiniteModel
from estimators.bayes.regression import MIN_EXAMPLES
from estimators.bayes.rule import KernelBayesRule, as_distribution
from estimators.kernels import row_blocks, squared_distances
from estimators.scaling import Standardizer
from estimators.validation import Floats, Seed, as_paired_samples, as_two_samples, check_count, check_fraction


class _Cells:
    """Groups of nearby examples, whose weights the planner pools."""

    def __init__(self, points: Floats, limit: int, rng: np.random.Generator) -> None:
        self._scaler = Standardizer.fit(points)
        self.centres = np.unique(points, axis=0)
        if len(self.centres) > limit:
            from sklearn.cluster import KMeans  # Slow to import, and no other method needs it.

            clusters = KMeans(limit, random_state=int(rng.integers(2**31))).fit(self._scaler(points))
            self.centres = self._scaler.invert(clusters.cluster_centers_)

    def pool(self, distribution: KernelMean) -> Floats:
        """Return each cell's probability. Value iteration converges only if none is negative."""
        centres, blocks = self._scaler(self.centres), row_blocks(self._scaler(distribution.points))
        nearest = np.concatenate([squared_distances(rows, centres).argmin(axis=1) for rows in blocks])
        sums = np.maximum(np.bincount(nearest, distribution.weights, len(centres)), 0)
        return np.asarray(sums / sums.sum())


@dataclass(kw_only=True, repr=False, eq=False)
class KernelPOMDP(BaseEstimator):
    """A policy for a partly observed process, from examples in which the state was recorded.

    For each action, conditional kernel means give the reward, the next state and the observation as
    weights on the examples. Value iteration then solves the Bellman equation over belief weights::

        V(b) = max_a [ r_a · b + discount · Σ_o P(o | b, a) V(b after a and o) ]

    To plan, the weights are pooled into `n_state_cells` and `n_observation_cells` groups of nearby
    examples, and backed up at `n_beliefs` reachable beliefs. To act, `update` applies kernel Bayes' rule to
    the observation itself. A belief is a `KernelMean` or an array of draws.

    Reference: Nishiyama, Boularias, Gretton and Fukumizu, UAI 2012.
    """

    discount: float = 0.95
    n_state_cells: int = 50
    n_observation_cells: int = 12
    n_beliefs: int = 200
    random_state: Seed = 0

    def fit(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_states: ArrayLike,
        observations: ArrayLike,
    ) -> Self:
        """Fit one row per step, in any order. Actions are labels; an observation is of the next state."""
        check_fraction(self.discount, "discount")
        for name in ("n_state_cells", "n_observation_cells", "n_beliefs"):
            check_count(getattr(self, name), name)
        x, x_next = as_two_samples(states, next_states, ("states", "next_states"))
        labels, codes = np.unique(column_or_1d(actions), return_inverse=True)
        columns = {"actions": codes, "rewards": rewards, "next_states": x_next, "observations": observations}
        _, r, _, y = (as_paired_samples(x, values, ("states", name))[1] for name, values in columns.items())
        if r.shape[1] != 1:
            raise ValueError(f"rewards must be one number per step, got shape {r.shape}.")
        self.actions_: list[Any] = labels.tolist()
        for action, count in zip(self.actions_, np.bincount(codes), strict=True):
            if count < MIN_EXAMPLES:
                raise ValueError(f"Action {action!r} needs at least {MIN_EXAMPLES} examples, got {count}.")

        rng = np.random.default_rng(self.random_state)
        self._cells = _Cells(np.vstack([x, x_next]), self.n_state_cells, rng)
        observation_cells = _Cells(y, self.n_observation_cells, rng)
        centres = self._cells.centres

        def table(inputs: Floats, outputs: Floats, cells: _Cells) -> Floats:
            conditional = ConditionalMean().fit(inputs, outputs)
            return np.array([cells.pool(conditional.posterior(centre)) for centre in centres])

        taken = [codes == code for code in range(len(labels))]
        self._model = FiniteModel(
            np.array([table(x[rows], x_next[rows], self._cells) for rows in taken]),
            np.array([table(x_next[rows], y[rows], observation_cells) for rows in taken]),
            np.array([ConditionalMean().fit(x[rows], r[rows]).predict(centres)[:, 0] for rows in taken]),
            self.discount,
        )
        self._rules = [KernelBayesRule().fit(x_next[rows], y[rows]) for rows in taken]
        self._plans = self._model.solve(self._model.explore(self._pool(x), self.n_beliefs, rng))
        return self

    def action_values(self, belief: KernelMean | ArrayLike) -> dict[Any, float]:
        """Return the expected discounted return of taking each action now, and acting well after it."""
        weights = self._pool(belief)
        values = self._model.backup(self._plans, weights[None])[:, 0] @ weights
        return dict(zip(self.actions_, values.tolist(), strict=True))

    def act(self, belief: KernelMean | ArrayLike) -> Any:
        """Return the best action."""
        values = self.action_values(belief)
        return max(values, key=values.__getitem__)

    def update(
        self, belief: KernelMean | ArrayLike, action: Hashable, observation: ArrayLike | None
    ) -> KernelMean:
        """Return the belief after an action and the observation that followed, or None if none did."""
        weights = self._pool(belief)
        if action not in self.actions_:
            raise ValueError(f"Unknown action {action!r}. The examples had {self.actions_}.")
        code = self.actions_.index(action)
        prior = KernelMean(self._cells.centres, weights @ self._model.transitions[code])
        return prior if observation is None else self._rules[code].posterior(observation, prior)

    def _pool(self, belief: KernelMean | ArrayLike) -> Floats:
        check_is_fitted(self)
        return self._cells.pool(as_distribution(belief, self._cells.centres.shape[1]))
