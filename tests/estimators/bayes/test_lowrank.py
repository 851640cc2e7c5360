import numpy as np
import pytest
from numpy.testing import assert_allclose

from estimators.lowrank import pivoted_cholesky
from tests.estimators.bayes.naive import gram


@pytest.mark.parametrize(("d", "width"), [(1, 3.0), (2, 0.5), (10, 2.0), (3, 1e-3)])
def test_uncapped_features_give_the_gram_matrix(d, width):
    x = np.random.default_rng(d).normal(size=(400, d))
    features, feature_map = pivoted_cholesky(x, width, None)
    assert_allclose(features @ features.T, gram(x, x, width), atol=2e-8)
    assert_allclose(feature_map(x), features, atol=1e-7)


def test_features_extend_to_new_points_and_to_weighted_sums():
    rng = np.random.default_rng(0)
    x, new, weights = rng.normal(size=(1000, 2)), rng.uniform(-1, 1, size=(3000, 2)), rng.normal(size=3000)
    features, feature_map = pivoted_cholesky(x, 1.0)
    assert features.shape[1] < 200
    assert_allclose(feature_map(new) @ features.T, gram(new, x, 1.0), atol=1e-7)
    assert_allclose(feature_map.embed(new, weights), weights @ feature_map(new), atol=1e-6)


def test_a_capped_rank_is_spent_on_the_bulk_and_not_on_outliers():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.normal(size=(1900, 2)), rng.normal(0, 1000, size=(100, 2))])
    features, _ = pivoted_cholesky(x, 1.0, 80)
    assert features.shape == (2000, 80)
    assert np.abs(features @ features.T - gram(x, x, 1.0))[:1900, :1900].mean() < 0.005


def test_repeated_rows_add_no_rank():
    assert pivoted_cholesky(np.tile([[0.0], [1.0], [5.0]], (200, 1)), 1.0)[0].shape == (600, 3)
