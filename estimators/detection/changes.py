"""Change points in a recorded series, from density ratios between adjacent windows."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import signal

from estimators.detection.significance import count_changes
from estimators.detection.windows import Progress, WindowScorer
from estimators.validation import Floats, Grid, Indices, Seed, check_choice, check_count, check_fraction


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
    scorer = WindowScorer(window, lag, method, alpha)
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
            with the same autocorrelation reaches, found by simulating one.
        significance: About how often a steady series of this length may show any change.
        progress: Called with the share of the series scored so far.

    >>> noise = np.random.default_rng(0).normal(size=600)
    >>> change_points(noise + np.repeat([0, 4, 0], 200)).round(-1).tolist()
    [200, 400]
    """
    if not 0 < significance < 1:
        raise ValueError(f"significance must be between 0 and 1, got {significance!r}.")
    if n_changes is not None:
        check_count(n_changes, "n_changes", 0)
    scorer = WindowScorer(window, lag)
    rows = scorer.check(series)
    scorer.tune(rows, "auto", "auto")
    # Scores move slowly, so peaks are found on a coarse grid and then placed exactly.
    step, valid = max(1, window // 10), scorer.positions(len(rows))
    scores = scorer.scores(rows, valid[::step], progress)
    peaks = signal.find_peaks(np.r_[0, scores, 0], distance=window / step + 1)[0] - 1
    peaks = peaks[np.argsort(-scores[peaks])]
    heights, points = scores[peaks], valid[::step][peaks]
    if n_changes is None:
        chance, rng = significance / (1 + len(valid) / step), np.random.default_rng(random_state)
        n_changes = count_changes(scorer, rows, points, heights, chance, rng)
    return np.sort([scorer.locate(rows, point) for point in points[:n_changes]]).astype(np.intp)
