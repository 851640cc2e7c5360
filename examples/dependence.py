"""Measure dependence that correlation misses, then use it to select, project, unmix and orient."""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish

from estimators import LICA, LSDR, SMIFeatureSelector, causal_direction, mutual_information

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (600, 6))
y = (X[:, 1] + X[:, 4]) ** 2 + rng.uniform(-0.3, 0.3, 600)

projected = LSDR(1).fit_transform(X, y).ravel()
print(f"Columns that matter: {SMIFeatureSelector().fit(X, y).get_support(indices=True).tolist()}")
print(f"Correlation of their projection with y: {np.corrcoef(projected, y)[0, 1]:.2f}")
print(f"Mutual information: {mutual_information(projected, y):.2f} nats")
print(f"Direction: {causal_direction(projected, y).direction}")

mixed = X[:, :2] @ [[1, 0.6], [0.4, 1]]
figure, axes = plt.subplots(1, 3, figsize=(11, 3.5))
panels = {
    "y against the LSDR projection": (projected, y),
    "two mixed sources": mixed.T,
    "unmixed by LICA": LICA().fit_transform(mixed).T,
}
for ax, (title, points) in zip(axes, panels.items(), strict=True):
    ax.scatter(*points, s=4)
    ax.set(title=title)
finish(figure)
