"""The direction of cause and effect, by least-squares independence regression."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize
from sklearn.linear_model import RidgeCV

from estimators.dependence.smi import SMI, encode
from estimators.kernels import gaussian_kernel
from estimators.projections import projection_gradient
from estimators.scaling import Standardizer
from estimators.validation import Floats, Seed, as_paired_samples, check_count

MAX_ROWS = 2000
N_CENTERS = 30
# Pulls the regression towards its least-squares start, where independence alone leaves it free.
ANCHOR = 1.0


class CausalDirection(NamedTuple):
    """The likelier direction, and for each the p-value of "the noise is independent of the cause".

    Trust it when one p-value is small and the other is not. Two small ones mean that neither model fits;
    two large ones that both do, as for a straight line with Gaussian noise.
    """

    direction: Literal["x->y", "y->x"]
    p_value_xy: float
    p_value_yx: float


def causal_direction(
    x: ArrayLike, y: ArrayLike, *, n_permutations: int = 200, random_state: Seed = 0
) -> CausalDirection:
    """Decide whether y = f(x) + noise or x = g(y) + noise, with noise independent of the cause (LSIR).

    Each way, a kernel regression minimises the squared-loss mutual information between input and residual,
    and a permutation test judges what remains. It uses a random sample of at most 2,000 rows.

    Reference: Yamada and Sugiyama, 2010.

    >>> x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    >>> causal_direction(x, x**3 + noise / 3).direction
    'x->y'
    """
    check_count(n_permutations, "n_permutations")
    pair = as_paired_samples(x, y, min_rows=10)
    for name, values in zip("xy", pair, strict=True):
        if values.shape[1] != 1 or np.ptp(values) == 0:
            raise ValueError(f"{name} must be a single column that is not constant.")
    rng = np.random.default_rng(random_state)
    chosen = rng.permutation(len(pair[0]))[:MAX_ROWS]
    first, second = (Standardizer.fit(values[chosen])(values[chosen]) for values in pair)
    forward, backward = (
        _independence(cause, _residuals(cause, effect), n_permutations, rng)
        for cause, effect in ((first, second), (second, first))
    )
    return CausalDirection("x->y" if forward >= backward else "y->x", forward[0], backward[0])


def _residuals(cause: Floats, effect: Floats) -> Floats:
    """Return effect − f(cause), with f as independent of the residual as it can be."""
    centers = np.quantile(cause, np.linspace(0, 1, 30), axis=0)
    bases = [
        np.hstack([cause, gaussian_kernel(cause, centers, width)]) for width in (0.1, 0.2, 0.4, 0.8, 1.6)
    ]
    fits = [(RidgeCV(np.logspace(-5, 2, 8)).fit(basis, effect.ravel()), basis) for basis in bases]
    model, basis = max(fits, key=lambda fit: fit[0].best_score_)
    start: Floats = effect - model.predict(basis)[:, None]
    start /= max(start.std(), 1e-12)

    # Corrections to the fit span the directions that its ridge leaves free, each with variance 1.
    directions, strengths, _ = np.linalg.svd(basis - basis.mean(axis=0), full_matrices=False)
    terms = np.hstack([start, directions[:, strengths**2 > model.alpha_] * np.sqrt(len(start))])
    ranks, smi = encode(cause, "x"), SMI(N_CENTERS)
    smi.tune(ranks, start, np.array([0.4, 0.65, 1.0]))
    fixed = smi.basis(ranks)

    def dependence(correction: Floats) -> tuple[float, Floats]:
        W = np.r_[1, correction][:, None]
        value, pull = smi.pull(smi.basis(terms @ W), fixed)
        gradient = projection_gradient(W, terms, terms[:N_CENTERS], pull, smi.width)[1:, 0]
        return value + ANCHOR * float(correction @ correction), gradient + 2 * ANCHOR * correction

    if terms.shape[1] == 1:
        return start
    result = optimize.minimize(
        dependence, np.zeros(terms.shape[1] - 1), method="L-BFGS-B", jac=True, options={"maxiter": 30}
    )
    return np.asarray(start + terms[:, 1:] @ result.x[:, None])


def _independence(
    cause: Floats, residuals: Floats, n_permutations: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the permutation p-value and, to break ties, the permuted less the observed information."""
    # Not tuned: a width chosen on the observed pairing would favour it over the permuted ones.
    smi = SMI(N_CENTERS)
    fixed, ranks = smi.basis(encode(cause, "x")), encode(residuals, "residuals")
    observed = smi.value(fixed, smi.basis(ranks))
    permuted = np.array([smi.value(fixed, smi.basis(rng.permutation(ranks))) for _ in range(n_permutations)])
    return float((1 + np.sum(permuted >= observed)) / (1 + n_permutations)), float(permuted.mean() - observed)
