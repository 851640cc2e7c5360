"""One suite for every `fit(numerator, denominator)`, a signature that scikit-learn's checks cannot call."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import estimators
from estimators import OverlapWarning, RatioEstimator, effective_sample_size

pytestmark = pytest.mark.filterwarnings("error")

EXPORTS = [getattr(estimators, name) for name in estimators.__all__]
CLASSES = [
    c for c in EXPORTS if isinstance(c, type) and issubclass(c, RatioEstimator) and c is not RatioEstimator
]
MODELS = [cls() for cls in CLASSES] + [estimators.LogisticRatio(basis="kernel", n_centers=20)]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


def samples(n_p=60, n_q=60, d=2):
    rng = np.random.default_rng(0)
    return rng.normal(0.6, 0.8, (n_p, d)), rng.normal(size=(n_q, d))


def test_the_suite_finds_every_estimator():
    assert len(CLASSES) == 9


def test_fit_is_repeatable_picklable_and_leaves_its_inputs_alone(model):
    p, q = samples()
    p.flags.writeable = q.flags.writeable = False
    settings = model.get_params()
    expected = clone(model).fit(p, q).ratio(q)
    model.fit(q[:30, :1], p[:20, :1]).fit(p, q)
    assert model.get_params() == settings
    assert_array_equal(pickle.loads(pickle.dumps(model)).ratio(q), expected)
    assert_allclose(model.ratio(q[:1]), expected[:1], rtol=1e-6)
    weights = model.weights_
    assert weights.shape == (60,) and weights.min() >= 0
    assert model.effective_sample_size_ == pytest.approx(weights.sum() ** 2 / (weights @ weights))


def test_one_feature_gives_a_useful_ratio_on_new_rows(model):
    p, q = np.random.default_rng(0).normal([[0.6], [0]], size=(2, 2300))
    model.fit(p[:300], q[:300])
    # The true divergence is 0.217.
    assert 0.1 < model.score(p[300:], q[300:]) < 0.27


def test_units_and_constant_columns_change_nothing(model):
    p, q = samples()
    expected = clone(model).fit(p, q).ratio(q)
    p, q = (np.c_[x * [1e6, 0.01] + [0, 1e6], np.full(len(x), 0.1)] for x in (p, q))
    assert_allclose(model.fit(p, q).ratio(q), expected, atol=0.02, rtol=0.02)


@pytest.mark.parametrize(
    ("n_p", "n_q", "spoil"),
    [(80, 80, lambda x: x[:, [0, 0, 1]]), (80, 80, np.round), (600, 25, np.array), (25, 600, np.array)],
    ids=["duplicated column", "ties", "few denominator rows", "few numerator rows"],
)
def test_awkward_data_still_moves_the_mean_towards_the_numerator(model, n_p, n_q, spoil):
    p, q = map(spoil, samples(n_p, n_q))
    weighted = np.average(q, axis=0, weights=model.fit(p, q).weights_)
    assert np.linalg.norm(weighted - p.mean(axis=0)) < 0.8 * np.linalg.norm(q.mean(axis=0) - p.mean(axis=0))


def test_identical_constant_samples_get_equal_weights(model):
    assert_allclose(model.fit(np.ones((30, 2)), np.ones((20, 2))).weights_, 1, atol=0.05)


def test_two_rows_are_enough(model):
    with warnings.catch_warnings(action="ignore", category=OverlapWarning):
        assert np.isfinite(model.fit(*samples(2, 2, 3)).weights_).all()


def test_disjoint_samples_warn_and_stay_finite(model):
    p, q = samples()
    with pytest.warns(OverlapWarning, match="barely overlap"):
        model.fit(p + 100, q)
    assert np.isfinite(model.ratio(np.vstack([p + 100, q, 1e6 * q]))).all()


def test_dataframe_columns_must_match(model):
    p, q = (pd.DataFrame(x, columns=["flow", "temp"]) for x in samples(20, 20))
    with pytest.raises(ValueError, match="same order"):
        model.fit(p, q[["temp", "flow"]])
    assert_array_equal(model.fit(p, q).ratio(q), model.ratio(q.to_numpy()))
    with pytest.raises(ValueError, match="same order"):
        model.ratio(q[["temp", "flow"]])
    with pytest.raises(ValueError, match="has 1 columns, but the model was fitted on 2"):
        model.ratio(np.ones(5))


def test_bad_input_names_its_cause(model):
    good = samples()[0]
    with pytest.raises(NotFittedError):
        model.ratio(good)
    for bad, cause in [
        (pd.DataFrame({"a": [1, 2], "b": [3, np.nan]}), "denominator has NaN .* row 1, column b"),
        ([[1, 2], [np.inf, 3]], "NaN or infinity"),
        (np.empty((0, 2)), "denominator is empty"),
        (good[:1], "at least 2 rows"),
        (good[:, :1], "numerator has 2 columns and denominator has 1"),
        ([["a", "b"], ["c", "d"]], "real numbers"),
        (good * 1j, "real numbers"),
        (good[None], "must have shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(good, bad)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bandwidth", -1),
        ("bandwidth", "wide"),
        ("ridge", []),
        ("n_centers", 0),
        ("alpha", 1),
        ("basis", "cubic"),
        ("slack", -1),
        ("max_weight", 0.5),
        ("n_components", 3),
        ("candidates", []),
    ],
)
def test_bad_settings_are_named(name, value):
    owners = [clone(model) for model in MODELS if name in model.get_params()]
    assert owners
    for model in owners:
        with pytest.raises(ValueError, match=name):
            model.set_params(**{name: value}).fit(*samples())


def test_effective_sample_size_of_no_weight_is_zero():
    assert effective_sample_size([0, 0]) == 0
