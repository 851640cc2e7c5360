import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from estimators.bayes import KernelMean

GRID = np.linspace(-8, 10, 2001)


@pytest.fixture
def gaussian():
    return KernelMean(GRID, norm.pdf(GRID, 1, 1.5), bandwidth=0.7)


def test_closed_forms_for_a_gaussian(gaussian):
    x, variance = np.array([-2.0, 1.0, 3.0]), 1.5**2 + 0.7**2
    assert_allclose(
        gaussian(x), 0.7 / np.sqrt(variance) * np.exp(-((x - 1) ** 2) / (2 * variance)), rtol=1e-6
    )
    assert_allclose(
        [gaussian.mean(), gaussian.std(), gaussian.point_estimate()], [[1], [1.5], [1]], atol=1e-3
    )
    assert gaussian.expectation(lambda x: np.cos(x[:, 0])) == pytest.approx(np.cos(1) * np.exp(-1.125))
    assert gaussian.probability(lambda x: x > 2.5) == pytest.approx(norm.sf(1), abs=1e-3)
    # Stein's lemma: Cov[x, g(x)] = σ² E[g′(x)].
    assert_allclose(gaussian.covariance(g=np.sin), [[2.25 * np.cos(1) * np.exp(-1.125)]], rtol=1e-5)


def test_covariance_defaults_to_the_points():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(50, 3)), rng.random(50)
    assert_allclose(KernelMean(points, weights).covariance(), np.cov(points.T, aweights=weights, bias=True))


@pytest.mark.parametrize("n", [100, 1000])
def test_herding_beats_random_draws(gaussian, n):
    sample = gaussian.sample(n)
    assert abs(sample.mean() - 1) < 0.25 * 1.5 / np.sqrt(n)
    assert abs(sample.std() - 1.5) < 0.5 * 1.5 / np.sqrt(2 * n)


def test_herding_honours_negative_weights():
    signed = KernelMean(
        GRID, norm.pdf(GRID) - 0.2 * np.cos(2 * GRID) * norm.pdf(GRID, 4, 2) * np.sign(GRID - 4)
    )
    clipped = KernelMean(GRID, np.maximum(signed.weights, 0))
    assert abs(signed.sample(200).mean() - signed.mean()) < abs(clipped.mean() - signed.mean()) / 2


def test_negative_weights_never_give_an_impossible_summary():
    signed = KernelMean([-1, 0, 1], [-0.2, 1.4, -0.2])
    assert (signed.std(), signed.point_estimate()) == (0, 0)
    assert (signed.probability(lambda x: x > 0), signed.probability(lambda x: x == 0)) == (0, 1)
    assert not signed.sample(5).any()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_point_estimate_takes_the_larger_mode_in_any_units(scale):
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(-5, 0.3, 300), rng.normal(5, 0.3, 700)])
    mixture = KernelMean(np.column_stack([scale * values, np.full(1000, 0.1)]))
    assert_allclose(mixture.point_estimate() / [scale, 1], [5, 0.1], rtol=0.02)
    assert np.mean(mixture.sample(50)[:, 0] > 0) == pytest.approx(0.7, abs=0.03)
