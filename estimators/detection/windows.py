"""The divergence between the windows on either side of a row, for many rows at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from estimators.kernels import CACHED_VALUES, gaussian_kernel
from estimators.loocv import loocv_scores
from estimators.ratios.base import pearson_divergence
from estimators.ratios.kliep import kliep_cv
from estimators.scaling import Standardizer
from estimators.selection import search
from estimators.solvers import mixture_weights
from estimators.validation import Floats, Grid, Indices, as_grid, as_samples, check_count

Progress = Callable[[float], None]
N_CENTERS = 25
TUNING_POSITIONS = 16


@dataclass
class WindowScorer:
    """Call `check` for the rows to work on, and `tune` before scoring them."""

    window: int
    lag: int
    method: str = "rulsif"
    alpha: float = 0.1

    @property
    def reach(self) -> int:
        """The rows needed on each side of a position. No vector straddles it."""
        return self.window + self.lag - 1

    def check(self, series: ArrayLike) -> Floats:
        check_count(self.window, "window", 5)
        check_count(self.lag, "lag")
        rows = as_samples(series, f"series (for a window of {self.window})", min_rows=2 * self.reach)
        moving = np.ptp(rows, axis=0) > 0
        return self.rescale(rows[:, moving] if moving.any() else rows)

    def rescale(self, rows: Floats) -> Floats:
        """Put each channel in units of its usual movement, so one that always wanders counts for less."""
        rows, size = Standardizer.fit(rows)(rows), self.window // 2
        sums = np.cumsum(rows, axis=0)
        moves = (sums[2 * size :] - 2 * sums[size:-size] + sums[: -2 * size]) / np.sqrt(2 * size)
        # For white noise, the wander is 0.67 of the spread.
        wander = np.median(np.abs(moves), axis=0) + 1e-6
        spread = np.median(
            rows[: len(rows) // size * size].reshape(-1, size, rows.shape[1]).std(axis=1), axis=0
        )
        return np.asarray(rows / (wander * np.clip(wander / (spread + 1e-6), 1, 2)))

    def positions(self, length: int) -> Indices:
        return np.arange(self.reach, length - self.reach + 1)

    def tune(self, rows: Floats, bandwidth: Grid, ridge: Grid) -> None:
        valid = self.positions(len(rows))
        positions = valid[:: -(-len(valid) // TUNING_POSITIONS)]
        widths = as_grid(
            bandwidth, [0.25, 0.35, 0.5] if self.method == "kliep" else [0.5, 0.7, 1.0], "bandwidth"
        )
        ridges = as_grid(ridge, [0.01, 0.1], "ridge")

        def losses(width: float) -> Floats:
            at_p, at_q = np.concatenate(self._kernels(rows, positions, width), axis=1)
            if self.method == "kliep":
                return np.full(len(ridges), -sum(map(kliep_cv, at_p, at_q)))
            return np.asarray(loocv_scores(at_p, at_q, ridges, clip=False, alpha=self.alpha).sum(axis=0))

        self.width, self.ridge = search(losses, widths, ridges)

    def scores(self, rows: Floats, positions: Indices, progress: Progress | None = None) -> Floats:
        scores = np.zeros(len(positions))
        batch = 1 + CACHED_VALUES // (2 * self.window * max(N_CENTERS, self.lag * rows.shape[1] // 4))
        for start in range(0, len(positions), batch):
            for p, q in self._kernels(rows, positions[start : start + batch], self.width):
                scores[start : start + batch] += self._divergence(p, q)
            if progress:
                progress(min(1, (start + batch) / len(positions)))
        return np.maximum(scores, 0)

    def locate(self, rows: Floats, point: int) -> int:
        """Return the split near `point` that a ridge regression on kernels explains best."""
        (vectors,) = self._vectors(rows, np.array([point]))
        features = gaussian_kernel(vectors, vectors[:: max(1, self.window // N_CENTERS)], self.width / 2)
        directions, strengths, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
        sums = np.cumsum(directions * strengths / np.sqrt(strengths**2 + self.ridge * len(vectors)), axis=0)
        left = self.reach + np.arange(-(self.window // 4), self.window // 4 + 1) - self.lag // 2
        best = left[np.argmax(np.sum(sums[left - 1] ** 2, axis=1) / (left * (len(vectors) - left)))]
        return int(point - self.reach + best + self.lag // 2)

    def _vectors(self, rows: Floats, positions: Indices) -> Floats:
        """Return the lagged vectors around each position, scaled to be about 1 apart."""
        spans = rows[positions[:, None] + np.arange(-self.reach, self.reach)]
        spans -= spans.mean(axis=1, keepdims=True)
        spans /= np.maximum(spans.std(axis=1, keepdims=True), 1) * np.sqrt(2 * self.lag * rows.shape[1])
        return sliding_window_view(spans, self.lag, axis=1).reshape(len(spans), -1, self.lag * rows.shape[1])

    def _kernels(self, rows: Floats, positions: Indices, width: float) -> list[list[Floats]]:
        """For each direction, return the numerator's and denominator's kernel values at the centres."""
        order = _shuffle(self.window)
        vectors = self._vectors(rows, positions)[:, np.r_[order, order - self.window]]
        windows = np.split(vectors, 2, axis=1)
        before, after = (
            np.split(gaussian_kernel(vectors, p[:, :N_CENTERS], width), 2, axis=1) for p in windows
        )
        return [after[::-1], before]

    def _divergence(self, p: Floats, q: Floats) -> Floats:
        if self.method == "kliep":
            ratios = p / q.mean(axis=1, keepdims=True)
            fits = [a @ mixture_weights([a].__iter__, np.ones(a.shape[1]), tol=1e-4) for a in ratios]
            return np.asarray(np.log(fits).mean(axis=1))
        H = (self.alpha * (p.mT @ p) + (1 - self.alpha) * (q.mT @ q)) / self.window
        coef = np.linalg.solve(H + self.ridge * np.eye(p.shape[2]), p.mean(axis=1)[..., None])
        return pearson_divergence((p @ coef)[..., 0], (q @ coef)[..., 0], self.alpha)


@cache
def _shuffle(window: int) -> Indices:
    """One fixed shuffle spreads the centres, and the folds, over a window."""
    return np.random.default_rng(0).permutation(window)
