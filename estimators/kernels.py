"""The Gaussian kernel K(x, c) = exp(−‖x − c‖² / 2σ²), its widths and its centres. Imports NumPy only."""

from collections.abc import Iterator

import numpy as np

from estimators.validation import Floats

# Rows per block when a long sample meets a basis: 100 features of a block stay in the CPU's cache.
BLOCK_ROWS = 1024
# Kernel values stop at exp(−300), as products of smaller ones are subnormal and slow BLAS manyfold.
MIN_EXPONENT = -300.0


def squared_distances(X: Floats, Y: Floats) -> Floats:
    """Return ‖x − y‖² for every pair of rows, (len(X), len(Y))."""
    # The expansion below cancels badly far from the origin.
    origin = Y.mean(axis=0)
    X, Y = X - origin, Y - origin
    distances: Floats = X @ (-2 * Y.T)
    distances += np.vecdot(X, X)[:, None]
    distances += np.vecdot(Y, Y)
    np.maximum(distances, 0, out=distances)
    return distances


def gaussian(distances: Floats, bandwidth: float) -> Floats:
    """Return kernel values from squared distances, so that one set of distances serves many widths."""
    exponent = distances * (-0.5 / bandwidth**2)
    np.maximum(exponent, MIN_EXPONENT, out=exponent)
    return np.exp(exponent, out=exponent)


def gaussian_kernel(X: Floats, Y: Floats, bandwidth: float) -> Floats:
    """Return K(x, y) for every pair of rows, (len(X), len(Y)).

    >>> gaussian_kernel(np.array([[0.0], [2.0]]), np.array([[0.0]]), bandwidth=2.0).round(3).tolist()
    [[1.0], [0.607]]
    """
    return gaussian(squared_distances(X, Y), bandwidth)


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


def row_blocks(X: Floats, rows: int = BLOCK_ROWS) -> Iterator[Floats]:
    """Yield consecutive views of X, so that features never exist for all of a long sample at once."""
    for start in range(0, len(X), rows):
        yield X[start : start + rows]
