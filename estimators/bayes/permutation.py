"""Kernel permutation tests: do two samples differ, and do two variables depend on each other?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from estimators.bayes.mean import Width, as_width
from estimators.kernels import gaussian_kernel, median_distance, row_blocks
from estimators.lowrank import MAX_RANK, pivoted_cholesky
from estimators.scaling import Standardizer
from estimators.validation import Floats, Indices, Seed, as_paired_samples, as_two_samples, check_count

BlockSize = int | Literal["auto"]

# Past this many rows the statistic comes from low-rank features. The p-value is valid either way.
EXACT_ROWS = 4000
HSIC_RANK = 100
PERMUTATIONS_PER_BATCH = 100
SHUFFLED_ROWS_PER_BATCH = 3_000_000
MIN_BLOCKS = 4


@dataclass(frozen=True)
class PermutationResult:
    """`p_value` is (1 + permutations at least as extreme) / (1 + n_permutations), so never 0."""

    statistic: float
    p_value: float
    n_permutations: int
    block_size: int


def mmd_test(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    n_permutations: int = 999,
    block_size: BlockSize = 1,
    bandwidth: Width = "auto",
    standardize: bool = True,
    random_state: Seed = 0,
) -> PermutationResult:
    """Test whether X (n, d) and Y (m, d) come from one distribution.

    The statistic is the squared distance between the two kernel means::

        MMD² = mean K(x, x′) − 2 mean K(x, y) + mean K(y, y′)

    For time series set `block_size`: rows are then shuffled in runs of that length, which keeps their
    autocorrelation. ``"auto"`` takes the length from the data.

    Reference: Gretton, Borgwardt, Rasch, Schölkopf and Smola, JMLR 13, 2012.

    >>> rng = np.random.default_rng(0)
    >>> mmd_test(rng.normal(size=100), rng.normal(1, size=100)).p_value
    0.001
    """
    x, y = as_two_samples(X, Y, ("X", "Y"))
    pooled, width = _scaled(np.vstack([x, y]), bandwidth, standardize)
    contrast = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])
    exact = len(pooled) <= EXACT_ROWS
    matrix = gaussian_kernel(pooled, pooled, width) if exact else pivoted_cholesky(pooled, width, MAX_RANK)[0]

    def statistics(orders: Indices) -> Floats:
        contrasts = np.empty(orders.shape)
        np.put_along_axis(contrasts, orders, contrast, axis=1)
        product = contrasts @ matrix
        return np.asarray(np.vecdot(product, contrasts if exact else product))

    block = _block_length(block_size, x, y)
    return _permutation_test(statistics, len(pooled), n_permutations, block, random_state)


def hsic_test(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    n_permutations: int = 999,
    block_size: BlockSize = 1,
    bandwidth: Width = "auto",
    standardize: bool = True,
    random_state: Seed = 0,
) -> PermutationResult:
    """Test whether the paired rows of X (n, d) and Y (n, e) are independent.

    The statistic is the squared norm of the cross-covariance operator. With H the centring matrix::

        HSIC = trace(G_X H G_Y H) / n²

    The options are those of `mmd_test`.

    Reference: Gretton, Fukumizu, Teo, Song, Schölkopf and Smola, NIPS 2007.

    >>> x = np.random.default_rng(0).normal(size=100)
    >>> hsic_test(x, x**2).p_value
    0.001
    """
    x, y = as_paired_samples(X, Y, ("X", "Y"), min_rows=4)
    n = len(x)
    scaled = [_scaled(sample, bandwidth, standardize) for sample in (x, y)]
    left, right = (pivoted_cholesky(*pair, HSIC_RANK)[0] for pair in scaled)
    # Features that stop short of the cap are exact, and quicker than the Gram matrices.
    exact = n <= EXACT_ROWS and HSIC_RANK in (left.shape[1], right.shape[1])
    if exact:
        left, right = (gaussian_kernel(sample, sample, width) for sample, width in scaled)
        left -= left.mean(axis=1, keepdims=True)
    left -= left.mean(axis=0)
    right = np.ascontiguousarray(right)

    def statistics(orders: Indices) -> Floats:
        if exact:
            return np.asarray(_permuted_products(left, right, orders.astype(np.uint32)) / n**2)
        # Side by side, all the orders' rows make one wide product, which is far quicker than many thin ones.
        blocks = zip(row_blocks(left, 256), row_blocks(orders.T, 256), strict=True)
        products = (rows.T @ right.take(taken, axis=0).reshape(len(rows), -1) for rows, taken in blocks)
        return np.asarray(np.square(sum(products)).sum(axis=0).reshape(len(orders), -1).sum(axis=1) / n**2)

    return _permutation_test(statistics, n, n_permutations, _block_length(block_size, x, y), random_state)


@njit(cache=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _permuted_products(left: Floats, right: Floats, orders: NDArray[np.uint32]) -> Floats:
    """Return Σ left[i, j] · right[order[i], order[j]] for each order. Both matrices are symmetric."""
    sums = np.zeros(len(orders))
    for i in range(len(left)):
        for k, order in enumerate(orders):
            row = right[order[i]]
            below = 0.0
            for j in range(i):
                below += left[i, j] * row[order[j]]
            sums[k] += 2 * below + left[i, i] * row[order[i]]
    return sums


def _scaled(sample: Floats, bandwidth: Width, standardize: bool) -> tuple[Floats, float]:
    sample = Standardizer.fit(sample, enabled=standardize)(sample)
    # The default makes the kernel exp(−(distance / median)²), which sees changes of shape as well as of mean.
    return sample, as_width(bandwidth) or median_distance(sample) / np.sqrt(2)


def _block_length(block_size: BlockSize, *series: Floats) -> int:
    most = max(1, min(map(len, series)) // MIN_BLOCKS)
    if block_size == "auto":
        return min(most, 1 + round(10 * max(map(_memory, series))))
    check_count(block_size, 'block_size, unless "auto",')
    if block_size > most:
        raise ValueError(
            f"block_size={block_size} leaves fewer than {MIN_BLOCKS} blocks in a sample. Use at most {most}."
        )
    return block_size


def _memory(series: Floats) -> float:
    """Return the largest sum of a column's autocorrelations, up to the first that could be noise."""
    n = len(series)
    spectrum = np.fft.rfft(Standardizer.fit(series)(series), 2 * n, axis=0)
    correlations = np.abs(np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[1:n]) / n
    leading = np.logical_and.accumulate(correlations > 3 / np.sqrt(n), axis=0)
    return float((correlations * leading).sum(axis=0).max())


def _permutation_test(
    statistics: Callable[[Indices], Floats], n: int, n_permutations: int, block: int, random_state: Seed
) -> PermutationResult:
    check_count(n_permutations, "n_permutations")
    rng = np.random.default_rng(random_state)
    observed = max(0.0, float(statistics(np.arange(n)[None])[0]))
    blocks = np.arange(-(-n // block) * block).reshape(-1, block)
    exceedances, batch = 0, min(PERMUTATIONS_PER_BATCH, 1 + SHUFFLED_ROWS_PER_BATCH // n)
    for done in range(0, n_permutations, batch):
        count = min(batch, n_permutations - done)
        rows = blocks[rng.permuted(np.tile(np.arange(len(blocks)), (count, 1)), axis=1)]
        # Discrete data tie with the observed value, and rounding must not break those ties.
        exceedances += int(np.sum(statistics(rows[rows < n].reshape(count, n)) >= observed - 1e-12))
    return PermutationResult(observed, (1 + exceedances) / (1 + n_permutations), n_permutations, block)
