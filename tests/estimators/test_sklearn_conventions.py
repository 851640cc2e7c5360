import doctest
import importlib
import pkgutil

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import check_estimator

import estimators
from estimators import (
    LICA,
    LSCDE,
    LSDR,
    LSPC,
    ULSIF,
    ImportanceWeighted,
    RatioOutlierDetector,
    SMIFeatureSelector,
)


class Unshifted(ImportanceWeighted):
    """The checks call `fit(X, y)`, so X stands in for the target sample."""

    def fit(self, X, y):
        return super().fit(X, y, X)


QUICK = {"ratio": ULSIF(bandwidth=3, ridge=0.1, n_centers=5), "flattening": 1, "cv": 2}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        LSPC(n_centers=10),
        LSCDE(n_centers=10, bandwidth=1),
        LICA(n_centers=5, max_rows=50),
        LSDR(n_centers=5, n_restarts=0),
        SMIFeatureSelector(1, n_centers=5),
        RatioOutlierDetector(),
        Unshifted(Ridge(), **QUICK),
        Unshifted(LogisticRegression(), **QUICK),
    ],
    ids=lambda model: type(model).__name__,
)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None)
    assert {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"} == {}


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(estimators.__path__, "estimators.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0
