import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_moons
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from estimators import RatioOutlierDetector, change_points, change_scores
from estimators.detection.significance import _aic

METHODS = ["ulsif", "kliep", "novelty"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("load", "normal"), [(load_breast_cancer, [1]), (load_iris, [0, 1]), (load_digits, [3, 8])]
)
def test_outlier_auc_beside_lof_and_one_class_svm(method, load, normal):
    X, y = load(return_X_y=True)
    rng = np.random.default_rng(0)
    inliers = rng.permutation(X[np.isin(y, normal)])
    train, rest = inliers[::2], inliers[1::2]
    test = np.vstack([rest, rng.permutation(X[~np.isin(y, normal)])[:20]])

    def auc(model):
        return roc_auc_score(np.arange(len(test)) < len(rest), model.score_samples(test))

    peers = [
        auc(make_pipeline(StandardScaler(), peer).fit(train))
        for peer in (LocalOutlierFactor(novelty=True), OneClassSVM())
    ]
    for candidates in (test, None):
        assert auc(RatioOutlierDetector(method=method).fit(train, candidates=candidates)) > max(
            0.75, np.mean(peers) - 0.07
        )


@pytest.mark.parametrize("method", METHODS)
def test_false_alarm_rate_holds_on_new_inliers_and_far_rows_keep_their_order(method):
    train, fresh = np.split(np.random.default_rng(0).normal(size=(4400, 10)), [400])
    detector = RatioOutlierDetector(method=method, false_alarm_rate=0.05).fit(train)
    assert 0.02 < np.mean(detector.predict(fresh) == -1) < 0.08
    scores = detector.decision_function(np.outer([5, 1e3, 1e6], np.ones(10)))
    assert 0 > scores[0] > scores[1] > scores[2] > -np.inf


def test_a_low_false_alarm_rate_holds_on_a_long_sample():
    train, fresh = np.random.default_rng(0).normal(size=(2, 50_000, 8))
    detector = RatioOutlierDetector(false_alarm_rate=0.002, n_centers=50).fit(train)
    assert np.mean(detector.predict(fresh) == -1) == pytest.approx(0.002, rel=0.3)


def test_a_gap_between_clusters_and_a_constant_column_that_moves_are_outliers():
    rng = np.random.default_rng(0)
    inliers = np.c_[rng.choice([-5, 5], 400) + rng.normal(size=400), np.zeros(400)]
    assert RatioOutlierDetector().fit(inliers).predict([[5, 0], [0, 0], [5, 0.001]]).tolist() == [1, -1, -1]


def test_the_hollow_of_a_curve_is_an_outlier():
    detector = RatioOutlierDetector().fit(make_moons(1000, noise=0.07, random_state=0)[0])
    assert detector.predict([[0, 1], [-0.45, 0.2], [1.45, 0.3]]).tolist() == [1, -1, -1]


def planted(kind):
    """The four series of Liu et al., changing at rows 200, 400 and 600."""
    a, b = np.random.default_rng(1).normal(size=(2, 800))
    odd = np.arange(800) // 200 % 2
    return {
        "jumping mean": lfilter([1], [1, -0.6, 0.5], a + 2 * odd),
        "scaling variance": lfilter([1], [1, -0.6, 0.5], a * (1 + 3 * odd)),
        "switching covariance": np.c_[a, (1.7 * odd - 0.85) * a + 0.5 * b],
        "changing frequency": np.sin(np.cumsum(0.3 + 1.2 * odd)) + 0.3 * a,
    }[kind]


KINDS = ["jumping mean", "scaling variance", "switching covariance", "changing frequency"]


@pytest.mark.parametrize("kind", KINDS)
def test_change_points_are_found_and_counted(kind):
    assert_allclose(change_points(planted(kind), window=60), [200, 400, 600], atol=12)


@pytest.mark.parametrize("method", ["rulsif", "kliep"])
@pytest.mark.parametrize("kind", KINDS)
def test_scores_at_changes_exceed_all_those_far_from_any(kind, method):
    scores = change_scores(planted(kind), method=method, step=4)
    far = np.abs(np.arange(800) % 200 - 100) < 45
    assert scores[[200, 400, 600]].min() > np.nanmax(scores[far])
    assert np.isnan(scores[:52]).all() and np.isnan(scores[53])


def test_score_follows_its_definition():
    x = np.random.default_rng(0).normal(size=40) + 2 * (np.arange(40) % 2) + (np.arange(40) > 30)
    z = (x - x.mean()) / x.std() / np.sqrt(2)

    def divergence(p, q):
        at_p, at_q = (np.exp(-((rows[:, None] - p) ** 2) / 2) for rows in (p, q))
        coef = np.linalg.solve(
            (0.1 * at_p.T @ at_p + 0.9 * at_q.T @ at_q) / 20 + 0.1 * np.eye(20), at_p.mean(axis=0)
        )
        return np.mean(at_p @ coef - 0.05 * (at_p @ coef) ** 2 - 0.45 * (at_q @ coef) ** 2) - 0.5

    expected = divergence(z[:20], z[20:]) + divergence(z[20:], z[:20])
    assert change_scores(x, 20, lag=1, bandwidth=1, ridge=0.1)[20] == pytest.approx(expected)


def test_wandering_channels_do_not_hide_a_step():
    series = np.random.default_rng(0).normal(size=(1000, 4))
    series[:, 1:] = series[:, 1:].cumsum(axis=0)
    series[500:, 0] += 4
    assert_allclose(change_points(series), [500], atol=3)


def test_steady_series_have_no_change_points():
    noise = np.random.default_rng(0).standard_t(4, size=(1500, 3))
    for series in (noise, lfilter([1], [1, -0.9], noise[:, 0]), noise[:, 1].cumsum(), np.full(300, 1e9)):
        assert change_points(series).size == 0


def test_short_wandering_series_seldom_have_a_change_point():
    walks = np.random.default_rng(0).normal(size=(50, 400)).cumsum(axis=1)
    assert sum(change_points(walk).size > 0 for walk in walks) <= 2


def test_regimes_little_longer_than_the_window_are_all_found():
    series = np.random.default_rng(0).normal(size=700) + 2 * (np.arange(700) // 70 % 2)
    assert_allclose(change_points(series), np.arange(70, 700, 70), atol=8)


def test_aic_of_each_order_equals_least_squares():
    z = np.column_stack([np.ones(60), np.random.default_rng(0).normal(size=(60, 4))])
    squares = [np.linalg.lstsq(z[:, : order + 1], z[:, -1])[1][0] for order in range(4)]
    expected = [60 * np.log(total / (59 - order)) + 2 * order for order, total in enumerate(squares)]
    assert_allclose(_aic(z.T @ z, 60), expected, atol=1e-6)


def test_units_do_not_matter_and_the_count_can_be_given():
    series, shares = planted("switching covariance"), []
    assert_allclose(change_points(series * [1e6, 1e-3] + 1e6, progress=shares.append), change_points(series))
    assert shares[-1] == 1
    assert len(change_points(series, n_changes=2)) == 2


@pytest.mark.parametrize(
    ("series", "settings", "cause"),
    [
        (np.ones(60), {}, r"window of 50\) needs at least 104 rows"),
        (np.full(200, np.nan), {}, "NaN"),
        (np.ones(200), {"window": 2}, "window must be"),
        (np.ones(200), {"significance": 0}, "significance must be"),
    ],
)
def test_bad_series_name_their_cause(series, settings, cause):
    with pytest.raises(ValueError, match=cause):
        change_points(series, **settings)
