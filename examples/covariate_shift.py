"""Fit a straight line to a curve so that it is right where it will be used."""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish
from sklearn.linear_model import LinearRegression

from estimators import ImportanceWeighted

rng = np.random.default_rng(0)
X, X_target = rng.normal(0.5, 0.5, (300, 1)), rng.normal(0, 0.3, (300, 1))
y, y_target = ((x**3 - x).ravel() + rng.normal(0, 0.3, 300) for x in (X, X_target))

plain = LinearRegression().fit(X, y)
weighted = ImportanceWeighted(LinearRegression()).fit(X, y, X_target)

figure, ax = plt.subplots()
ax.scatter(X, y, s=10 * weighted.importance_ + 1, label="training rows, sized by importance")
ax.scatter(X_target, y_target, s=5, marker="x", label="target rows")
ends = np.array([[-1.0], [2.0]])
for name, model in (("unweighted", plain), ("weighted", weighted)):
    print(
        f"{name}: mean squared error {np.mean((model.predict(X_target) - y_target) ** 2):.3f} on the target"
    )
    ax.plot(ends, model.predict(ends), label=name)
ax.set(xlabel="x", ylabel="y", ylim=(-2, 3))
ax.legend()
finish(figure)
