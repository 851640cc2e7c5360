import numpy as np
import pytest
from numpy.testing import assert_allclose

from estimators.bayes import KernelBayesRule, KernelMean
from tests.estimators.bayes.naive import bayes_weights, rmse

SETTINGS = {
    "state_bandwidth": 0.8,
    "observation_bandwidth": 1.2,
    "prior_ridge": 1e-3,
    "posterior_ridge": 1e-6,
}


def gaussian_problem(n, d, seed):
    """Examples are N(0, I); the prior has another mean and half the spread; the noise is 0.5."""
    rng = np.random.default_rng(seed)
    x, centre = rng.normal(size=(n, d)), np.full(d, 0.8 / np.sqrt(d))
    draws, observations = rng.normal(centre, 0.5, size=(1000, d)), rng.normal(centre, 0.5**0.5, size=(50, d))
    return x, rng.normal(x, 0.5), draws, observations, (centre + observations) / 2


def default_error(n, d, seed):
    """Return the error of the posterior mean, in posterior standard deviations."""
    x, y, draws, observations, exact = gaussian_problem(n, d, seed)
    return rmse(KernelBayesRule().fit(x, y).predict(observations, draws), exact) / 0.125**0.5


@pytest.mark.parametrize(("n", "d", "max_rank"), [(200, 3, 300), (500, 5, None)])
def test_weights_match_the_formula(n, d, max_rank):
    x, y, draws, observations, _ = gaussian_problem(n, d, 0)
    rule = KernelBayesRule(**SETTINGS, max_rank=max_rank, standardize=False).fit(x, y)
    expected = bayes_weights(x, y, draws, observations[0], **SETTINGS)
    assert_allclose(rule.posterior(observations[0], draws).weights, expected, atol=1e-6)
    assert_allclose(rule.predict(observations, draws)[0], expected @ x, atol=1e-5)


def test_low_rank_is_close_to_exact():
    x, y, draws, observations, _ = gaussian_problem(1200, 3, 0)
    low, exact = (KernelBayesRule(**SETTINGS, max_rank=rank).fit(x, y) for rank in (300, None))
    assert 1e-6 < rmse(low.predict(observations, draws), exact.predict(observations, draws)) < 0.01


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("d", [1, 2, 5, 10])
def test_defaults_find_the_gaussian_posterior_mean(d, seed):
    # Ignoring the prior is about 0.8 off, and ignoring the observation 1.0.
    assert default_error(800, d, seed) < 0.45


def test_error_falls_with_more_examples():
    few, more, most = (np.mean([default_error(n, 1, seed) for seed in range(5)]) for n in (50, 400, 5000))
    assert few > 1.5 * more > 2.25 * most


def test_units_do_not_matter():
    x, y, draws, observations, _ = gaussian_problem(200, 2, 0)
    scale, offset = np.array([1e-6, 1e6]), np.array([1.0, -1e9])
    plain = KernelBayesRule().fit(x, y).posterior(observations[0], draws)
    rule = KernelBayesRule().fit(x * scale + offset, y / scale)
    rescaled = rule.posterior(observations[0] / scale, draws * scale + offset)
    assert_allclose(rescaled.weights, plain.weights, atol=1e-5)


def test_a_weighted_prior_picks_between_two_explanations():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1500)
    rule = KernelBayesRule().fit(x, rng.normal(x**2, 0.2))
    assert rule.posterior(1.0).probability(lambda x: x > 0) == pytest.approx(0.5, abs=0.1)
    leaning = rule.posterior(1.0, KernelMean(x, np.where(x > 0, 4, 1)))
    assert leaning.probability(lambda x: x > 0) == pytest.approx(0.8, abs=0.1)
    assert leaning.point_estimate() == pytest.approx(1, abs=0.15)


def test_far_from_the_examples():
    x, y, draws, *_ = gaussian_problem(300, 1, 0)
    rule = KernelBayesRule().fit(x, y)
    assert_allclose(rule.posterior(3e38, draws).mean(), draws.mean(), atol=0.05)
    assert np.abs(rule.predict(np.linspace(-30, 30, 601), draws)).max() < 2 * np.abs(x).max()
    with pytest.warns(UserWarning, match="prior lies outside"):
        assert_allclose(rule.posterior(1.0, draws + 100).weights, rule.posterior(1.0).weights, atol=1e-12)
