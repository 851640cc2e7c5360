"""Each ratio estimator against an answer found another way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import LogisticRegression

from estimators import (
    KLIEP,
    KMM,
    LSIF,
    ULSIF,
    DensityRatio,
    KDERatio,
    LogisticRatio,
    RuLSIF,
    SubspaceRatio,
    gaussian_kernel,
    median_distance,
)
from estimators.ratios import base, logistic
from estimators.solvers import nonnegative_path

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def kernel(X, centers, width):
    return np.exp(-cdist(X, centers, "sqeuclidean") / (2 * width**2))


def shifted(n_p, n_q, d=1, seed=0):
    """Return N(e₁, I), N(0, I) and the true ratio at the latter."""
    rng = np.random.default_rng(seed)
    p, q = rng.normal(size=(n_p, d)) + np.eye(d)[0], rng.normal(size=(n_q, d))
    return p, q, np.exp(q[:, 0] - 0.5)


def error(weights, truth):
    return np.mean((weights / weights.sum() - truth / truth.sum()) ** 2)


def slsqp(objective, start, bounds, constraints=()):
    options = {"ftol": 1e-14, "maxiter": 2000}
    return optimize.minimize(
        objective, start, jac=True, method="SLSQP", bounds=bounds, constraints=constraints, options=options
    )


def test_kernels_are_exact_far_from_the_origin():
    X = 1e9 + np.random.default_rng(0).normal(size=(41, 3))
    assert_allclose(gaussian_kernel(X, X[:5], 0.7), kernel(X, X[:5], 0.7), atol=1e-12)
    assert median_distance(X) == pytest.approx(np.median(pdist(X)))


def test_kde_ratio_finds_a_gaussian_ratio():
    p, q, _ = shifted(1500, 1500)
    x = np.linspace(-0.5, 1.5, 9)
    assert_allclose(KDERatio().fit(p, q).ratio(x), np.exp(x - 0.5), rtol=0.2)


@pytest.mark.filterwarnings("ignore::estimators.OverlapWarning")
def test_kde_ratio_worsens_with_dimension():
    problems = [[shifted(300, 300, d, seed) for seed in range(3)] for d in (1, 5, 15)]
    errors = [sum(error(KDERatio().fit(p, q).weights_, truth) for p, q, truth in each) for each in problems]
    assert errors == sorted(errors)


@pytest.mark.parametrize(("max_weight", "slack"), [(1000, 0.5), (2.0, 0.01), (3.0, 0.0)])
def test_kmm_solves_its_quadratic_program(max_weight, slack):
    p, q, _ = shifted(80, 40, d=2)
    model = KMM(bandwidth=0.8, max_weight=max_weight, slack=slack, tol=1e-7, standardize=False)
    w = model.fit(p, q).weights_
    K, kappa = kernel(q, q, 0.8), 40 * kernel(q, p, 0.8).mean(axis=1)

    def objective(w):
        return w @ K @ w / 2 - kappa @ w, K @ w - kappa

    mean = optimize.LinearConstraint(np.full(40, 1 / 40), 1 - slack, 1 + slack)
    assert objective(w)[0] == pytest.approx(
        slsqp(objective, np.ones(40), [(0, max_weight)] * 40, mean).fun, rel=1e-6
    )
    assert w.min() >= 0 and w.max() <= max_weight and abs(w.mean() - 1) <= slack + 1e-6
    gradient, low, high = objective(w)[1], w < 1e-5, w > max_weight - 1e-5
    multiplier = gradient[~low & ~high].mean() if abs(w.mean() - 1) > slack - 1e-6 else 0
    assert_allclose(gradient[~low & ~high], multiplier, atol=1e-3)
    assert np.all(gradient[low] > multiplier - 1e-3) and np.all(gradient[high] < multiplier + 1e-3)


def test_kmm_weights_new_points():
    p, q, _ = shifted(500, 500)
    x = np.linspace(-0.5, 1.5, 5)
    assert_allclose(KMM().fit(p, q).ratio(x), np.exp(x - 0.5), rtol=0.3)


def test_quadratic_methods_refuse_before_running_out_of_memory():
    p, q, _ = shifted(10, 200_000)
    with pytest.raises(ValueError, match="at most 10,000 rows, got 200,000"):
        KMM().fit(p, q)
    with pytest.raises(ValueError, match="at most 5,000 rows"):
        KDERatio(n_centers=10**6).fit(p, q)
    with pytest.raises(ValueError, match="at most 5,000 coefficients"):
        LogisticRatio(basis="quadratic").fit(*shifted(10, 10, d=200)[:2])


def test_logistic_ratio_is_exact_for_shifted_gaussians_of_unequal_size():
    p, q, _ = shifted(40_000, 10_000, d=3)
    assert_allclose(np.log(LogisticRatio().fit(p, q).ratio(q[:50])), q[:50, 0] - 0.5, atol=0.1)


def test_logistic_ratio_of_three_samples_matches_scikit_learn_and_the_truth():
    rng = np.random.default_rng(0)
    sizes, means = [3000, 2000, 4000], [0, 1, -1]
    samples = [rng.normal(mean, size=(size, 1)) for mean, size in zip(means, sizes, strict=True)]
    x = np.linspace(-1, 1, 5)[:, None]
    ratios = LogisticRatio(ridge=20, standardize=False).fit_many(samples).mixture_ratios(x)
    peer = LogisticRegression(C=1 / 20, tol=1e-10).fit(np.vstack(samples), np.repeat([0, 1, 2], sizes))
    assert_allclose(ratios * sizes / sum(sizes), peer.predict_proba(x), atol=1e-5)
    assert_allclose(np.log(ratios[:, 1] / ratios[:, 2]), 2 * x.ravel(), atol=0.15)


def test_kliep_reaches_a_generic_solvers_optimum_and_is_sparse():
    p, q, _ = shifted(200, 200, d=2)
    model = KLIEP(n_centers=40, bandwidth=1.0, standardize=False).fit(p, q)
    A, b = kernel(p, model.centers_, 1.0), kernel(q, model.centers_, 1.0).mean(axis=0)
    best = slsqp(
        lambda a: (-np.log(A @ a).mean(), -(1 / (A @ a)) @ A / len(A)),
        np.full(40, 1 / b.sum()),
        [(0, None)] * 40,
        optimize.LinearConstraint(b, 1, 1),
    )
    assert np.log(model.ratio(p)).mean() == pytest.approx(-best.fun, abs=1e-6)
    assert model.ratio(q).mean() == pytest.approx(1)
    assert model.coef_.min() >= 0 and np.sum(model.coef_ > 1e-9) < 20


@pytest.mark.parametrize("seed", range(12))
def test_kliep_meets_its_optimality_condition_on_heavy_tails(seed):
    p, q = np.random.default_rng(seed).standard_cauchy((2, 1000, 1 + seed % 3))
    model = KLIEP().fit(p + 1, q)
    at_p, at_q = (gaussian_kernel(model.scaler_(x), model.centers_, model.bandwidth_) for x in (p + 1, q))
    assert np.max(np.mean(at_p / model.ratio(p + 1)[:, None], axis=0) / at_q.mean(axis=0)) < 1 + 1e-5


@pytest.mark.parametrize("model", [KLIEP(bandwidth=1), LogisticRatio(ridge=1)], ids=repr)
def test_rows_beyond_the_tuning_sample_count(model, monkeypatch):
    p, q, _ = shifted(3000, 3000)
    expected = model.fit(p, q).ratio([0, 1])
    monkeypatch.setattr(base, "TUNING_ROWS", 100)
    monkeypatch.setattr(logistic, "TUNING_ROWS", 100)
    assert_allclose(model.fit(p, q).ratio([0, 1]), expected, rtol=0.03)


@pytest.mark.parametrize("model", [KLIEP(), ULSIF(), LSIF(), LogisticRatio(basis="kernel")], ids=repr)
def test_cross_validation_rejects_absurd_widths(model):
    rng = np.random.default_rng(0)
    model.set_params(bandwidth=[0.003, 0.6, 100], n_centers=30)
    assert model.fit(rng.normal(0, 0.4, 300), rng.normal(size=300)).bandwidth_ == 0.6


@pytest.mark.parametrize("width", [0.3, 1.0, 5.0], ids=["narrow", "medium", "near-singular"])
def test_lsif_path_equals_the_quadratic_program_at_and_between_knots(width):
    p, q, _ = shifted(100, 100)
    model = LSIF(bandwidth=width, ridge=0.01, n_centers=25, standardize=False).fit(p.round(1), q)
    at_p, at_q = kernel(p.round(1), model.centers_, width), kernel(q, model.centers_, width)
    H, h = at_q.T @ at_q / 100 + 1e-6 * np.eye(25), at_p.mean(axis=0)
    factor, knots = np.linalg.cholesky(H), model.path_ridges_
    assert len(knots) > 3 and knots[-1] == 0
    for ridge in [2 * knots[0], *knots, *(knots[1:] + knots[:-1]) / 2]:
        expected = optimize.nnls(factor.T, np.linalg.solve(factor, h - ridge), maxiter=10_000)[0]
        assert_allclose(model.coef_at(ridge), expected, atol=1e-5, rtol=1e-5)


def test_path_of_a_diagonal_problem_is_soft_thresholding():
    knots, solutions = nonnegative_path(2 * np.eye(3), np.array([1.0, 3.0, -1.0]))
    assert_allclose(knots, [3, 1, 0])
    assert_allclose(solutions, [[0, 0, 0], [0, 1, 0], [0.5, 1.5, 0]])


@pytest.mark.parametrize("alpha", [0, 0.4])
def test_least_squares_coefficients_follow_the_formula(alpha):
    p, q, _ = shifted(1500, 2500, d=2)
    model = RuLSIF(alpha=alpha, bandwidth=1, ridge=0.1, standardize=False).fit(p, q)
    at_p, at_q = kernel(p, model.centers_, 1), kernel(q, model.centers_, 1)
    H = alpha * at_p.T @ at_p / len(p) + (1 - alpha) * at_q.T @ at_q / len(q)
    assert_allclose(
        model.coef_, np.linalg.solve(H + 0.1 * np.eye(100), at_p.mean(axis=0)).clip(0), atol=1e-10
    )


def test_rulsif_without_mixing_is_ulsif():
    p, q, _ = shifted(200, 150)
    assert_array_equal(RuLSIF(alpha=0).fit(p, q).weights_, ULSIF().fit(p, q).weights_)


@pytest.mark.parametrize("shift", [0, 1.5])
def test_rulsif_scores_the_relative_pearson_divergence(shift):
    x = np.linspace(-8, 10, 2001)
    p, q = stats.norm.pdf(x, shift), stats.norm.pdf(x)
    truth = np.trapezoid(p**2 / (0.5 * p + 0.5 * q), x) / 2 - 0.5
    a, b = np.random.default_rng(0).normal(size=(2, 2000))
    assert RuLSIF(alpha=0.5).fit(a + shift, b).score(a + shift, b) == pytest.approx(truth, abs=0.02)


def test_subspace_ratio_recovers_a_planted_plane_in_twenty_dimensions():
    rng = np.random.default_rng(0)
    p, q = rng.normal(size=(2, 1500, 20))
    p[:, 0], p[:, 1] = p[:, 0] + 1, 0.4 * p[:, 1]
    truth = np.exp(q[:, 0] - 0.5) * stats.norm.pdf(q[:, 1], scale=0.4) / stats.norm.pdf(q[:, 1])
    mixing = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    model = SubspaceRatio().fit(p @ mixing, q @ mixing)
    assert model.n_components_ == 2
    assert np.sin(subspace_angles(model.components_.T, mixing[:2].T)).max() < 0.3
    assert error(model.weights_, truth) < 0.5 * error(ULSIF().fit(p @ mixing, q @ mixing).weights_, truth)


@pytest.mark.parametrize("d", [1, 5, 10, 20])
def test_density_ratio_beats_uniform_weights(d):
    p, q, truth = shifted(1000, 100, d)
    assert error(DensityRatio().fit(p, q).weights_, truth) < 0.7 * error(np.ones(100), truth)


def test_density_ratio_turns_to_kernels_for_a_mixture_with_unchanged_moments():
    rng = np.random.default_rng(0)
    p, q = rng.choice([-0.95, 0.95], 400) + rng.normal(0, 0.3, 400), rng.normal(size=400)
    model = DensityRatio().fit(p, q)
    assert model.ratio([0])[0] < 0.3 and model.ratio([-1, 1]).min() > 1.5
    assert_array_equal(model.estimator_.ratio(q), model.weights_)
