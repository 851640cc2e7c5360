from itertools import combinations

import numpy as np
import pytest
from scipy.signal import lfilter

from estimators.bayes import hsic_test, mmd_test, permutation
from tests.estimators.bayes.naive import gram

both = pytest.mark.parametrize("run", [mmd_test, hsic_test])


def naive_mmd(x, y, width):
    return gram(x, x, width).mean() - 2 * gram(x, y, width).mean() + gram(y, y, width).mean()


def naive_hsic(x, y, width):
    centring = np.eye(len(x)) - 1 / len(x)
    return np.trace(gram(x, x, width) @ centring @ gram(y, y, width) @ centring) / len(x) ** 2


def rejections(run, draw, repeats, **options):
    rng = np.random.default_rng(0)
    results = [run(*draw(rng), n_permutations=39, random_state=rng, **options) for _ in range(repeats)]
    return np.mean([result.p_value <= 0.05 for result in results])


@pytest.mark.parametrize(("run", "naive"), [(mmd_test, naive_mmd), (hsic_test, naive_hsic)])
@pytest.mark.parametrize(("d", "exact_rows", "tolerance"), [(1, 4000, 1e-6), (6, 4000, 1e-9), (3, 0, 0.03)])
def test_statistic_matches_its_definition(run, naive, d, exact_rows, tolerance, monkeypatch):
    monkeypatch.setattr(permutation, "EXACT_ROWS", exact_rows)
    x, noise = np.random.default_rng(0).normal(size=(2, 300, d))
    y = x**2 + noise
    result = run(x, y, bandwidth=1.5, standardize=False, n_permutations=9)
    assert result.statistic == pytest.approx(naive(x, y, 1.5), rel=tolerance)


def test_p_value_matches_enumerating_every_split():
    pooled = np.random.default_rng(3).normal(size=(9, 1)) + (np.arange(9) < 4)[:, None]
    splits = [
        naive_mmd(pooled[list(c)], np.delete(pooled, c, axis=0), 1.0) for c in combinations(range(9), 4)
    ]
    result = mmd_test(pooled[:4], pooled[4:], bandwidth=1.0, standardize=False, n_permutations=20_000)
    assert result.p_value == pytest.approx(np.mean(np.array(splits) >= splits[0] - 1e-12), abs=0.01)


def test_hsic_permutes_gram_matrices_and_features_alike(monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(2, 150, 6))
    from_gram_matrices = hsic_test(x, y, n_permutations=250).p_value
    monkeypatch.setattr(permutation, "HSIC_RANK", 200)
    assert 0.02 < from_gram_matrices == hsic_test(x, y, n_permutations=250).p_value < 0.98


@both
def test_size_is_five_percent(run):
    assert 0.03 <= rejections(run, lambda rng: rng.standard_t(3, size=(2, 30, 2)), 1000) <= 0.07


def test_power_where_means_and_correlations_see_nothing():
    def ring(rng):
        angle = rng.uniform(0, 2 * np.pi, 100)
        return rng.normal([np.cos(angle), np.sin(angle)], 0.1)

    assert rejections(mmd_test, lambda rng: (rng.normal(size=100), rng.normal(0, 2, size=70)), 50) > 0.9
    assert rejections(hsic_test, ring, 50) > 0.9


@both
def test_blocks_keep_the_size_on_autocorrelated_series(run):
    def series(rng):
        return lfilter([1], [1, -0.8], rng.normal(size=(2, 250)))[:, 50:]

    assert rejections(run, series, 60) > 0.25
    assert rejections(run, series, 200, block_size="auto") < 0.1


@both
def test_blocks_keep_power_and_p_is_never_zero(run):
    x = lfilter([1], [1, -0.5], np.random.default_rng(0).normal(size=403))
    assert run(x, x + 2, block_size=10, n_permutations=149).p_value == 1 / 150


@both
def test_independent_rows_get_no_blocks_and_units_do_not_matter(run):
    x, y = np.random.default_rng(0).normal(size=(2, 80, 2))
    plain, rescaled = run(x, y), run(x * [1e6, 0.01] + 1e7, y * [1e6, 0.01] + 1e7, block_size="auto")
    assert (rescaled.block_size, rescaled.p_value) == (1, plain.p_value)


@both
def test_constant_data_is_no_evidence(run):
    assert run(np.full(20, 0.1), np.full(20, 0.1), block_size="auto").p_value == 1
