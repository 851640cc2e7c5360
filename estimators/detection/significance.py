"""Which peaks of the change score a steady series, with the same autocorrelation, would not reach."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, signal, special

from estimators.detection.windows import WindowScorer
from estimators.validation import Floats, Indices, Standardizer

NULL_POSITIONS = 600
NULL_ORDER = 8
BREAK_ORDER = 4


def count_changes(
    scorer: WindowScorer,
    rows: Floats,
    points: Indices,
    heights: Floats,
    chance: float,
    rng: np.random.Generator,
) -> int:
    """Return how many of the peaks, highest first, are changes. A steady row may pass by `chance`."""

    def standing(count: int, cuts: Indices) -> int:
        return int(np.sum(heights[:count] > _threshold(scorer, np.split(rows, np.sort(cuts)), chance, rng)))

    # A pure tone is far steadier than any autoregression, so peaks that tower over all the rest count too.
    towering = np.flatnonzero(heights[:-3] > np.maximum(2.5, 3 * heights[1:-2]))
    least, count = int(towering[-1]) + 1 if towering.size else 0, len(points)
    # Changes look like autocorrelation, so that is measured between the peaks still standing.
    while count > least and (kept := standing(count, points[:count])) < count:
        count = max(kept, least)
    # But cutting a steady series at its largest swings hides how far it swings, and lowers the threshold.
    # So the last word goes to a twin that is cut only where the series breaks.
    edges = np.r_[0, np.sort(points[:count]), len(rows)]
    breaks = [
        point
        for start, point, end in zip(edges, edges[1:], edges[2:], strict=False)
        if _breaks(rows[start:end], point - start, scorer.window // 2, chance)
    ]
    if len(breaks) == count:
        return count
    return max(standing(count, np.array(breaks, dtype=np.intp)), least if breaks else 0)


def _breaks(rows: Floats, point: int, slack: int, chance: float) -> bool:
    """Tell whether some channel's level, spread or dynamics changes within `slack` rows of `point`.

    This is the likelihood ratio of an autoregression on each side to one for both (Quandt, 1960). The row
    at the cut is left free, as it holds the jump of a step.
    """
    size = BREAK_ORDER + 2
    length = len(rows) - BREAK_ORDER
    first, last = (
        max(point - BREAK_ORDER - slack, 2 * size),
        min(point - BREAK_ORDER + slack, length - 2 * size),
    )
    if last - first < 2:
        return False
    cuts = np.arange(first + 1, last)
    limit = special.chdtri(size + 1, chance / rows.shape[1])

    def log_variance(moments: Floats, count: Indices | int) -> Floats:
        residual = np.linalg.cholesky(moments + 1e-9 * length * np.eye(size))[..., -1, -1]
        return np.asarray(np.log(residual**2 / (count - size + 1)))

    for x in Standardizer.fit(rows)(rows).T[np.ptp(rows, axis=0) > 0]:
        z = np.column_stack([np.ones(length), sliding_window_view(x, BREAK_ORDER + 1)])
        whole = z.T @ z
        left = z[:first].T @ z[:first] + np.cumsum(z[first:last, :, None] * z[first:last, None], axis=0)
        apart = cuts * log_variance(left[:-1], cuts)
        apart += (length - cuts) * log_variance(whole - left[1:], length - cuts - 1)
        if length * log_variance(whole, length) - apart.min() > limit:
            return True
    return False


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
