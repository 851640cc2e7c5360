import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.optimize import approx_fprime
from sklearn.datasets import make_friedman1
from sklearn.decomposition import FastICA
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from estimators import LICA, LSDR, SMIFeatureSelector, causal_direction, gaussian_kernel, mutual_information
from estimators.dependence.smi import SMI
from estimators.projections import projection_gradient
from estimators.ratios.subspace import _Divergence


@pytest.mark.parametrize("rho", [0, 0.3, 0.6])
def test_information_of_gaussians(rho):
    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    y = rho * x + np.sqrt(1 - rho**2) * noise
    assert mutual_information(x, y, n_centers=100) == pytest.approx(
        -np.log(1 - rho**2) / 2, rel=0.15, abs=0.01
    )
    squared = mutual_information(x, y, method="lsmi", n_centers=50)
    assert squared == pytest.approx(rho**2 / (2 * (1 - rho**2)), rel=0.15, abs=0.01)


@pytest.mark.parametrize(("method", "truth"), [("mlmi", np.log(3)), ("lsmi", 1.0)])
def test_information_about_labels_that_x_determines(method, truth):
    rng = np.random.default_rng(0)
    codes = np.arange(600) % 3
    x, labels = np.exp(10 * codes + rng.normal(size=600)), np.array(["b", "a", "c"])[codes]
    assert mutual_information(x, labels, method=method, discrete_y=True) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("method", ["mlmi", "lsmi"])
def test_constant_and_independent_columns_share_nothing(method):
    x, y = np.random.default_rng(0).normal(size=(2, 300, 5))
    assert mutual_information(x, y, method=method, n_centers=50) < 0.05
    assert mutual_information(x, np.ones(300), method=method, n_centers=50) < 1e-6


def test_factorised_estimate_equals_least_squares_over_all_pairs():
    x, noise = np.random.default_rng(0).normal(size=(2, 30, 1))
    y = x + noise
    a, b = (k - k.mean(axis=0) for k in (gaussian_kernel(v, v[:4], 0.7) for v in (x, y)))
    pairs = np.array([np.kron(u, v) for u in a for v in b])
    H, h = pairs.T @ pairs / 900, pairs[::31].mean(axis=0)
    coef = np.linalg.solve(H + 0.01 * np.eye(16), h)
    smi = SMI(4, 0.7, 0.01)
    assert smi.value(smi.basis(x), smi.basis(y)) == pytest.approx(h @ coef - coef @ H @ coef / 2)


@pytest.mark.parametrize("target", ["information", "divergence"])
def test_gradients_match_finite_differences(target):
    rng = np.random.default_rng(0)
    X, W, smi = rng.normal(size=(60, 3)), rng.normal(size=(3, 2)), SMI(10)
    other = X[:, :1] ** 2

    def objective(W):
        if target == "divergence":
            return _Divergence(X[:25] + 1, X[25:])(W)
        value, pull = smi.pull(smi.basis(X @ W), smi.basis(other))
        return value, projection_gradient(W, X, X[:10], pull, smi.width)

    numeric = approx_fprime(W.ravel(), lambda w: objective(w.reshape(3, 2))[0])
    assert_allclose(objective(W)[1].ravel(), numeric, atol=1e-5)


def test_selector_finds_an_xor_pair_in_a_pipeline():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 12)), columns=list("abcdefghijkl"))
    y = (X["d"] > 0) ^ (X["h"] > 0)
    pipeline = make_pipeline(SMIFeatureSelector(), DecisionTreeClassifier()).fit(X, y)
    assert pipeline[0].get_feature_names_out().tolist() == ["d", "h"]


def test_selector_finds_friedmans_five_features():
    assert SMIFeatureSelector(5).fit(*make_friedman1(500, random_state=0)).get_support(True).tolist() == [
        0,
        1,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize(
    ("size", "response"),
    [
        (1, lambda X, noise: X[:, 0] * noise),
        (2, lambda X, noise: X[:, 0] ** 2 + np.sin(2 * X[:, 1]) + noise / 5),
    ],
    ids=["in the variance", "in a curved mean"],
)
def test_lsdr_finds_the_subspace(size, response):
    rng = np.random.default_rng(0)
    sources, mixing = rng.normal(size=(600, 7)), rng.normal(size=(7, 8)) * np.logspace(-2, 3, 8)
    model = LSDR(size).fit(sources @ mixing, response(sources, rng.normal(size=600)))
    found = model.transform(sources @ mixing)
    assert np.sin(subspace_angles(found, sources[:, :size])).max() < 0.2


def amari_index(product):
    share = np.abs(product)
    excess = sum((share.sum(axis) / share.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * len(share) * (len(share) - 1))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("draw", "share_of_fastica"),
    [
        (lambda rng, size: rng.uniform(size=size), 1.5),
        (lambda rng, size: rng.laplace(size=size), 1.5),
        (lambda rng, size: (rng.random(size) < 0.21) + rng.normal(0, 0.15, size), 0.5),
    ],
    ids=["uniform", "laplace", "skewed without kurtosis"],
)
def test_lica_unmixes_beside_fastica(draw, share_of_fastica):
    rng = np.random.default_rng(0)
    indices = []
    for _ in range(3):
        sources, mixing = draw(rng, (1000, 3)), rng.normal(size=(3, 3))
        fits = [model.fit(sources @ mixing.T) for model in (LICA(), FastICA(random_state=0))]
        indices.append([amari_index(model.components_ @ mixing) for model in fits])
    ours, fastica = np.mean(indices, axis=0)
    assert ours < min(0.06, share_of_fastica * fastica)


@pytest.mark.parametrize(
    "mechanism", [lambda x: x, lambda x: x**3, lambda x: np.sin(3 * x)], ids=["line", "cube", "sine"]
)
@pytest.mark.parametrize("noise", ["uniform", "exponential"])
def test_causal_direction_under_additive_noise(mechanism, noise):
    rng = np.random.default_rng(0)
    cause = rng.uniform(-1, 1, 400)
    effect = 50 * (mechanism(cause) + getattr(rng, noise)(size=400))
    result = causal_direction(cause, effect, n_permutations=199)
    assert result.direction == "x->y" and result.p_value_xy > 0.01 >= result.p_value_yx > 0
    assert causal_direction(effect, cause, n_permutations=19).direction == "y->x"


def test_a_gaussian_line_fits_both_ways():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    assert min(causal_direction(x, x + noise)[1:]) > 0.05


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: mutual_information(x, x[1:]), "x has 20 rows and y has 19"),
        (lambda x: mutual_information(x, x * np.nan), "y has NaN"),
        (lambda x: mutual_information(x, x * np.nan, discrete_y=True), "missing labels"),
        (lambda x: mutual_information(x, x, method="knn"), "method must be one of"),
        (lambda x: causal_direction(x, 0 * x), "y must be a single column that is not constant"),
        (lambda x: LICA(2).fit(np.c_[x, 2 * x]), "only 1 usable"),
        (lambda x: LSDR().fit(np.ones((20, 2)), x), "Every column is constant"),
        (lambda x: SMIFeatureSelector(3).fit(np.c_[x, x], x), "n_features_to_select is 3"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(np.arange(20.0))
