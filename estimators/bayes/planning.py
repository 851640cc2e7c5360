"""Point-based value iteration for a finite POMDP (Pineau, Gordon and Thrun, IJCAI 2003)."""

from dataclasses import dataclass

import numpy as np

from estimators.validation import Floats

EXPLORATION_DEPTH = 10
# Iteration stops when what is left to gain is below this share of the rewards' range.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class FiniteModel:
    """A value function is a set of plans, each a row of returns by state: V(b) = max(plans @ b)."""

    transitions: Floats  # (action, state, next state)
    emissions: Floats  # (action, next state, observation)
    rewards: Floats  # (action, state)
    discount: float

    def backup(self, plans: Floats, beliefs: Floats) -> Floats:
        """Apply the Bellman equation: return the best plan for each first action and belief."""
        results = []
        for transition, emission, reward in zip(self.transitions, self.emissions, self.rewards, strict=True):
            # The best plan after each observation needs the next belief only up to its scale.
            following = (beliefs @ transition)[:, None] * emission.T
            chosen = plans[(following.reshape(-1, len(reward)) @ plans.T).argmax(axis=1)]
            future = (chosen.reshape(following.shape) * emission.T).sum(axis=1)
            results.append(reward + self.discount * future @ transition.T)
        return np.array(results)

    def solve(self, beliefs: Floats) -> Floats:
        """Return plans that no backup at `beliefs` improves by more than the tolerance."""
        # Repeating one action for ever is a real plan, so values start below the optimum and only rise.
        system = np.eye(beliefs.shape[1]) - self.discount * self.transitions
        plans = np.linalg.solve(system, self.rewards[..., None])[..., 0].astype(np.float64)
        enough = (TOLERANCE * np.ptp(self.rewards) + 1e-9 * np.abs(plans).max()) * (1 - self.discount)
        while True:
            current = plans[(beliefs @ plans.T).argmax(axis=1)]
            options = np.concatenate([current[None], self.backup(plans, beliefs)])
            values = np.vecdot(options, beliefs)
            plans = np.unique(options[values.argmax(axis=0), np.arange(len(beliefs))], axis=0)
            if (values - values[0]).max() <= enough:
                return plans

    def explore(self, start: Floats, n_beliefs: int, rng: np.random.Generator) -> Floats:
        """Return `start`, certainty of each state, and beliefs that random actions reach from `start`."""
        beliefs = [start, *np.eye(len(start))]
        for step in range(n_beliefs):
            action = rng.integers(len(self.rewards))
            predicted = (beliefs[-1] if step % EXPLORATION_DEPTH else start) @ self.transitions[action]
            joint = self.emissions[action].T * predicted
            belief = rng.choice(joint, p=joint.sum(axis=1))
            beliefs.append(belief / belief.sum())
        return np.unique(beliefs, axis=0)
