"""Standardisation and whitening, so that units and redundant columns do not matter."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.validation import Floats


@dataclass(frozen=True)
class Standardizer:
    """Maps each column to mean 0 and variance 1; a constant column is only shifted."""

    offset: Floats
    scale: Floats

    @classmethod
    def fit(cls, *samples: Floats, enabled: bool = True) -> Self:
        """Use the moments of an equal mixture of the samples. Disabled, it is the identity."""
        origin = samples[0][0]
        if not enabled:
            return cls(np.zeros_like(origin), np.ones_like(origin))
        # Relative to one row, a constant column is exactly zero, whatever its value.
        shifted = (x - origin for x in samples)
        means, variances = np.stack([(x.mean(0), x.var(0)) for x in shifted], axis=1)
        scale = np.sqrt(variances.mean(0) + means.var(0))
        return cls(origin + means.mean(0), np.where(scale > 0, scale, 1.0))

    def __call__(self, samples: Floats) -> Floats:
        scaled = samples - self.offset
        scaled /= self.scale
        return scaled

    def invert(self, scaled: Floats) -> Floats:
        return scaled * self.scale + self.offset


def whitening(centred: Floats) -> Floats:
    """Return W, (n_features, rank), such that centred @ W has identity covariance.

    Constant, duplicated and otherwise dependent columns lower the rank. Standardise first.
    """
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > 1e-10 * variances[-1]
    if not kept.any():
        raise ValueError("Every column is constant, so there is no direction to find.")
    return np.asarray(directions[:, kept] / np.sqrt(variances[kept]))


def orthonormal_design(rows: Floats) -> Floats:
    """Return an intercept and whitened columns: the same linear models as `rows` give, well conditioned."""
    scaled = Standardizer.fit(rows)(rows)
    return np.column_stack([np.ones(len(rows)), scaled @ whitening(scaled)])
