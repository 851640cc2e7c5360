"""The one posterior type: a distribution held as weighted points."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from estimators.kernels import gaussian_kernel, row_blocks
from estimators.validation import Floats, as_grid, as_paired_samples, as_samples, check_count

Function = Callable[[Floats], ArrayLike]

HERDING_CANDIDATES = 500
MEAN_SHIFT_STEPS = 50


class KernelMean:
    """A distribution as weighted points: m(x) = Σ weights[i] · K(x, points[i]).

    `points` is (n, d). `weights` default to equal, and are scaled to sum to 1. Some may be negative,
    which is what keeps kernel estimates of expectations sharp; `sample` gives ordinary, equally weighted
    points. `bandwidth` is in the points' own units. By default each column has its own, the standard
    deviation of this distribution times √d, so that a narrow posterior is resolved as well as a wide one.

    >>> coin = KernelMean([0, 1], weights=[1, 3])
    >>> coin.mean().tolist(), coin.sample(4).ravel().tolist()
    ([0.75], [1.0, 0.0, 1.0, 1.0])
    """

    def __init__(
        self, points: ArrayLike, weights: ArrayLike | None = None, *, bandwidth: float | None = None
    ) -> None:
        self.points = as_samples(points, "points")
        if weights is None:
            weights = np.ones(len(self.points))
        weights = as_paired_samples(self.points, weights, ("points", "weights"), min_rows=1)[1]
        if weights.shape[1] != 1:
            raise ValueError(f"weights must be one number per point, got shape {weights.shape}.")
        if weights.sum() <= 0:
            raise ValueError(f"weights must have a positive sum, got {weights.sum():g}.")
        self.weights: Floats = weights[:, 0] / weights.sum()
        self.bandwidth = None if bandwidth is None else as_grid(bandwidth, (), "bandwidth").item()

    def __repr__(self) -> str:
        return f"KernelMean({len(self.points)} points, mean={self.mean()}, std={self.std()})"

    def __call__(self, X: ArrayLike) -> Floats:
        """Return m(x) for each row of X."""
        return self._evaluate(as_samples(X, "X", n_features=self.points.shape[1]) / self._widths)

    def mean(self) -> Floats:
        return self.weights @ self.points

    def std(self) -> Floats:
        """Return each column's standard deviation; 0 where negative weights outweigh the spread."""
        return np.sqrt(np.maximum(self.weights @ (self.points - self.mean()) ** 2, 0))

    def expectation(self, f: Function) -> Floats:
        """Return E[f(x)]. `f` gets all the points at once, (n, d), and returns one row or value for each."""
        return np.tensordot(self.weights, self._values(f), axes=1)[()]

    def probability(self, event: Function) -> float:
        """Return the probability of the points where `event` is true, held within 0 and 1."""
        return float(np.clip(self.expectation(event), 0, 1).item())

    def covariance(self, f: Function = np.asarray, g: Function | None = None) -> Floats:
        """Return the matrix Cov[f(x), g(x)]: the covariance operator, applied to two functions.

        `f` defaults to the points themselves, and `g` to `f`.
        """
        left, right = (self._values(h).reshape(len(self.points), -1) for h in (f, g or f))
        return np.asarray((left - self.weights @ left).T * self.weights @ (right - self.weights @ right))

    def point_estimate(self) -> Floats:
        """Return the point where m is highest. Unlike the mean, it never falls between two modes."""
        points = self.points / self._widths
        candidates = self._candidates(HERDING_CANDIDATES) / self._widths
        best = point = candidates[self._evaluate(candidates).argmax()]
        height = 0.0
        for _ in range(MEAN_SHIFT_STEPS):
            pull = self.weights * gaussian_kernel(point[None], points, 1.0)[0]
            # With negative weights a mean-shift step can go downhill.
            if pull.sum() <= height:
                break
            best, height = point, pull.sum()
            point = pull @ points / height
        return np.asarray(best * self._widths)

    def sample(self, n_samples: int) -> Floats:
        """Return (n_samples, d) equally weighted points, chosen by kernel herding.

        Each is the point that brings the sample's kernel mean closest to this one, so averages converge
        faster than over random draws, and the result is the same in every call.

        Reference: Chen, Welling and Smola, UAI 2010.
        """
        check_count(n_samples, "n_samples")
        candidates = self._candidates(max(HERDING_CANDIDATES, 2 * n_samples))
        scaled = candidates / self._widths
        target = self._evaluate(scaled)
        columns = np.ascontiguousarray(scaled.T)
        shortfall = np.zeros(len(candidates))
        chosen = np.empty(n_samples, dtype=np.intp)
        for i in range(n_samples):
            shortfall += target
            chosen[i] = best = shortfall.argmax()
            shortfall -= np.exp(-0.5 * np.square(columns - columns[:, best, None]).sum(axis=0))
        return np.take(candidates, chosen, axis=0)

    @cached_property
    def _widths(self) -> Floats:
        if self.bandwidth is not None:
            return np.full(self.points.shape[1], self.bandwidth)
        positive = KernelMean(self.points, np.maximum(self.weights, 0))
        spread = np.maximum(self.std(), positive.std() / 2)
        # Rounding gives a constant column a tiny spread, not none.
        varies = spread > 1e-12 * np.abs(self.points).max(axis=0)
        return np.where(varies, spread * np.sqrt(len(spread)), np.ptp(self.points, axis=0) + 1)

    def _evaluate(self, scaled: Floats) -> Floats:
        used = self.weights != 0
        points, weights = self.points[used] / self._widths, self.weights[used]
        return np.concatenate(
            [gaussian_kernel(rows, points, 1.0) @ weights for rows in row_blocks(scaled, 64)]
        )

    def _candidates(self, limit: int) -> Floats:
        """Return at most `limit` of the points, spread evenly over the positive weight."""
        total = np.cumsum(np.maximum(self.weights, 0))
        return self.points[np.unique(np.searchsorted(total, (np.arange(limit) + 0.5) / limit * total[-1]))]

    def _values(self, f: Function) -> Floats:
        values = np.asarray(f(self.points), dtype=float)
        if values.shape[:1] != self.weights.shape:
            raise ValueError(
                f"The function gets all {len(self.points)} points at once and must return one value or row "
                f"for each, got shape {values.shape}."
            )
        return values
