import numpy as np
from numpy.testing import assert_allclose

from estimators.bayes import ConditionalMean, KernelMean, kernel_abc
from estimators.bayes.regression import leave_one_out_losses
from estimators.lowrank import pivoted_cholesky
from tests.estimators.bayes.naive import conditional_weights, rmse


def test_weights_match_the_formula():
    x, y = np.random.default_rng(0).normal(size=(2, 150, 3))
    query = np.array([[0.3, -0.2, 0.5], [1.0, 0.0, 0.0]])
    expected = conditional_weights(x, query, 1.2, 1e-3)
    expected /= expected.sum(axis=0)
    model = ConditionalMean(bandwidth=1.2, ridge=1e-3, standardize=False).fit(x, y)
    assert_allclose(model.posterior(query[0]).weights, expected[:, 0], atol=1e-8)
    assert_allclose(model.predict(query), expected.T @ y, atol=1e-8)


def test_leave_one_out_equals_refitting():
    x, y = np.random.default_rng(0).standard_t(2, size=(2, 30, 2))
    penalties = np.array([0.01, 1.0])
    refitted = np.zeros(2)
    for k, penalty in enumerate(penalties):
        for i in range(30):
            model = ConditionalMean(bandwidth=0.8, ridge=penalty / 29, standardize=False)
            model.fit(np.delete(x, i, axis=0), np.delete(y, i, axis=0))
            refitted[k] += np.square(model.predict(x[[i]]) - y[i]).sum() / 30
    assert_allclose(leave_one_out_losses(pivoted_cholesky(x, 0.8)[0], y, penalties), refitted, rtol=1e-6)


def test_defaults_recover_a_gaussian_conditional_and_its_marginal():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    model = ConditionalMean().fit(x, rng.normal(0.8 * x, 0.6))
    given, marginal = model.posterior(1.0), model.marginal(KernelMean(rng.normal(-0.5, 0.5, 5000)))
    assert_allclose([given.mean(), given.std()], [[0.8], [0.6]], atol=0.05)
    assert_allclose([marginal.mean(), marginal.std()], [[-0.4], [np.hypot(0.4, 0.6)]], atol=0.05)
    assert_allclose(model.posterior(1e30).mean(), model.outputs_.mean(axis=0))


def test_abc_finds_a_conjugate_posterior():
    rng = np.random.default_rng(0)
    rates = rng.gamma(3, 1, size=4000)
    posterior = kernel_abc(rates, rng.poisson(5 * rates), observed=21)
    assert_allclose([posterior.mean(), posterior.std()], [[24 / 6], [np.sqrt(24) / 6]], atol=0.08)


def test_abc_beats_rejection_at_its_best_tolerance():
    kernel, rejection = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        parameters = rng.normal(size=(500, 4))
        summaries, observed = rng.normal(parameters, 0.5), rng.normal(size=4)
        nearest = parameters[np.argsort(np.linalg.norm(summaries - observed, axis=1))]
        kernel.append(rmse(kernel_abc(parameters, summaries, observed).mean(), 0.8 * observed))
        rejection.append([rmse(nearest[:k].mean(axis=0), 0.8 * observed) for k in (3, 5, 10, 20, 50)])
    assert np.mean(kernel) < 0.8 * np.mean(rejection, axis=0).min()
