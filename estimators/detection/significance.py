"""Which peaks of the change score a steady series, with the same autocorrelation, would not reach."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, signal, special

from estimators.detection.windows import WindowScorer
from estimators.scaling import Standardizer
from estimators.validation import Floats, Indices

NULL_POSITIONS = 600
NULL_ORDER = 8
# The chi-square law with this many degrees of freedom covers `_breaks` on a random walk, its worst case.
BREAK_FREEDOM = 6


def count_changes(
    scorer: WindowScorer,
    rows: Floats,
    points: Indices,
    heights: Floats,
    chance: float,
    rng: np.random.Generator,
) -> int:
    """Return how many of the peaks, highest first, are changes. A steady row may pass by `chance`."""

    def standing(count: int, cuts: Indices, chance: float) -> int:
        return int(np.sum(heights[:count] > _threshold(scorer, np.split(rows, np.sort(cuts)), chance, rng)))

    # A pure tone is far steadier than any autoregression, so peaks that tower over all the rest count too.
    towering = np.flatnonzero(heights[:-3] > np.maximum(2.5, 3 * heights[1:-2]))
    least, count = int(towering[-1]) + 1 if towering.size else 0, len(points)
    # Changes look like autocorrelation, so that is measured between the peaks still standing.
    while count > least and (kept := standing(count, points[:count], chance)) < count:
        count = max(kept, least)
    # But cutting a steady series at its largest swings hides how far it swings, and lowers the threshold.
    # So unless it surely breaks at one of them, the series is judged uncut.
    # These two ways to pass share the chance, and the threshold gets less, being only an estimate.
    edges, slack = np.r_[0, np.sort(points[:count]), len(rows)], scorer.window // 2
    around = zip(edges, edges[1:], edges[2:], strict=False)
    if count == 0 or any(_breaks(rows[a:b], point - a, slack, chance / 2) for a, point, b in around):
        return count
    return standing(count, points[:0], chance / 4)


def _breaks(rows: Floats, point: int, slack: int, chance: float) -> bool:
    """Tell whether some channel's level, spread or dynamics changes within `slack` rows of `point`.

    This is the likelihood ratio of an autoregression on each side to one for both (Quandt, 1960), with
    their orders chosen by AIC. The row at the cut is left out, as it holds the jump of a step.
    """
    order = min(NULL_ORDER, max(1, min(point, len(rows) - point) // 5))
    length, fewest = len(rows) - order, 2 * (order + 2)
    first, last = max(point - order - slack, fewest), min(point - order + slack, length - fewest)
    if last - first < 2:
        return False
    cuts = np.arange(first + 1, last)[:, None]
    for x in Standardizer.fit(rows)(rows).T[np.ptp(rows, axis=0) > 0]:
        lagged = sliding_window_view(x, order + 1)
        z = np.column_stack([np.ones(length), lagged[:, -2::-1], lagged[:, -1]])
        whole = z.T @ z
        left = z[:first].T @ z[:first] + np.cumsum(z[first:last, :, None] * z[first:last, None], axis=0)
        apart = _aic(left[:-1], cuts) + _aic(whole - left[1:], length - cuts)
        if _aic(whole, length).min() - apart.min() > special.chdtri(BREAK_FREEDOM, chance / rows.shape[1]):
            return True
    return False


def _aic(sums: Floats, count: Indices | int) -> Floats:
    """Return an autoregression's AIC at each order from 0, given the summed products of (1, lags, value)."""
    size = sums.shape[-1]
    # The factor's last row holds what each further lag explains, and then what none does.
    parts = np.linalg.cholesky(sums + 1e-9 * sums[..., :1, :1] * np.eye(size))[..., -1, :0:-1] ** 2
    orders = np.arange(size - 1)
    return np.asarray(count * np.log(parts.cumsum(axis=-1)[..., ::-1] / (count - orders - 1)) + 2 * orders)


def _threshold(
    scorer: WindowScorer, segments: list[Floats], chance: float, rng: np.random.Generator
) -> float:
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
