"""Estimate one density ratio with every estimator, and compare each with the truth."""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish
from scipy.stats import norm

from estimators import KLIEP, KMM, LSIF, ULSIF, DensityRatio, KDERatio, LogisticRatio, RuLSIF

rng = np.random.default_rng(0)
current, reference = rng.normal(0.5, 0.6, 500), rng.normal(0, 1, 500)
x = np.linspace(-2.5, 2.5, 200)

figure, ax = plt.subplots()
ax.plot(x, norm.pdf(x, 0.5, 0.6) / norm.pdf(x), "k--", linewidth=3, label="truth")
for model in (
    DensityRatio(),
    ULSIF(),
    RuLSIF(),
    KLIEP(),
    LSIF(),
    KMM(),
    KDERatio(),
    LogisticRatio(basis="kernel"),
):
    model.fit(current, reference)
    print(f"{model}: the 500 weights are worth {model.effective_sample_size_:.0f} rows")
    ax.plot(x, model.ratio(x), label=repr(model))
ax.set(xlabel="x", ylabel="current density / reference density")
ax.legend()
finish(figure)
