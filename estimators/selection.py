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


def kept_centers(train: Mask, n_centers: int) -> Mask:
    """Return which centres a fold may use: those among its training rows, or the only one there is."""
    return train[:n_centers] | (n_centers == 1)


def search(losses: Callable[[float], Floats], widths: Floats, ridges: Floats) -> tuple[float, float]:
    """Return the best width and ridge; `losses(width)` has one held-out loss per ridge."""
    if widths.size == ridges.size == 1:
        return float(widths[0]), float(ridges[0])
    width, ridge = divmod(int(np.nanargmin([losses(width) for width in widths])), len(ridges))
    return float(widths[width]), float(ridges[ridge])


def likelihood_cv(features: Floats, denominator_mean: Callable[[Mask], Floats], n_denominator: int) -> float:
    """Return KLIEP's held-out mean log ratio; higher is better.

    `features` are the numerator's, and `denominator_mean(mask)` is the mean feature of those denominator
    rows. The ratio is normalised on held-out rows too. Otherwise a narrow kernel that no denominator row
    reaches would earn any likelihood it liked.
    """
    log_ratios, masses = [], []
    weights = np.ones(features.shape[1])
    for train, test in folds(len(features), n_denominator):
        kept = kept_centers(train[0], len(weights))
        means = denominator_mean(train[1])[kept]
        usable = features.compress(kept, axis=1)
        fitted = usable[train[0]]
        fitted *= 1 / means
        weights[kept] = mixture_weights([fitted].__iter__, weights[kept] + 1e-9, tol=1e-3)
        coef = weights[kept] / means
        log_ratios.append(np.log(usable[test[0]] @ coef))
        masses.append(denominator_mean(test[1])[kept] @ coef)
    return float(np.concatenate(log_ratios).mean() - np.log(max(float(np.mean(masses)), 1)))
