"""Independent component analysis by squared-loss mutual information."""

from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from estimators.dependence.base import LinearProjection, check_dimension
from estimators.dependence.smi import SMI
from estimators.kernels import sample_rows
from estimators.projections import ascend, projection_gradient
from estimators.validation import Floats, Seed, check_count

# A quarter turn only swaps two components, so these are all the distinct rotations of a pair.
ROTATIONS = [
    np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    for angle in np.linspace(0, np.pi / 2, 12, endpoint=False)
]
MAX_SWEEPS = 6


@dataclass(repr=False, eq=False)
class LICA(LinearProjection, BaseEstimator):
    """Least-squares ICA: rotates whitened data until its components share the least information.

    It assumes no shape for the sources, beyond that at most one is Gaussian. For such mixtures, components
    that are independent in pairs are independent, so it minimises the sum over pairs: coarse rotations
    escape local minima, and gradient descent refines them. Time grows with the number of pairs.

    Parameters:
        n_components: How many leading principal components to unmix; all by default.
        max_rows: The search uses a random sample of this many rows.

    Attributes:
        components_, mixing_: The unmixing matrix, (n_components, n_features), and its pseudo-inverse.

    Reference: Suzuki and Sugiyama, 2009.
    """

    n_components: int | None = None
    _: KW_ONLY
    n_centers: int = 30
    max_rows: int = 2000
    random_state: Seed = 0

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn to unmix X, (n_samples, n_features)."""
        check_count(self.n_centers, "n_centers")
        check_count(self.max_rows, "max_rows", 2)
        rows, white = self._whiten(validate_data(self, X, dtype=np.float64, ensure_min_samples=2))
        size = rows.shape[1] if self.n_components is None else self.n_components
        check_dimension(size, "n_components", rows.shape[1])
        rows = sample_rows(rows[:, -size:], self.max_rows, np.random.default_rng(self.random_state))
        smi, centers = SMI(self.n_centers), rows[: self.n_centers]

        def independence(W: Floats) -> tuple[float, Floats]:
            total, gradient = 0.0, np.zeros_like(W)
            bases = [smi.basis(rows @ W[:, [k]]) for k in range(size)]
            for k in range(size):
                value, pull = smi.pull(bases[k], *bases[:k], *bases[k + 1 :])
                total -= value / 2
                gradient[:, [k]] = -projection_gradient(W[:, [k]], rows, centers, pull, smi.width)
            return total, gradient

        W = _sweep_pairs(rows, smi)
        if size > 1:
            # Tuned on a remixed pair: on independent components, any model that sees nothing would win.
            remixed = rows @ W[:, :2] @ ROTATIONS[len(ROTATIONS) // 4]
            smi.tune(remixed[:, :1], remixed[:, 1:], np.array([0.4, 0.65, 1.0]), np.logspace(-4, -2, 3))
        self.components_ = (white[:, -size:] @ ascend(independence, W)).T
        self.mixing_ = np.linalg.pinv(self.components_)
        return self


def _sweep_pairs(rows: Floats, smi: SMI) -> Floats:
    """Turn each pair of components to its most independent angle, until none moves by more than a notch."""
    W = np.eye(rows.shape[1])
    for _ in range(MAX_SWEEPS):
        settled = True
        for pair in map(list, combinations(range(len(W)), 2)):
            plane = rows @ W[:, pair]
            turned = (np.hsplit(plane @ rotation, 2) for rotation in ROTATIONS)
            best = int(np.argmin([smi.value(smi.basis(x), smi.basis(y)) for x, y in turned]))
            W[:, pair] = W[:, pair] @ ROTATIONS[best]
            settled &= best in (0, 1, len(ROTATIONS) - 1)
        if settled:
            break
    return W
