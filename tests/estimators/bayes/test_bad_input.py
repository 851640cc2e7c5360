import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from estimators.bayes import (
    ConditionalMean,
    KernelBayesFilter,
    KernelBayesRule,
    KernelFDA,
    KernelMean,
    KernelMonteCarloFilter,
    KernelPOMDP,
    hsic_test,
    kernel_abc,
    mmd_test,
)
from tests.estimators.bayes.naive import linear_step

X = np.random.default_rng(0).normal(size=(20, 2))
LABELS = np.arange(20) % 2
TABLE = pd.DataFrame(X, columns=["flow", "temp"])

TAKE_PAIRS = {
    "ConditionalMean": lambda x, y: ConditionalMean().fit(x, y),
    "KernelBayesFilter": lambda x, y: KernelBayesFilter().fit(x, y),
    "KernelBayesRule": lambda x, y: KernelBayesRule().fit(x, y),
    "KernelFDA": lambda x, y: KernelFDA().fit(x, LABELS[: len(y)]),
    "KernelMonteCarloFilter": lambda x, y: KernelMonteCarloFilter(linear_step).fit(x, y),
    "KernelPOMDP": lambda x, y: KernelPOMDP().fit(x, LABELS[: len(y)], y[:, 0], y, y),
    "hsic_test": hsic_test,
    "kernel_abc": lambda x, y: kernel_abc(x, y, [0, 0]),
}
MODELS = [name for name in TAKE_PAIRS if name[0].isupper() and name != "KernelPOMDP"]


@pytest.mark.parametrize("name", TAKE_PAIRS)
@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (np.where(X[3, 1] == X, np.nan, X), X, "NaN or infinity, first in row 3, column 1"),
        (X[:15], X, "15 rows and .* has 20"),
        (X[:3], X[:3], "at least"),
        (X[None], X, "must have shape"),
    ],
)
def test_bad_examples(name, x, y, cause):
    with pytest.raises(ValueError, match=cause):
        TAKE_PAIRS[name](x, y)


@pytest.mark.parametrize("name", MODELS)
def test_queries_must_match_the_examples(name):
    model = TAKE_PAIRS[name](TABLE, TABLE)
    assert len(model.predict(TABLE)) == 20
    with pytest.raises(ValueError, match="same order"):
        model.predict(TABLE[["temp", "flow"]])
    with pytest.raises(ValueError, match=r"has 3 .* fitted on 2"):
        model.predict(np.ones((4, 3)))
    with pytest.raises(NotFittedError):
        type(model)(**model.get_params(deep=False)).predict(X)


@pytest.mark.parametrize("name", MODELS)
def test_constant_examples_give_finite_answers(name):
    assert np.isfinite(TAKE_PAIRS[name](np.ones((20, 2)), np.ones((20, 2))).predict(np.ones((1, 2)))).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: KernelMean(X, -np.ones(20)), "positive sum"),
        (lambda: KernelMean(X, X), "one number per point"),
        (lambda: KernelMean(X).expectation(np.sum), "one value or row for each"),
        (lambda: KernelMean(X).sample(0), "n_samples"),
        (lambda: KernelMean(X).points.fill(0), "read-only"),
        (lambda: mmd_test(X, X[:, 0]), "2 columns and Y has 1"),
        (lambda: mmd_test(X, X, bandwidth=[1, 2]), "one positive number"),
        (lambda: mmd_test(X, X, block_size=10), "at most 5"),
        (lambda: mmd_test(X, X, n_permutations=0), "n_permutations"),
        (lambda: kernel_abc(X, X, [500, 0]), "far from every simulation"),
        (lambda: kernel_abc(X, X, [np.nan, 0]), "observed has NaN"),
        (lambda: ConditionalMean(max_rank=0).fit(X, X), "max_rank"),
        (lambda: KernelFDA().fit(X, np.zeros(20)), "single class"),
        (lambda: KernelBayesRule(prior_ridge=-1).fit(X, X), "ridge for states"),
        (lambda: KernelBayesRule().fit(X, X).posterior(X), "one row of observation"),
        (lambda: KernelBayesRule().fit(X, X).posterior(X[0], X[:, 0]), "prior has 1 columns"),
        (lambda: KernelBayesFilter().fit(X, X, lengths=[5, 5]), "add up to 10"),
        (lambda: KernelBayesFilter().fit(X, X, lengths=[1] * 20), "0 transitions"),
        (lambda: KernelBayesFilter().fit(X, X, X).filter(X), "control has 0 values"),
        (lambda: KernelBayesFilter().fit(X, X, X).filter(X, X[1:]), "one control per step"),
        (lambda: KernelMonteCarloFilter(lambda x, *_: x[:, 0]).fit(X, X).filter(X), r"returned \(500, 1\)"),
        (lambda: KernelPOMDP(discount=1).fit(X, LABELS, LABELS, X, X), "discount"),
        (lambda: KernelPOMDP().fit(X, LABELS, X, X, X), "one number per step"),
        (lambda: KernelPOMDP().fit(X, LABELS, LABELS, X, X).update(X, 7, X[0]), "Unknown action 7"),
    ],
)
def test_the_error_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
