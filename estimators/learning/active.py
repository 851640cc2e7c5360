"""Pool-based active learning for linear regression that may be misspecified."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from estimators.scaling import orthonormal_design
from estimators.validation import Floats, Indices, Seed, as_samples, check_count

# How strongly to prefer high-leverage rows. 0 is passive, and 1/2 is optimal for many queries.
EXPONENTS = np.concatenate([np.linspace(0, 1, 11), np.linspace(0.4, 0.6, 21)])


class Queries(NamedTuple):
    """The pool rows to label, and the `sample_weight` to fit them with."""

    indices: Indices
    weights: Floats


def select_queries(pool: ArrayLike, n_queries: int, *, random_state: Seed = 0) -> Queries:
    """Choose which rows of `pool` to label, for least squares on its columns and an intercept (ALICE).

    Rows are drawn with probability proportional to a power of their leverage, and weighted by its
    inverse, which keeps a misspecified model unbiased over the pool. Of the draws for several powers, the
    one whose weighted fit has the least variance wins. For a curved model, expand the columns first.

    Reference: Sugiyama and Nakajima, 2009.
    """
    rows = as_samples(pool, "pool", min_rows=2)
    # Orthonormal over the pool, so that the variance of the predictions is that of the coefficients.
    design = orthonormal_design(rows)
    check_count(n_queries, "n_queries", design.shape[1])
    if n_queries > len(rows):
        raise ValueError(f"n_queries is {n_queries}, but the pool has only {len(rows)} rows.")
    leverage = np.vecdot(design, design)
    rng = np.random.default_rng(random_state)

    def draw(exponent: float) -> Queries:
        bias = leverage**exponent
        indices = rng.choice(len(rows), n_queries, replace=False, p=bias / bias.sum())
        return Queries(indices, 1 / bias[indices] / np.mean(1 / bias[indices]))

    def variance(queries: Queries) -> float:
        chosen = design[queries.indices]
        weighted = chosen.T * queries.weights
        learner = np.linalg.solve(weighted @ chosen + 1e-12 * np.eye(len(weighted)), weighted)
        return float(np.sum(learner**2)) if np.linalg.matrix_rank(chosen) == len(weighted) else np.inf

    return min(map(draw, EXPONENTS), key=variance)
