"""Infer the parameters of a g-and-k distribution, which is easy to sample but has no closed-form density."""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish

from estimators.bayes import kernel_abc

NAMES = ["location", "scale", "skew", "tail weight"]
TRUTH = np.array([3.0, 1.0, 1.5, 0.4])
rng = np.random.default_rng(0)


def simulate(parameters):
    """Draw 1,000 values for each row of parameters, and summarise them by their octiles."""
    a, b, g, k = parameters.T[..., None]
    z = rng.normal(size=(len(parameters), 1000))
    values = a + b * (1 + 0.8 * np.tanh(g * z / 2)) * (1 + z**2) ** k * z
    e1, e2, e3, e4, e5, e6, e7 = np.quantile(values, np.arange(1, 8) / 8, axis=1)
    spread = e6 - e2
    return np.column_stack([e4, np.log(spread), (e6 + e2 - 2 * e4) / spread, (e7 - e5 + e3 - e1) / spread])


draws = rng.uniform([0, 0.2, 0, 0], [5, 3, 4, 1], size=(5000, 4))
posterior = kernel_abc(draws, simulate(draws), observed=simulate(TRUTH[None]))
samples = posterior.sample(300)

figure, axes = plt.subplots(1, 4, figsize=(12, 3))
for i, (ax, name) in enumerate(zip(axes, NAMES, strict=True)):
    print(f"{name}: {posterior.mean()[i]:.2f} ± {posterior.std()[i]:.2f} (true {TRUTH[i]})")
    _, bins, _ = ax.hist(draws[:, i], 25, density=True, color="0.8", label="prior")
    ax.hist(samples[:, i], bins, density=True, alpha=0.7, label="posterior")
    ax.axvline(TRUTH[i], color="C3", label="truth")
    ax.set(title=name, yticks=[])
axes[0].legend()
finish(figure)
