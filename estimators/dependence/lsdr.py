"""Sufficient dimension reduction by squared-loss mutual information."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from estimators.dependence.base import LinearProjection, Supervised, check_dimension
from estimators.dependence.smi import SMI
from estimators.projections import (
    Objective,
    ascend,
    best_extension,
    moment_directions,
    orthonormal,
    projection_gradient,
)
from estimators.validation import Floats, check_count


@dataclass(repr=False, eq=False)
class LSDR(LinearProjection, Supervised):
    """Least-squares dimension reduction: the projection of X that keeps the most information about y.

    Gradient ascent on the squared-loss mutual information, from one start built on moments and from
    `n_restarts` random ones. The best held-out information, `smi_`, wins. `discrete_y` and `max_rows` are
    as in `SMIFeatureSelector`.

    Reference: Suzuki and Sugiyama, 2010.
    """

    n_components: int = 1
    _: KW_ONLY
    n_restarts: int = 3

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn `components_`, (n_components, n_features)."""
        rng = np.random.default_rng(self.random_state)
        raw, target = self._sample(X, y, rng)
        rows, white = self._whiten(raw)
        check_dimension(self.n_components, "n_components", rows.shape[1])
        check_count(self.n_restarts, "n_restarts", 0)
        smi = SMI(self.n_centers)

        def objective() -> Objective:
            """Return the information at the present width and ridge, as a function of the projection."""
            fixed = smi.basis(target)

            def information(W: Floats) -> tuple[float, Floats]:
                shrink = W.shape[1] ** -0.5
                value, pull = smi.pull(smi.basis(rows @ W * shrink), fixed)
                gradient = projection_gradient(W * shrink, rows, rows[: self.n_centers], pull, smi.width)
                return value, shrink * gradient

            return information

        def climb(W: Floats) -> tuple[float, Floats]:
            # Wide kernels first, to find the basin; then the tuned ones.
            smi.width, smi.ridge = SMI.width, SMI.ridge
            for _ in range(2):
                W = ascend(objective(), W, steps=25)
                held_out = smi.tune(rows @ W / np.sqrt(W.shape[1]), target)
            return held_out, W

        slices = np.array_split(rows[np.argsort(target[:, 0])], min(6, len(rows)))
        directions = np.column_stack([moment_directions(slices), np.linalg.pinv(white)])
        guess = np.empty((rows.shape[1], 0))
        for _ in range(self.n_components):
            guess = best_extension(objective(), guess, directions)
        starts = [guess, *(orthonormal(rng.normal(size=guess.shape)) for _ in range(self.n_restarts))]
        self.smi_, W = max(map(climb, starts), key=lambda result: result[0])
        self.components_ = (white @ W).T
        return self
