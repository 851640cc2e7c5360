"""Mutual information between two variables."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from estimators.dependence.smi import RIDGES, SMI, WIDTHS, encode
from estimators.kernels import gaussian_kernel, kernel_mean, row_blocks
from estimators.selection import likelihood_cv
from estimators.solvers import mixture_weights
from estimators.validation import Floats, Grid, Seed, as_grid, as_paired_samples, check_choice, check_count

TUNING_ROWS = 5000
LSMI_ROWS = 50_000


def mutual_information(
    x: ArrayLike,
    y: ArrayLike,
    *,
    method: Literal["mlmi", "lsmi"] = "mlmi",
    discrete_y: bool = False,
    bandwidth: Grid = "auto",
    ridge: Grid = "auto",
    n_centers: int = 200,
    random_state: Seed = 0,
) -> float:
    """Estimate how much x and y depend on each other, from the ratio r = p(x, y) / p(x)p(y).

    "mlmi" fits r by KLIEP and returns the mutual information, mean log r, in nats. "lsmi" fits it by least
    squares, with `ridge`, and returns the squared-loss version, E[(r − 1)²] / 2 under independence. Both
    are 0 only for independent variables, and tend to be too low for very strong dependence. "lsmi" is
    measured on held-out rows, and uses at most 50,000.

    x and y may have several columns. Each is replaced by its normal scores, in which `bandwidth` is
    measured. With `discrete_y`, y holds class labels.

    References: Suzuki, Sugiyama, Sese and Kanamori, 2008; Suzuki, Sugiyama, Kanamori and Sese, 2009.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> round(mutual_information(x, x + noise), 1)  # log(2) / 2
    0.3
    """
    check_choice(method, "method", ("mlmi", "lsmi"))
    check_count(n_centers, "n_centers")
    pair = as_paired_samples(encode(x, "x"), encode(y, "y", discrete_y))
    order = np.random.default_rng(random_state).permutation(len(pair[0]))
    first, second = [rows[order] for rows in pair]
    widths = as_grid(bandwidth, [0.08, 0.15, *WIDTHS], "bandwidth")
    if method == "mlmi":
        return max(0.0, _likelihood_estimate(first, second, widths, n_centers))
    smi = SMI(n_centers)
    smi.tune(first[:TUNING_ROWS], second[:TUNING_ROWS], widths, as_grid(ridge, RIDGES, "ridge"))
    held_out = smi.tune(first[:LSMI_ROWS], second[:LSMI_ROWS], np.array([smi.width]), np.array([smi.ridge]))
    return max(0.0, held_out)


def _likelihood_estimate(x: Floats, y: Floats, widths: Floats, n_centers: int) -> float:
    def likelihood(width: float) -> float:
        at_x, at_y = (gaussian_kernel(rows[:TUNING_ROWS], rows[:n_centers], width) for rows in (x, y))
        return likelihood_cv(
            at_x * at_y, lambda rows: (rows @ at_x) * (rows @ at_y) / rows.sum() ** 2, len(at_x)
        )

    width = max(widths, key=likelihood)
    mean_x, mean_y = (kernel_mean(rows[:n_centers], rows, width) for rows in (x, y))
    joint = np.hstack([x, y])

    def features(block: Floats) -> Floats:
        return np.asarray(gaussian_kernel(block, joint[:n_centers], width) / (mean_x * mean_y))

    weights = mixture_weights(lambda: map(features, row_blocks(joint)), np.ones(min(n_centers, len(x))))
    return float(sum(np.log(features(block) @ weights).sum() for block in row_blocks(joint)) / len(x))
