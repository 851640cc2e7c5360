"""Closed-form leave-one-out cross-validation of least-squares ratio fits. Imports NumPy only."""

import numpy as np
from numpy.typing import ArrayLike

from estimators.validation import Floats


def loocv_scores(
    numerator_features: Floats, denominator_features: Floats, ridges: ArrayLike, *, clip: bool = True
) -> Floats:
    """Return the leave-one-out squared loss of uLSIF for each ridge; lower is better.

    The features are (..., n_p, b) and (..., n_q, b), with any leading batch axes, and the result is
    (..., len(ridges)). For i < min(n_p, n_q), with u and v the i-th denominator and numerator rows::

        coef_i = max(0, solve(H + ridge * I, h))      H = mean_q[φφᵀ], h = mean_p[φ], both without row i
        score = mean_i[(u @ coef_i)² / 2 − v @ coef_i]

    ``clip=False`` drops the max, for models whose coefficients may be negative. One eigendecomposition
    of H serves every ridge, and the Sherman-Morrison formula every i.

    Reference: Kanamori, Hido and Sugiyama, JMLR 10, 2009.
    """
    n_p, n_q = numerator_features.shape[-2], denominator_features.shape[-2]
    n = min(n_p, n_q)
    if n < 2:
        raise ValueError(f"Leaving one out needs at least 2 rows in each sample, got {n_p} and {n_q}.")
    eigenvalues, basis = np.linalg.eigh(denominator_features.mT @ denominator_features)
    inverse = 1 / (np.maximum(eigenvalues, 0)[..., None] + (n_q - 1) * np.asarray(ridges, dtype=float))

    # In the eigenbasis the regularised inverse is diagonal: one column of `inverse` per ridge.
    u = denominator_features[..., :n, :] @ basis
    v = numerator_features[..., :n, :] @ basis
    rest = np.ones((1, n_p)) @ numerator_features @ basis - v
    update = ((u * rest) @ inverse) / (1 - (u * u) @ inverse)
    if clip:
        at_u, at_v = np.empty_like(update), np.empty_like(update)
        for k in range(inverse.shape[-1]):
            coef = (rest + update[..., k, None] * u) @ (basis * inverse[..., None, :, k]).mT
            np.maximum(coef, 0, out=coef)
            at_u[..., k] = np.vecdot(coef, denominator_features[..., :n, :])
            at_v[..., k] = np.vecdot(coef, numerator_features[..., :n, :])
    else:
        at_u, at_v = update, (v * rest) @ inverse + update * ((u * v) @ inverse)
    scale = (n_q - 1) / (n_p - 1)
    scores: Floats = np.full(n, scale / n) @ (scale / 2 * at_u * at_u - at_v)
    return scores
