import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from estimators import loocv_scores

RIDGES = [1e-3, 0.1, 10]


def refitted_score(p, q, ridge, clip, alpha):
    losses = []
    for i in range(min(len(p), len(q))):
        rest_p, rest_q = np.delete(p, i, axis=0), np.delete(q, i, axis=0)
        H = (1 - alpha) * rest_q.T @ rest_q / len(rest_q) + alpha * rest_p.T @ rest_p / len(rest_p)
        coef = np.linalg.solve(H + ridge * np.eye(len(H)), rest_p.mean(axis=0))
        coef = np.maximum(coef, 0) if clip else coef
        losses.append((1 - alpha) * (q[i] @ coef) ** 2 / 2 + alpha * (p[i] @ coef) ** 2 / 2 - p[i] @ coef)
    return np.mean(losses)


@pytest.mark.parametrize("alpha", [0, 0.3])
@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.parametrize(("n_p", "n_q"), [(30, 30), (12, 40), (40, 12), (2, 3)])
def test_closed_form_equals_refitting_for_every_batch_entry(n_p, n_q, clip, alpha):
    rng = np.random.default_rng(0)
    p, q = rng.normal(0.3, size=(2, n_p, 6)), rng.normal(size=(2, n_q, 6))
    expected = [[refitted_score(p[k], q[k], ridge, clip, alpha) for ridge in RIDGES] for k in range(2)]
    assert_allclose(loocv_scores(p, q, RIDGES, clip=clip, alpha=alpha), expected, rtol=1e-9)
    assert_allclose(loocv_scores(p[0], q[0], RIDGES, clip=clip, alpha=alpha), expected[0], rtol=1e-9)


def test_one_row_is_refused():
    with pytest.raises(ValueError, match="at least 2 rows"):
        loocv_scores(np.ones((1, 3)), np.ones((5, 3)), RIDGES)


def test_importing_it_loads_neither_scipy_nor_scikit_learn():
    code = (
        "import sys, estimators.loocv, estimators.kernels; assert not {'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
