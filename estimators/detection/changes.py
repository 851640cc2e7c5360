"""Change points in a recorded series, from density ratios between adjacent windows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import linalg, signal

from estimators.kernels import gaussian, gaussian_kernel
from estimators.loocv import loocv_scores
from estimators.ratios.base import pearson_divergence
from estimators.ratios.kliep import kliep_cv
from estimators.selection import search
from estimators.solvers import mixture_weights
from estimators.validation import (
    Floats,
    Grid,
    Indices,
    Seed,
    Standardizer,
    as_grid,
    as_samples,
    check_choice,
    check_count,
    check_fraction,
)

Progress = Callable[[float], None]
N_CENTERS = 25
TUNING_POSITIONS = 16
NULL_POSITIONS = 600
NULL_ORDER = 8


def change_scores(
    series: ArrayLike,
    window: int = 50,
    *,
    lag: int = 3,
    step: int = 1,
    method: Literal["rulsif", "kliep"] = "rulsif",
    alpha: float = 0.1,
    bandwidth: Grid = "auto",
    ridge: Grid = "auto",
) -> Floats:
    """Score each row by how much the `window` vectors from it on differ from the `window` before it.

    Each vector stacks `lag` consecutive rows, so a change of dynamics shows too. The score is a divergence,
    summed over both directions: relative Pearson for "rulsif" (Liu et al., 2013), Kullback-Leibler for
    "kliep" (Kawahara and Sugiyama, 2009), which is slower.

    Each pair of windows is standardised on its own, except that a channel that always wanders is scaled
    down. `bandwidth` is in units of the typical distance that results. One width and ridge, cross-validated
    along the series, keep the scores comparable.

    Returns one score per row of `series`, (n_rows,) or (n_rows, n_channels). Rows too near an end, and
    those that `step` skips, get NaN.
    """
    check_choice(method, "method", ("rulsif", "kliep"))
    check_fraction(alpha, "alpha")
    check_count(step, "step")
    scorer = _Scorer(window, lag, method, alpha)
    rows = scorer.check(series)
    scorer.tune(rows, bandwidth, ridge)
    positions, scores = scorer.positions(len(rows))[::step], np.full(len(rows), np.nan)
    scores[positions] = scorer.scores(rows, positions)
    return scores


def change_points(
    series: ArrayLike,
    window: int = 50,
    *,
    lag: int = 3,
    n_changes: int | None = None,
    significance: float = 0.01,
    random_state: Seed = 0,
    progress: Progress | None = None,
) -> Indices:
    """Return the first row of each new regime: the peaks of `change_scores`, at least `window` apart.

    Parameters:
        n_changes: Take this many of the highest peaks. By default, take those above what a steady series
            with the same autocorrelation reaches, found by simulating one, and any high one that is three
            times all the rest.
        significance: About how often a steady series of this length may show any change. A short,
            strongly autocorrelated one shows one more often.
        progress: Called with the share of the series scored so far.

    >>> noise = np.random.default_rng(0).normal(size=600)
    >>> change_points(noise + np.repeat([0, 4, 0], 200)).round(-1).tolist()
    [200, 400]
    """
    if not 0 < significance < 1:
        raise ValueError(f"significance must be between 0 and 1, got {significance!r}.")
    scorer = _Scorer(window, lag)
    rows = scorer.check(series)
    scorer.tune(rows, "auto", "auto")
    # Scores move slowly, so peaks are found on a coarse grid and then placed exactly.
    step, valid = max(1, window // 10), scorer.positions(len(rows))
    scores = scorer.scores(rows, valid[::step], progress)
    peaks = signal.find_peaks(np.r_[0, scores, 0], distance=window / step + 1)[0] - 1
    peaks = peaks[np.argsort(-scores[peaks])]
    heights, points = scores[peaks], valid[::step][peaks]
    if n_changes is not None:
        check_count(n_changes, "n_changes", 0)
        points = points[:n_changes]
    else:
        chance = significance / (1 + len(valid) / step)
        points = points[
            : _count_changes(scorer, rows, points, heights, chance, np.random.default_rng(random_state))
        ]
    return np.sort([scorer.locate(rows, point) for point in points]).astype(np.intp)


@dataclass
class _Scorer:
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
        directions = self._distances(rows, valid[:: -(-len(valid) // TUNING_POSITIONS)])
        p, q = (np.concatenate(side) for side in zip(*directions, strict=True))
        widths = as_grid(
            bandwidth, [0.25, 0.35, 0.5] if self.method == "kliep" else [0.5, 0.7, 1.0], "bandwidth"
        )
        ridges = as_grid(ridge, [0.01, 0.1], "ridge")

        def losses(width: float) -> Floats:
            at_p, at_q = gaussian(p, width), gaussian(q, width)
            if self.method == "kliep":
                return np.full(len(ridges), -sum(map(kliep_cv, at_p, at_q)))
            return np.asarray(loocv_scores(at_p, at_q, ridges, clip=False, alpha=self.alpha).sum(axis=0))

        self.width, self.ridge = search(losses, widths, ridges)

    def scores(self, rows: Floats, positions: Indices, progress: Progress | None = None) -> Floats:
        scores = np.zeros(len(positions))
        batch = max(1, 200_000 // (self.window * max(N_CENTERS, self.lag * rows.shape[1])))
        for start in range(0, len(positions), batch):
            for p, q in self._distances(rows, positions[start : start + batch]):
                scores[start : start + batch] += self._divergence(
                    gaussian(p, self.width), gaussian(q, self.width)
                )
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

    def _distances(self, rows: Floats, positions: Indices) -> list[tuple[Floats, Floats]]:
        """For each direction, return the numerator's and denominator's squared distances to the centres."""
        vectors = self._vectors(rows, positions)
        # One fixed shuffle spreads the centres, and the folds, over a window.
        order = np.random.default_rng(0).permutation(self.window)
        before, after = vectors[:, order], vectors[:, order - self.window]

        def distances(x: Floats, c: Floats) -> Floats:
            return np.asarray(np.vecdot(x, x)[:, :, None] + np.vecdot(c, c)[:, None] - 2 * x @ c.mT)

        return [
            (distances(p, p[:, :N_CENTERS]), distances(q, p[:, :N_CENTERS]))
            for p, q in ((after, before), (before, after))
        ]

    def _divergence(self, p: Floats, q: Floats) -> Floats:
        if self.method == "kliep":
            ratios = p / q.mean(axis=1, keepdims=True)
            fits = [a @ mixture_weights([a].__iter__, np.ones(a.shape[1]), tol=1e-4) for a in ratios]
            return np.asarray(np.log(fits).mean(axis=1))
        H = (self.alpha * p.mT @ p + (1 - self.alpha) * q.mT @ q) / self.window
        coef = np.linalg.solve(H + self.ridge * np.eye(p.shape[2]), p.mean(axis=1)[..., None])
        return pearson_divergence((p @ coef)[..., 0], (q @ coef)[..., 0], self.alpha)


def _count_changes(
    scorer: _Scorer, rows: Floats, points: Indices, heights: Floats, chance: float, rng: np.random.Generator
) -> int:
    """Return how many of the peaks, highest first, are changes."""
    # A pure tone is far steadier than any autoregression, so peaks that tower over all the rest count too.
    towering = np.flatnonzero(heights[:-3] > np.maximum(2.5, 3 * heights[1:-2]))
    least, count = towering[-1] + 1 if towering.size else 0, len(points)
    # Changes look like autocorrelation, so that is measured between the peaks still standing.
    while count > least:
        kept = np.sum(
            heights[:count] > _threshold(scorer, np.split(rows, np.sort(points[:count])), chance, rng)
        )
        if kept == count:
            break
        count = int(kept)
    return int(max(count, least))


def _threshold(scorer: _Scorer, segments: list[Floats], chance: float, rng: np.random.Generator) -> float:
    """Return the score that a steady series like these segments exceeds with probability `chance`."""
    stride = max(1, scorer.window // 4)
    steady = scorer.rescale(_steady_twin(segments, NULL_POSITIONS * stride + 2 * scorer.reach, rng))
    scores = scorer.scores(steady, scorer.positions(len(steady))[::stride])
    # Beyond its top tenth, the tail is taken as exponential, on a scale that respects the score's ceiling.
    ceiling = 1 / scorer.alpha - 1
    tail = -np.log1p(-np.sort(scores)[-len(scores) // 10 :] / ceiling)
    return float(-ceiling * np.expm1(-tail[0] - (tail.mean() - tail[0]) * np.log(0.1 / chance)))


def _steady_twin(segments: list[Floats], length: int, rng: np.random.Generator) -> Floats:
    """Simulate each channel's autoregression, as fitted within the segments, on resampled residuals."""
    parts = [Standardizer.fit(part)(part) for part in segments]
    # Zeros between the segments keep any lagged product from spanning two.
    gap = np.zeros((NULL_ORDER, parts[0].shape[1]))
    joined = np.vstack([piece for part in parts for piece in (part, gap)])
    inside = np.concatenate([np.r_[np.arange(len(part)) > 1, gap[:, 0] > 0] for part in parts])
    chosen = rng.choice(np.flatnonzero(inside), 2 * length)
    channels = []
    for x in joined.T:
        covariances = np.array([x[k:] @ x[: len(x) - k] for k in range(NULL_ORDER + 1)])
        covariances[0] += 1e-9
        # Centring each segment removed the variance of its mean. Put that back, as for an AR(1).
        variance, lagged = covariances[:2]
        covariances += variance * (variance + lagged) / (variance - lagged) * len(parts) / len(x)
        recursion = np.r_[1, -linalg.solve_toeplitz(covariances[:-1], covariances[1:])]
        residuals = signal.lfilter(recursion, 1, x)
        channels.append(signal.lfilter([1], recursion, residuals[chosen])[length:])
    return np.column_stack(channels)
