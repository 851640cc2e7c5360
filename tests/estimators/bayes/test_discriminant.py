import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from estimators.bayes import KernelFDA
from estimators.kernels import gaussian_kernel, median_distance
from tests.estimators.bayes.naive import gram


def rings(n, count, seed):
    rng = np.random.default_rng(seed)
    ring, angle = rng.integers(count, size=n), rng.uniform(0, 2 * np.pi, n)
    return rng.normal(1 + 2 * ring, 0.2)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), ring


def test_separates_concentric_rings():
    (x, y), (x_test, y_test) = rings(300, 3, 0), rings(300, 3, 1)
    model = KernelFDA().fit(x, y)
    assert model.transform(x_test).shape == (300, 2)
    assert model.score(x_test, y_test) > 0.99
    assert LinearDiscriminantAnalysis().fit(x, y).score(x_test, y_test) < 0.6


def test_two_classes_match_the_dual_formula():
    x, y = rings(80, 2, 0)
    kernel, same = gram(x, x, 1.0), y[:, None] == y
    within = (np.eye(80) - same / same.sum(axis=0)) / 80
    contrast = y / y.sum() - (1 - y) / (1 - y).sum()
    expected = kernel @ np.linalg.solve(within @ kernel + 0.01 * np.eye(80), contrast)
    found = KernelFDA(bandwidth=1.0, ridge=0.01, standardize=False).fit_transform(x, y)[:, 0]
    assert abs(np.corrcoef(found, expected)[0, 1]) == pytest.approx(1, abs=1e-9)


def test_works_inside_scikit_learn():
    assert cross_val_score(KernelFDA(), *load_iris(return_X_y=True), cv=3).mean() > 0.93


def test_our_kernel_serves_kernel_pca_and_svms():
    (x, y), (x_test, y_test) = rings(200, 2, 0), rings(200, 2, 1)
    train, test = (gaussian_kernel(rows, x, median_distance(x) / 2) for rows in (x, x_test))
    assert SVC(kernel="precomputed").fit(train, y).score(test, y_test) == 1
    components = KernelPCA(3, kernel="precomputed").fit(train).transform(test)
    assert LinearDiscriminantAnalysis().fit(components, y_test).score(components, y_test) == 1
