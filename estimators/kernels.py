"""The Gaussian kernel K(x, c) = exp(−‖x − c‖² / 2σ²), its widths and its centres. Imports NumPy only."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from estimators.validation import Floats

Item = TypeVar("Item", bound=np.generic)

# Rows per block when a long sample meets a basis: 100 features of a block stay in the CPU's cache.
BLOCK_ROWS = 1024
# Where a row has no fixed width, a block has about this many values.
CACHED_VALUES = 40_000
# Kernel values stop at exp(−300), as products of smaller ones are subnormal and slow BLAS manyfold.
MIN_EXPONENT = -300.0


def squared_distances(X: Floats, Y: Floats) -> Floats:
    """Return ‖x − y‖² for every pair of rows, (..., len(X), len(Y)), with any leading batch axes."""
    left, right = _distance_factors(X, Y)
    distances: Floats = left @ right.mT
    return np.clip(distances, 0, np.inf, out=distances)


def gaussian(distances: Floats, bandwidth: float) -> Floats:
    """Return kernel values from squared distances, so that one set of distances serves many widths."""
    return _exp_in_place(distances * (-0.5 / bandwidth**2))


def gaussian_kernel(X: Floats, Y: Floats, bandwidth: float) -> Floats:
    """Return K(x, y) for every pair of rows, (len(X), len(Y)).

    >>> gaussian_kernel(np.array([[0.0], [2.0]]), np.array([[0.0]]), bandwidth=2.0).round(3).tolist()
    [[1.0], [0.607]]
    """
    left, right = _distance_factors(X, Y)
    return _exp_in_place(left @ (right.mT * (-0.5 / bandwidth**2)))


def kernel_mean(X: Floats, points: Floats, bandwidth: float, weights: Floats | None = None) -> Floats:
    """Return Σ weights[i] · K(x, points[i]) for each row of X, without holding all the kernel values.

    The weights default to 1 / len(points).
    """
    if weights is None:
        weights = np.full(len(points), 1 / len(points))
    total, rows = np.zeros(len(X)), 4 + CACHED_VALUES // len(X)
    for some, their_weights in zip(row_blocks(points, 8192), row_blocks(weights, 8192), strict=True):
        left, right = _distance_factors(some, X)
        right = np.ascontiguousarray(right.T) * (-0.5 / bandwidth**2)
        for block, part in zip(row_blocks(left, rows), row_blocks(their_weights, rows), strict=True):
            total += part @ _exp_in_place(block @ right)
    return total


def median_distance(*samples: Floats) -> float:
    """Return the median distance between distinct rows, the usual first guess at a width.

    Uses at most 300 evenly spaced rows of each sample. It is 1 when those are all the same.
    """
    rows = np.vstack([x[:: -(-len(x) // 300)] for x in samples])
    distances = squared_distances(rows, rows)
    distinct = distances[distances > 1e-12 * distances.max()]
    return float(np.sqrt(np.median(distinct))) if distinct.size else 1.0


def sample_rows(X: Floats, limit: int, rng: np.random.Generator) -> Floats:
    """Return at most `limit` rows, drawn without replacement, in random order."""
    return X[rng.choice(len(X), min(limit, len(X)), replace=False)]


def row_blocks(X: NDArray[Item], rows: int = BLOCK_ROWS) -> Iterator[NDArray[Item]]:
    """Yield consecutive views of X, so that features never exist for all of a long sample at once."""
    for start in range(0, len(X), rows):
        yield X[start : start + rows]


def _distance_factors(X: Floats, Y: Floats) -> tuple[Floats, Floats]:
    """Return rows (x, ‖x‖², 1) and (−2y, 1, ‖y‖²), so that one matrix product gives every ‖x − y‖²."""
    # That expansion cancels badly far from the origin.
    origin = Y.mean(axis=-2, keepdims=True)
    X, Y = X - origin, Y - origin
    x_norms, y_norms = (np.einsum("...i,...i->...", rows, rows)[..., None] for rows in (X, Y))
    return (
        np.concatenate([X, x_norms, np.ones_like(x_norms)], axis=-1),
        np.concatenate([-2 * Y, np.ones_like(y_norms), y_norms], axis=-1),
    )


def _exp_in_place(exponents: Floats) -> Floats:
    return np.exp(exponents.clip(MIN_EXPONENT, 0, out=exponents), out=exponents)
