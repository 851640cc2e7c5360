"""The baseline: estimate each density, then divide."""

from dataclasses import dataclass

import numpy as np

from estimators.kernels import gaussian, median_distance, row_blocks, sample_rows, squared_distances
from estimators.ratios.base import MAX_LOG_RATIO, RatioEstimator
from estimators.validation import Floats, Grid, as_grid, check_count, check_row_limit


@dataclass(kw_only=True, repr=False, eq=False)
class KDERatio(RatioEstimator):
    """The quotient of two Gaussian kernel density estimates. Accurate only in a few dimensions.

    Each density keeps at most `n_centers` rows (up to 5,000), and takes its own width, in `bandwidths_`,
    by leave-one-out likelihood.
    """

    bandwidth: Grid = "auto"
    n_centers: int = 2000

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        check_count(self.n_centers, "n_centers", 2)
        self.centers_ = [sample_rows(sample, self.n_centers, rng) for sample in (p, q)]
        check_row_limit(max(map(len, self.centers_)), 5000, "KDERatio", "Lower n_centers.")
        # Constant and duplicated columns add no dimension to the densities' normalisers.
        self.dimension_ = int(np.linalg.matrix_rank(np.vstack(self.centers_) - p[0]))
        self.bandwidths_ = [self._best_width(rows) for rows in self.centers_]

    def _best_width(self, rows: Floats) -> float:
        widths = as_grid(self.bandwidth, median_distance(rows) * np.geomspace(0.03, 2, 14), "bandwidth")
        # Leave out a row's copies with it, or ties would drive the width to zero.
        copies = 1e-12 * np.sum(np.ptp(rows, axis=0) ** 2)
        if copies == 0:
            return float(widths.min())
        return float(widths[self._log_densities(rows, rows, widths, copies).sum(axis=1).argmax()])

    def _log_densities(self, X: Floats, rows: Floats, widths: Floats, beyond: float = -1) -> Floats:
        """Return (len(widths), len(X)), counting only the `rows` whose squared distance is `beyond` this."""
        parts = []
        for block in row_blocks(X, 64):
            distances = squared_distances(block, rows)
            distances[distances <= beyond] = np.inf
            nearest = distances.min(axis=1)
            distances -= nearest[:, None]
            parts.append([np.log(gaussian(distances, w).mean(axis=1)) - nearest / (2 * w**2) for w in widths])
        return np.asarray(np.hstack(parts) - self.dimension_ * np.log(widths)[:, None])

    def _ratio(self, block: Floats) -> Floats:
        log_p, log_q = (
            self._log_densities(block, rows, np.array([width]))[0]
            for rows, width in zip(self.centers_, self.bandwidths_, strict=True)
        )
        return np.asarray(np.exp(np.minimum(log_p - log_q, MAX_LOG_RATIO)))
