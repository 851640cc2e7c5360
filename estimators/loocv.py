"""Closed-form leave-one-out cross-validation of least-squares ratio fits. Imports NumPy only."""

import numpy as np
from numpy.typing import ArrayLike

from estimators.validation import Floats

# Clipping needs each left-out fit in full. This many at a time stay in the CPU's cache.
CLIPPED_ROWS = 256


def loocv_scores(
    numerator_features: Floats,
    denominator_features: Floats,
    ridges: ArrayLike,
    *,
    clip: bool = True,
    alpha: float = 0.0,
) -> Floats:
    """Return the leave-one-out squared loss of uLSIF for each ridge; lower is better.

    The features are (..., n_p, b) and (..., n_q, b), with any leading batch axes, and the result is
    (..., len(ridges)). For i < min(n_p, n_q), with u and v the i-th denominator and numerator rows::

        coef_i = max(0, solve(H + ridge * I, h))      H = mean_q[φφᵀ], h = mean_p[φ], both without row i
        score = mean_i[(u @ coef_i)² / 2 − v @ coef_i]

    ``clip=False`` drops the max, for models whose coefficients may be negative. With `alpha` it scores
    RuLSIF: H and the squared term take that share from p. One eigendecomposition serves every ridge, and
    the Sherman-Morrison formula every i.

    Reference: Kanamori, Hido and Sugiyama, JMLR 10, 2009.
    """
    p, q = numerator_features, denominator_features
    n_p, n_q = p.shape[-2], q.shape[-2]
    n = min(n_p, n_q)
    if n < 2:
        raise ValueError(f"Leaving one out needs at least 2 rows in each sample, got {n_p} and {n_q}.")
    # Rows are summed, not averaged: a row of q weighs 1 in `gram`, and a row of p weighs `share`.
    total = (n_q - 1) / (1 - alpha)
    share = total * alpha / (n_p - 1)
    gram = q.mT @ q + share * (p.mT @ p) if alpha else q.mT @ q
    eigenvalues, basis = np.linalg.eigh(gram)
    inverse = 1 / (np.maximum(eigenvalues, 0)[..., None] + total * np.asarray(ridges, dtype=float))

    # In the eigenbasis the regularised inverse is diagonal: one column of `inverse` per ridge.
    u, v = q[..., :n, :] @ basis, p[..., :n, :] @ basis
    rest = np.ones((1, n_p)) @ p @ basis - v
    pivot, cross = 1 - (u * u) @ inverse, (u * v) @ inverse
    at_u = (u * rest) @ inverse / pivot
    at_v = (v * rest) @ inverse + at_u * cross
    if alpha:
        at_v /= 1 - share * ((v * v) @ inverse + cross * cross / pivot)
        at_u += share * at_v * cross / pivot
    if clip:
        for k in range(inverse.shape[-1]):
            solver = (basis * inverse[..., None, :, k]).mT
            for start in range(0, n, CLIPPED_ROWS):
                rows = np.s_[..., start : min(start + CLIPPED_ROWS, n), :]
                target = at_u[rows][..., k, None] * u[rows]
                target += rest[rows]
                if alpha:
                    target += share * at_v[rows][..., k, None] * v[rows]
                coef = target @ solver
                np.clip(coef, 0, np.inf, out=coef)
                at_u[rows][..., k], at_v[rows][..., k] = np.vecdot(coef, q[rows]), np.vecdot(coef, p[rows])
    scale = total / (n_p - 1)
    squares = (1 - alpha) * at_u * at_u + alpha * at_v * at_v if alpha else at_u * at_u
    scores: Floats = np.full(n, scale / n) @ (scale / 2 * squares - at_v)
    return scores
