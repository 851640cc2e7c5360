"""The convex problems behind the estimators, on plain matrices."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import ConvergenceWarning

from estimators.validation import Floats

MAX_NEWTON_STEPS = 200


def ridge_solutions(H: Floats, h: Floats, ridges: Floats) -> Floats:
    """Return solve(H + ridge * I, h) for each ridge, (len(ridges), b)."""
    eigenvalues, basis = np.linalg.eigh(H)
    return np.asarray((h @ basis) / (np.maximum(eigenvalues, 0) + ridges[:, None]) @ basis.T)


def nonnegative_qp(H: Floats, h: Floats) -> Floats:
    """Minimise xᵀHx / 2 − hᵀx over x ≥ 0, for H the second moment of non-negative features."""
    # The other coordinates are zero, and their tiny diagonals would ruin the solver's precision.
    useful = h > 0
    solution, H, h = np.zeros(len(h)), H[np.ix_(useful, useful)], h[useful]
    scale = np.sqrt(np.maximum(H.diagonal(), 1e-30 * H.max()))
    factor = np.linalg.cholesky(H / scale / scale[:, None] + 1e-11 * np.eye(len(H)))
    target = linalg.solve_triangular(factor, h / scale, lower=True, check_finite=False)
    solution[useful] = optimize.nnls(factor.T, target, maxiter=50 * len(H))[0] / scale
    return solution


def nonnegative_path(H: Floats, h: Floats, lowest: float = 0.0) -> tuple[Floats, Floats]:
    """Minimise xᵀHx / 2 − hᵀx + λ Σx over x ≥ 0 for every λ ≥ `lowest`; H is positive definite.

    Returns the knots in λ, falling, and the solution at each. Between knots it is linear, and above the
    first it is zero.
    """
    knots, solutions = [max(float(h.max()), lowest)], [np.zeros(len(h))]
    active = np.zeros(len(h), dtype=bool)
    changed = int(h.argmax())
    sides = np.column_stack([h, -np.ones(len(h))])
    while knots[-1] > lowest:
        if len(knots) > 100 * len(h):
            raise np.linalg.LinAlgError("The regularisation path cycles: add more to the diagonal of H.")
        active[changed] = not active[changed]
        # An active coefficient, like an inactive one's gradient, is offset + λ·slope and must stay ≥ 0.
        inside = np.linalg.solve(H[np.ix_(active, active)], sides[active])
        lines = H[:, active] @ inside - sides
        lines[active] = inside
        offset, slope = lines.T
        crossings = np.divide(-offset, slope, out=np.full(len(h), -np.inf), where=slope > 0)
        crossings[changed] = -np.inf
        changed = int(crossings.argmax())
        knots.append(float(np.clip(crossings[changed], lowest, knots[-1])))
        solutions.append(np.where(active, np.maximum(offset + knots[-1] * slope, 0), 0))
    return np.array(knots), np.array(solutions)


def mixture_weights(blocks: Callable[[], Iterable[Floats]], start: Floats, tol: float = 1e-6) -> Floats:
    """Maximise mean log(A @ w) over w ≥ 0 with Σw = 1, to within `tol` of the optimum.

    `blocks()` yields the rows of the positive matrix A, so that A need not fit in memory. Each step is a
    Newton step under w ≥ 0; the multiplier of the sum constraint is known to be 1.
    """
    weights: Floats = 0.999 * start / start.sum() + 0.001 / len(start)
    for iteration in range(MAX_NEWTON_STEPS):
        fitted, gradient = [], np.zeros(len(start))
        for block in blocks():
            fitted.append(block @ weights)
            gradient += (1 / fitted[-1]) @ block
        likelihoods = np.concatenate(fitted)
        gradient /= len(likelihoods)
        # By concavity, the optimum is at most this much higher.
        if gradient.max() - 1 <= tol:
            return weights
        if gradient.max() > 2 and iteration % 2 == 0:
            # Newton only doubles a starved weight, where an EM step restores it at once.
            weights = weights * gradient
            continue
        relative = (block * (1 / values)[:, None] for block, values in zip(blocks(), fitted, strict=True))
        hessian = np.asarray(sum(rows.T @ rows for rows in relative)) / len(likelihoods)
        direction = nonnegative_qp(hessian, 2 * gradient - 1) - weights
        change = np.concatenate([block @ direction for block in blocks()]) / likelihoods
        # No row may lose more than 90% of its likelihood: the quadratic model is blind to the log's pole.
        step = 0.9 / max(0.9, -change.min())
        while step > 1e-9 and np.log1p(step * change).mean() < step * direction.sum() - 1e-14:
            step /= 2
        weights = weights + step * direction
        weights /= weights.sum()
    warnings.warn("The likelihood fit did not converge.", ConvergenceWarning, stacklevel=2)
    return weights


def softmax_path(
    blocks: Callable[[], Iterable[tuple[Floats, int]]], start: Floats, ridges: Iterable[float]
) -> Iterator[Floats]:
    """Minimise −Σ log softmax(φ @ coef)[label] + ridge ‖coef[1:]‖² / 2 for each ridge, by Newton's method.

    `blocks()` yields features, whose first column is the intercept's 1, and the label that they share.
    Unlike scikit-learn's solvers it never holds all features at once. `start` and each result are
    (n_features, n_classes), and each result starts the next fit.
    """
    # Only differences between classes matter, so work in an orthonormal basis of those.
    contrasts = linalg.helmert(start.shape[1]).T
    coef = start @ contrasts
    # The Hessian is most of the cost, so it is kept for as long as the steps shrink quickly.
    stale = True
    for ridge in ridges:
        penalty = np.full(coef.shape, ridge)
        penalty[0] = 1e-9
        lowest, gain, step = np.inf, np.inf, np.zeros_like(coef)
        for _ in range(MAX_NEWTON_STEPS):
            loss, gradient = np.sum(penalty * coef**2) / 2, penalty * coef
            if stale:
                hessian = np.zeros((coef.size, coef.size))
            for features, label in blocks():
                logits = contrasts @ (features @ coef).T
                logits -= logits.max(axis=0)
                probabilities = np.exp(logits)
                totals = probabilities.sum(axis=0)
                probabilities /= totals
                loss -= np.sum(logits[label] - np.log(totals))
                gradient += features.T @ (probabilities.T @ contrasts - contrasts[label])
                if stale:
                    hessian += _softmax_hessian(features, probabilities, contrasts)
            if loss > lowest:
                step /= 2
                coef += step
                stale = True
                continue
            system = hessian + np.diag(penalty.ravel())
            lowest, step = loss, np.linalg.solve(system, gradient.ravel()).reshape(coef.shape)
            coef -= step
            previous, gain = gain, float(np.vdot(step, gradient))
            stale = gain > min(10, previous / 30)
            if gain < 1e-3:
                break
        else:
            warnings.warn("The logistic fit did not converge.", ConvergenceWarning, stacklevel=2)
        yield np.asarray(coef @ contrasts.T)


def _softmax_hessian(features: Floats, probabilities: Floats, contrasts: Floats) -> Floats:
    width, free = features.shape[1], contrasts.shape[1]
    expected = contrasts.T @ probabilities
    hessian = np.empty((width, free, width, free))
    for j, k in combinations_with_replacement(range(free), 2):
        curvature = (contrasts[:, j] * contrasts[:, k]) @ probabilities - expected[j] * expected[k]
        if j == k:
            # A matrix times its own transpose is half the work.
            scaled = features * np.sqrt(curvature.clip(0))[:, None]
            hessian[:, j, :, j] = scaled.T @ scaled
        else:
            hessian[:, j, :, k] = hessian[:, k, :, j] = (features.T * curvature) @ features
    return hessian.reshape(width * free, -1)
