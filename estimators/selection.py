"""Cross-validation, shared by every estimator that has a width or a ridge to choose.

Rows arrive shuffled, and the kernel centres are the first rows. A fold drops the centres that it holds
out, or narrow kernels would score well by sitting on the very points that test them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.solvers import mixture_weights
from estimators.validation import Floats

FOLDS = 5
Mask = NDArray[np.bool_]


class Fold(NamedTuple):
    """For each sample, which of its rows are fitted and which are held out."""

    train: list[Mask]
    test: list[Mask]


def folds(*lengths: int) -> Iterator[Fold]:
    """Split samples of these lengths together, in fewer folds when one of them is tiny."""
    count = min(FOLDS, *lengths)
    for fold in range(count):
        test = [np.arange(length) % count == fold for length in lengths]
        yield Fold([~rows for rows in test], test)


def search(losses: Callable[[float], Floats], widths: Floats, ridges: Floats) -> tuple[float, float]:
    """Return the best width and ridge; `losses(width)` has one held-out loss per ridge."""
    if widths.size == ridges.size == 1:
        return float(widths[0]), float(ridges[0])
    width, ridge = divmod(int(np.nanargmin([losses(width) for width in widths])), len(ridges))
    return float(widths[width]), float(ridges[ridge])


def squared_loss_cv(
    moments: Callable[..., tuple[Floats, Floats]],
    solve: Callable[[Floats, Floats], Floats],
    *lengths: int,
    guard: Floats | float = 0.0,
) -> Floats:
    """Return the held-out αᵀHα / 2 − hᵀα for each row α of `solve(H, h)`.

    `moments(*masks)` gives H and h on the masked rows of each sample. The first sample has the centres.
    `guard` is added to the held-out H.
    """
    losses = []
    for train, test in folds(*lengths):
        (H, h), (held_H, held_h) = moments(*train), moments(*test)
        kept = train[0][: len(h)] | (len(h) == 1)
        block = np.ix_(kept, kept)
        coefs = solve(H[block], h[kept])
        losses.append(np.vecdot(coefs @ (held_H + guard)[block], coefs) / 2 - coefs @ held_h[kept])
    return np.asarray(np.mean(losses, axis=0))


def likelihood_cv(features: Floats, denominator_mean: Callable[[Mask], Floats], n_denominator: int) -> float:
    """Return KLIEP's held-out mean log ratio; higher is better.

    `features` are the numerator's, and `denominator_mean(mask)` is the mean feature of those denominator
    rows. The ratio is normalised on held-out rows too. Otherwise a narrow kernel that no denominator row
    reaches would earn any likelihood it liked.
    """
    log_ratios, masses = [], []
    weights = np.ones(features.shape[1])
    for train, test in folds(len(features), n_denominator):
        kept = train[0][: len(weights)] | (len(weights) == 1)
        means = denominator_mean(train[1])[kept]
        fitted = [features[train[0]][:, kept] / means]
        weights[kept] = mixture_weights(fitted.__iter__, weights[kept] + 1e-9, tol=1e-3)
        coef = weights[kept] / means
        log_ratios.append(np.log(features[test[0]][:, kept] @ coef))
        masses.append(denominator_mean(test[1])[kept] @ coef)
    return float(np.concatenate(log_ratios).mean() - np.log(max(np.mean(masses), 1)))
