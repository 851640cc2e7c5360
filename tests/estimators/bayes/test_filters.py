import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from estimators.bayes import KernelBayesFilter, KernelMonteCarloFilter
from examples import _building as building
from tests.estimators.bayes.naive import kalman, linear_step, linear_system, rmse


@pytest.fixture(scope="module", params=["bayes", "monte carlo"])
def plain(request):
    model = KernelBayesFilter() if request.param == "bayes" else KernelMonteCarloFilter(linear_step)
    return model.fit(*linear_system(1000, np.random.default_rng(0)))


def test_near_the_kalman_filter(plain):
    states, observations = linear_system(200, np.random.default_rng(1))
    beliefs, (means, stds) = plain.filter(observations), kalman(observations)
    assert rmse([belief.mean() for belief in beliefs], states) < 1.15 * rmse(means, states)
    assert np.mean([belief.std() for belief in beliefs]) == pytest.approx(stds.mean(), rel=0.15)


def test_one_step_at_a_time_equals_the_sequence_across_pickling_and_a_refused_row(plain):
    observations = linear_system(10, np.random.default_rng(1))[1]
    observations[3], observations[6, 0] = np.nan, np.nan
    expected = plain.predict(pd.DataFrame(observations))
    model = plain.reset()
    for t, observation in enumerate(observations):
        with pytest.raises(ValueError, match="infinite"):
            model.update([np.inf, 0])
        assert_array_equal(model.update(None if t == 3 else observation).mean(), expected[t])
        model = pickle.loads(pickle.dumps(model))


def test_a_gap_only_predicts(plain):
    observations = np.vstack([np.tile([2.5, -2.0], (4, 1)), np.full((5, 2), np.nan)])
    last, (means, stds) = plain.filter(observations)[-1], kalman(observations)
    assert_allclose(last.mean(), means[-1], atol=0.5)
    assert_allclose(last.std(), stds[-1], rtol=0.2)


def test_a_dead_sensor_leaves_the_other_in_use(plain):
    states, observations = linear_system(80, np.random.default_rng(2))
    observations[:, 0] = np.nan
    exact = rmse(kalman(observations)[0][:, 1], states[:, 1])
    assert rmse(plain.predict(observations)[:, 1], states[:, 1]) < 1.15 * exact


def test_the_prior_is_the_state_at_the_first_step(plain):
    draws = np.random.default_rng(0).normal([2, -1], 1, size=(2000, 2))
    assert_allclose(plain.predict([[0.0, 0.0]], prior=draws)[0], [1, -0.5], atol=0.25)


@pytest.mark.parametrize("learned", [True, False])
def test_controls_carry_the_state_when_nothing_is_seen(learned):
    rng = np.random.default_rng(0)
    controls = rng.normal(0, 1.5, size=(1060, 2))
    states, observations = linear_system(1060, rng, controls)
    if learned:
        model = KernelBayesFilter().fit(states[:1000], observations[:1000], controls[:1000])
    else:
        model = KernelMonteCarloFilter(linear_step).fit(states[:1000], observations[:1000])
    observations, controls = observations[1000:], controls[1000:]
    observations[1::2] = np.nan
    exact = kalman(observations, controls)[0][1::2]
    ignoring_controls = rmse(kalman(observations)[0][1::2], exact)
    assert rmse(model.predict(observations, controls)[1::2], exact) < 0.5 * ignoring_controls


def test_no_transition_is_learned_between_runs():
    states = np.tile([0.0, 1.0, 2.0, 2.0], 20)
    model = KernelBayesFilter().fit(states, states, lengths=[4] * 20)
    assert_allclose(model.predict([0, None, None, None, None]).ravel(), [0, 1, 2, 2, 2], atol=0.02)


def test_beats_the_extended_kalman_filter_on_the_growth_model():
    def drift(x, push):
        return x / 2 + 25 * x / (1 + x**2) + push

    rng = np.random.default_rng(0)
    pushes, states = 8 * np.cos(1.2 * np.arange(1200)), np.zeros(1200)
    for t in range(1, 1200):
        states[t] = rng.normal(drift(states[t - 1], pushes[t]), 10**0.5)
    observations = rng.normal(states**2 / 20)

    mean, variance, extended = states[999], 1.0, []
    for y, push in zip(observations[1000:], pushes[1000:], strict=True):
        slope = 0.5 + 25 * (1 - mean**2) / (1 + mean**2) ** 2
        mean, variance = drift(mean, push), slope**2 * variance + 10
        gain = variance * (mean / 10) / ((mean / 10) ** 2 * variance + 1)
        mean, variance = mean + gain * (y - mean**2 / 20), (1 - gain * mean / 10) * variance
        extended.append(mean)

    model = KernelBayesFilter().fit(states[:1000], observations[:1000], pushes[:1000])
    estimates = model.predict(observations[1000:], pushes[1000:])[:, 0]
    assert rmse(estimates, states[1000:]) < 0.5 * rmse(extended, states[1000:])


def localisation_errors(n, methods):
    drives = [
        (building.drive(n, rng), building.drive(100, rng)) for rng in map(np.random.default_rng, range(5))
    ]
    return np.array([[building.error(method(*pair), pair[1]) for method in methods] for pair in drives])


@pytest.mark.filterwarnings("ignore:The prior lies outside")
def test_localisation_improves_with_examples_and_beats_the_other_methods():
    *others, monte_carlo = localisation_errors(800, building.METHODS.values()).mean(axis=0)
    assert monte_carlo < min(others)
    scarce = localisation_errors(100, [building.kernel_bayes_filter, building.kernel_monte_carlo_filter])
    assert monte_carlo < scarce[:, 1].mean()
    # With too few examples a filter may be lost, but it stays in the 22 m building.
    assert scarce.max() < 22
