"""Low-rank features F with F Fᵀ ≈ the Gaussian Gram matrix, in O(n·rank²) time and O(n·rank) memory."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from estimators.kernels import gaussian_kernel, kernel_mean, row_blocks
from estimators.validation import Floats, check_count

MAX_RANK = 300
PIVOTS_PER_ROUND = 32


@dataclass(frozen=True)
class FeatureMap:
    """The Nyström extension of a factorisation: it gives the features of any point."""

    pivots: Floats
    bandwidth: float
    triangle: Floats

    def __call__(self, X: Floats) -> Floats:
        return self._from_kernel(gaussian_kernel(X, self.pivots, self.bandwidth))

    def embed(self, X: Floats, weights: Floats) -> Floats:
        """Return `weights @ self(X)`, without the cost of each point's features."""
        return self._from_kernel(kernel_mean(self.pivots, X, self.bandwidth, weights))

    def project(self, X: Floats, matrix: Floats) -> Floats:
        """Return `self(X) @ matrix`, likewise."""
        coef = solve_triangular(self.triangle, matrix, trans="T", lower=True, check_finite=False)
        return np.vstack(
            [gaussian_kernel(rows, self.pivots, self.bandwidth) @ coef for rows in row_blocks(X)]
        )

    def _from_kernel(self, values: Floats) -> Floats:
        features: Floats = solve_triangular(self.triangle, values.T, lower=True, check_finite=False).T
        return features


def pivoted_cholesky(
    X: Floats, bandwidth: float, max_rank: int | None = MAX_RANK, tolerance: float = 1e-8
) -> tuple[Floats, FeatureMap]:
    """Return the (n, rank) features of X, and the map that extends them to new points.

    The rank grows, up to `max_rank`, until every entry of the Gram matrix is within `tolerance`; so the
    factorisation is exact for ``max_rank=None`` and for small samples. Pivots are drawn in proportion to
    the error left at each point, as always taking the worst point spends a limited rank on outliers. The
    draws are the same in every call.

    Reference: Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky", 2022.
    """
    if max_rank is not None:
        check_count(max_rank, "max_rank")
    limit = min(len(X), max_rank or len(X))
    rng = np.random.default_rng(0)
    columns = np.empty((limit, len(X)))
    error = np.ones(len(X))
    pivots: list[int] = []
    while (rank := len(pivots)) < limit and error.max() > tolerance:
        odds = np.where(error > tolerance, error, 0)
        drawn = np.unique(rng.choice(len(X), min(PIVOTS_PER_ROUND, limit - rank), p=odds / odds.sum()))
        known = columns[:rank, drawn].T
        among = gaussian_kernel(X[drawn], X[drawn], bandwidth) - known @ known.T
        np.fill_diagonal(among, error[drawn])
        # A draw that the others nearly explain would waste rank and spoil the conditioning.
        factor, order, kept, _ = lapack.dpstrf(among, tol=0.05 * error[drawn].max(), lower=True)
        order = order[:kept] - 1
        residual = gaussian_kernel(X, X[drawn[order]], bandwidth).T - known[order] @ columns[:rank]
        residual[:, drawn[order]] = among[np.ix_(order, order)]
        columns[rank : rank + kept] = block = np.linalg.inv(np.tril(factor[:kept, :kept])) @ residual
        error -= np.einsum("ij,ij->j", block, block)
        pivots.extend(drawn[order])
    features = columns[: len(pivots)].T
    return features, FeatureMap(X[pivots], bandwidth, np.tril(features[pivots]))
