"""The one posterior type: a distribution held as weighted points."""

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from estimators.kernels import gaussian_kernel, kernel_mean
from estimators.validation import Floats, as_paired_samples, as_samples, check_count, is_auto

Function = Callable[[Floats], ArrayLike]
Width = float | Literal["auto"]

CANDIDATES = 500
MEAN_SHIFT_STEPS = 50


def as_width(bandwidth: Width) -> float | None:
    """Check a width where there is nothing to search by. None stands for ``"auto"``."""
    if is_auto(bandwidth):
        return None
    if not isinstance(bandwidth, Real) or not 0 < float(bandwidth) < np.inf:
        raise ValueError(f'bandwidth must be one positive number or "auto", got {bandwidth!r}.')
    return float(bandwidth)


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
        self, points: ArrayLike, weights: ArrayLike | None = None, *, bandwidth: Width = "auto"
    ) -> None:
        # Posteriors share their points with the model that made them.
        self.points = as_samples(points, "points").view()
        self.points.flags.writeable = False
        if weights is None:
            weights = np.ones(len(self.points))
        weights = as_paired_samples(self.points, weights, ("points", "weights"), min_rows=1)[1]
        if weights.shape[1] != 1:
            raise ValueError(f"weights must be one number per point, got shape {weights.shape}.")
        if weights.sum() <= 0:
            raise ValueError(f"weights must have a positive sum, got {weights.sum():g}.")
        self.weights: Floats = weights[:, 0] / weights.sum()
        self.bandwidth = as_width(bandwidth)

    def __repr__(self) -> str:
        return f"KernelMean({len(self.points)} points, mean={self.mean()}, std={self.std()})"

    def __call__(self, X: ArrayLike) -> Floats:
        """Return m(x) for each row of X."""
        return self._evaluate(as_samples(X, "X", n_features=self.points.shape[1]), self._widths)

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
        """Return the most likely point: the peak of m. Unlike the mean, it picks one of several modes."""
        # The automatic width would merge two modes into one peak between them.
        widths = self._widths if self.bandwidth else self._widths / 3
        points, candidates = self.points / widths, self._candidates(CANDIDATES)
        best = point = candidates[self._evaluate(candidates, widths).argmax()] / widths
        height = 0.0
        for _ in range(MEAN_SHIFT_STEPS):
            pull = self.weights * gaussian_kernel(point[None], points, 1.0)[0]
            # With negative weights a mean-shift step can go downhill.
            if pull.sum() <= height:
                break
            best, height = point, pull.sum()
            point = pull @ points / height
        return np.asarray(best * widths)

    def sample(self, n_samples: int) -> Floats:
        """Return (n_samples, d) equally weighted points, chosen by kernel herding.

        Each is the point that brings the sample's kernel mean closest to this one, so averages converge
        faster than over random draws, and the result is the same in every call.

        Reference: Chen, Welling and Smola, UAI 2010.
        """
        check_count(n_samples, "n_samples")
        candidates = self._candidates(max(CANDIDATES, 2 * n_samples))
        target = self._evaluate(candidates, self._widths)
        columns = np.ascontiguousarray((candidates / self._widths).T)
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
        extent = np.ptp(self.points, axis=0)
        spread = np.max([self.std(), positive.std() / 2, 1e-6 * extent], axis=0)
        return np.asarray(np.where(extent > 0, spread * np.sqrt(len(spread)), 1.0))

    def _evaluate(self, X: Floats, widths: Floats) -> Floats:
        return kernel_mean(X / widths, self.points / widths, 1.0, self.weights)

    def _candidates(self, limit: int) -> Floats:
        """Return at most `limit` of the points, spread evenly over the positive weight."""
        total = np.cumsum(np.maximum(self.weights, 0))
        rows = np.unique(np.searchsorted(total, (np.arange(limit) + 0.5) / limit * total[-1]))
        return np.take(self.points, rows, axis=0)

    def _values(self, f: Function) -> Floats:
        values = np.asarray(f(self.points), dtype=float)
        if values.shape[:1] != self.weights.shape:
            raise ValueError(
                f"The function gets all {len(self.points)} points at once and must return one value or row "
                f"for each, got shape {values.shape}."
            )
        return values
