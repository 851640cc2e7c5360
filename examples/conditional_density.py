"""Predict a whole distribution where the mean says nothing, and the probabilities of classes."""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish

from estimators import LSCDE, LSPC

rng = np.random.default_rng(0)
load, branch = rng.uniform(0, 3, 1000), rng.choice([-1, 1], 1000)
deflection = branch * load + rng.normal(0, 0.3, 1000)
loads, deflections = np.meshgrid(np.linspace(0, 3, 80), np.linspace(-4, 4, 80))

density = LSCDE().fit(load[:, None], deflection).density(loads.reshape(-1, 1), deflections.ravel())
classifier = LSPC().fit(np.c_[load, deflection][:700], branch[:700])
print(f"Branches told apart on new rows: {classifier.score(np.c_[load, deflection][700:], branch[700:]):.0%}")
upper = classifier.predict_proba(np.c_[loads.ravel(), deflections.ravel()])[:, 1]

figure, axes = plt.subplots(1, 2, figsize=(10, 4))
for ax, values, title in zip(
    axes, (density, upper), ("LSCDE: p(deflection | load)", "LSPC: P(upper branch)"), strict=True
):
    figure.colorbar(ax.pcolormesh(loads, deflections, values.reshape(loads.shape)))
    ax.scatter(load, deflection, s=1, color="white")
    ax.set(title=title, xlabel="load", ylabel="deflection")
finish(figure)
