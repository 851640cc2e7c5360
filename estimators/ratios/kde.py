"""The baseline: estimate each density, then divide."""

from dataclasses import dataclass

import numpy as np

from estimators.kernels import gaussian, median_distance, sample_rows, squared_distances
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
        distances = squared_distances(rows, rows)
        # Leave out a row's copies with it, or ties would drive the width to zero.
        copies = distances <= 1e-12 * distances.max()
        if copies.all():
            return float(widths.min())
        distances[copies] = np.inf
        return float(max(widths, key=lambda width: self._log_density(distances, width).sum()))

    def _log_density(self, distances: Floats, width: float) -> Floats:
        nearest = distances.min(axis=1)
        total = gaussian(distances - nearest[:, None], width).mean(axis=1)
        return np.asarray(np.log(total) - nearest / (2 * width**2) - self.dimension_ * np.log(width))

    def _ratio(self, block: Floats) -> Floats:
        log_p, log_q = (
            self._log_density(squared_distances(block, rows), width)
            for rows, width in zip(self.centers_, self.bandwidths_, strict=True)
        )
        return np.exp(np.minimum(log_p - log_q, MAX_LOG_RATIO))
