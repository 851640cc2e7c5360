import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from estimators.kernels import gaussian_kernel, kernel_mean, squared_distances


def test_distances_and_kernels_hold_in_batches_far_from_the_origin():
    X, Y = 1e9 + np.random.default_rng(0).normal(size=(2, 4, 20, 3))
    expected = np.array([cdist(x, y[:7], "sqeuclidean") for x, y in zip(X, Y, strict=True)])
    assert_allclose(squared_distances(X, Y[:, :7]), expected, atol=1e-12)
    assert_allclose(gaussian_kernel(X, Y[:, :7], 2.0), np.exp(-expected / 8))


@pytest.mark.parametrize("n_points", [1, 9000])
def test_kernel_mean_sums_every_block(n_points):
    rng = np.random.default_rng(0)
    X, points, weights = rng.normal(size=(30, 2)), rng.normal(size=(n_points, 2)), rng.normal(size=n_points)
    values = np.exp(-cdist(X, points, "sqeuclidean") / 2)
    assert_allclose(kernel_mean(X, points, 1.0, weights), values @ weights)
    assert_allclose(kernel_mean(X, points, 1.0), values.mean(axis=1))
