import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_moons
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from estimators import (
    LSCDE,
    LSPC,
    ImportanceWeighted,
    MultiTaskWeighted,
    importance_weighted_aic,
    select_queries,
)


def cubic(rng, n, mean=0.5, sd=0.5):
    """Shimodaira's problem: a straight line is fitted to y = x³ − x, and tested around 0."""
    x = rng.normal(mean, sd, (n, 1))
    return x, (x**3 - x).ravel() + rng.normal(0, 0.3, n)


def true_importance(x):
    return (stats.norm.pdf(x, 0, 0.3) / stats.norm.pdf(x, 0.5, 0.5)).ravel()


@pytest.mark.parametrize("criterion", ["cv", "aic"])
def test_weighting_lowers_a_misspecified_lines_test_error(criterion):
    rng = np.random.default_rng(0)
    (X, y), (X_test, y_test) = cubic(rng, 300), cubic(rng, 500, 0, 0.3)
    model = ImportanceWeighted(LinearRegression(), criterion=criterion).fit(X, y, X_test)
    errors = [np.mean((m.predict(X_test) - y_test) ** 2) for m in (model, LinearRegression().fit(X, y))]
    assert errors[0] < 0.5 * errors[1]
    assert model.flattening_ > 0.5 and 50 < model.effective_sample_size_ < 250


def test_weighted_cross_validation_is_nearly_unbiased_where_the_plain_one_is_not():
    rng = np.random.default_rng(0)
    X_test, y_test = cubic(rng, 20_000, 0, 0.3)
    results = []
    for _ in range(15):
        X, y = cubic(rng, 300)
        model = ImportanceWeighted(LinearRegression(), flattening=0).fit(X, y, importance=true_importance(X))
        plain = -cross_val_score(LinearRegression(), X, y, scoring="neg_mean_squared_error").mean()
        results.append([np.mean((model.predict(X_test) - y_test) ** 2), model.risk_, plain])
    truth, weighted, plain = np.mean(results, axis=0)
    assert weighted == pytest.approx(truth, rel=0.1)
    assert plain != pytest.approx(truth, rel=0.3)


def test_weighted_aic_is_akaikes_without_a_shift():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    y = X.sum(axis=1) + rng.normal(size=5000)
    residuals = y - LinearRegression().fit(X, y).predict(X)
    akaike = -2 * stats.norm.logpdf(residuals, scale=residuals.std()).sum() + 2 * 5
    assert importance_weighted_aic(X, y, np.ones(5000)) == pytest.approx(akaike, abs=0.5)


def test_weighted_aic_corrects_the_optimism_of_the_training_likelihood():
    rng = np.random.default_rng(0)
    X_test, y_test = cubic(rng, 20_000, 0, 0.3)
    results = []
    for _ in range(400):
        X, y = cubic(rng, 100)
        w = true_importance(X) / true_importance(X).mean()
        line = np.poly1d(np.polyfit(X.ravel(), y, 1, w=np.sqrt(w)))
        variance = np.mean(w * (y - line(X.ravel())) ** 2)
        constant, spread = np.log(2 * np.pi * variance), np.mean((y_test - line(X_test.ravel())) ** 2)
        results.append(
            [100 * (constant + spread / variance), 100 * (constant + 1), importance_weighted_aic(X, y, w)]
        )
    truth, training, criterion = np.mean(results, axis=0)
    assert abs(criterion - truth) < 0.5 * (truth - training)


@pytest.mark.parametrize("criterion", ["cv", "aic"])
def test_a_pipelines_settings_are_searched_too(criterion):
    X, y = cubic(np.random.default_rng(0), 400)
    pipeline, grid = (
        make_pipeline(PolynomialFeatures(), LinearRegression()),
        {"polynomialfeatures__degree": [1, 3]},
    )
    model = ImportanceWeighted(pipeline, param_grid=grid, flattening=0, criterion=criterion)
    assert model.fit(X, y, importance=true_importance(X)).estimator_[0].degree == 3


def test_a_model_without_sample_weight_gets_resampled_rows():
    X, y = np.zeros((100, 1)), np.repeat([0.0, 1.0], 50)
    model = ImportanceWeighted(KNeighborsRegressor(80), flattening=1).fit(X, y, importance=1 + 2 * y)
    assert model.estimator_.set_params(n_neighbors=100).predict([[0]]) == pytest.approx(0.75)


def test_text_columns_reach_the_pipeline_when_the_importance_is_given():
    X, y = pd.DataFrame({"pump": ["a", "b"] * 20}), np.tile([0, 1], 20)
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["pump"])), LogisticRegression())
    assert ImportanceWeighted(pipeline).fit(X, y, importance=np.ones(40)).score(X, y) == 1


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ({}, {}, "Pass either X_target"),
        ({}, {"importance": -np.ones(20)}, "non-negative"),
        ({}, {"importance": np.ones(3)}, "importance has 3 rows and y has 20"),
        ({"flattening": 2}, {"importance": np.ones(20)}, "flattening must be"),
        ({"criterion": "aic"}, {"importance": np.ones(20)}, "needs LinearRegression"),
    ],
)
def test_importance_weighted_names_what_is_wrong(settings, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ImportanceWeighted(KNeighborsRegressor(), **settings).fit(
            *cubic(np.random.default_rng(0), 20), **arguments
        )


def test_chosen_queries_beat_random_ones():
    rng = np.random.default_rng(0)
    errors = np.zeros(2)
    for seed in range(60):
        x = rng.normal(0.2, 0.4, 1000)
        pool, truth = np.c_[x, x**2], 1 - x + x**2 + 0.05 * x**3
        y = truth + rng.normal(0, 0.3, 1000)
        for k, (rows, weights) in enumerate(
            [select_queries(pool, 20, random_state=seed), (np.arange(20), None)]
        ):
            assert len(set(rows)) == 20
            errors[k] += np.mean(
                (LinearRegression().fit(pool[rows], y[rows], weights).predict(pool) - truth) ** 2
            )
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize(("n_queries", "cause"), [(2, "at least 3"), (11, "only 10 rows")])
def test_impossible_query_counts_are_refused(n_queries, cause):
    with pytest.raises(ValueError, match=cause):
        select_queries(np.random.default_rng(0).normal(size=(10, 2)), n_queries)


def test_sharing_rows_beats_both_pooling_and_separate_fits():
    rng = np.random.default_rng(0)
    slopes = np.repeat([[1, 1, 0], [-1, 0, 1]], 4, axis=0)

    def draw(n):
        tasks, X = np.tile(np.arange(8), n), rng.normal(size=(8 * n, 3))
        return X, np.vecdot(X, slopes[tasks]), tasks

    errors = np.zeros(3)
    for _ in range(5):
        (X, y, tasks), (X_test, y_test, test_tasks) = draw(8), draw(100)
        y += rng.normal(0, 0.8, len(y))
        separate = np.column_stack(
            [LinearRegression().fit(X[tasks == t], y[tasks == t]).predict(X_test) for t in range(8)]
        )
        model = MultiTaskWeighted(LinearRegression()).fit(X, y, tasks)
        guesses = [
            model.predict(X_test, test_tasks),
            separate[np.arange(800), test_tasks],
            LinearRegression().fit(X, y).predict(X_test),
        ]
        errors += np.mean((guesses - y_test) ** 2, axis=1)
    assert errors[0] < 0.8 * errors[1:].min()


def test_multi_task_classifiers_keep_opposite_tasks_apart():
    X = np.random.default_rng(0).normal(size=(200, 2))
    tasks = np.tile(["east", "west"], 100)
    y = np.where((X[:, 0] > 0) == (tasks == "east"), "ok", "worn")
    model = MultiTaskWeighted(LogisticRegression()).fit(X, y, tasks)
    assert np.mean(model.predict(X, tasks) == y) > 0.9
    assert model.predict([[2, 0]], "west").tolist() == ["worn"]
    with pytest.raises(ValueError, match="north"):
        model.predict(X, "north")


def test_conditional_density_integrates_to_one_and_follows_two_branches():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, 1000)
    model = LSCDE().fit(x[:, None], 100 * (rng.choice([-1, 1], 1000) * x + rng.normal(0, 0.3, 1000)))
    grid = np.linspace(-800, 800, 1601)
    for at in (1.3, 2.7, 1000):
        density = model.density(np.full((len(grid), 1), at), grid)
        assert np.trapezoid(density, grid) == pytest.approx(1, abs=1e-6)
        truth = (stats.norm.pdf(grid, 100 * at, 30) + stats.norm.pdf(grid, -100 * at, 30)) / 2
        assert at > 3 or np.trapezoid(np.abs(density - truth), grid) / 2 < 0.2


def test_conditional_density_of_two_outputs_is_near_the_true_likelihood():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (2000, 1)), rng.normal(0, [0.5, 5], (2000, 2))
    y = x * [1, -10] + noise
    model = LSCDE().fit(x[:1000], y[:1000])
    truth = stats.norm.logpdf(noise[1000:], scale=[0.5, 5]).sum(axis=1).mean()
    assert truth - 0.2 < model.score(x[1000:], y[1000:]) < truth
    assert_allclose(model.predict([[0.5]]), [[0.5, -5]], rtol=0.25)


def test_lspc_estimates_the_true_posterior():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.25
    model = LSPC().fit(rng.normal(2 * y)[:, None], y)
    x = np.linspace(-1, 3, 9)
    assert_allclose(model.predict_proba(x[:, None])[:, 1], special.expit(2 * x - 2 - np.log(3)), atol=0.06)
    assert_allclose(model.predict_proba([[1e6]]), [[0.75, 0.25]], atol=0.02)


@pytest.mark.parametrize("data", [load_wine(return_X_y=True), make_moons(300, noise=0.25, random_state=0)])
def test_lspc_is_as_accurate_as_kernel_logistic_regression(data):
    peer = make_pipeline(StandardScaler(), Nystroem(random_state=0), LogisticRegression(C=10))
    assert cross_val_score(LSPC(), *data, cv=3).mean() > cross_val_score(peer, *data, cv=3).mean() - 0.03
