"""Track a simulated machine's hidden wear from three noisy sensors, through two outages.

The filter learns from ten runs on a test rig, where wear was measured. It is given no equations.
"""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish

from estimators.bayes import KernelBayesFilter

STEPS, RIG_RUNS, LIMIT = 150, 10, 0.7
rng = np.random.default_rng(0)


def run_machine():
    load = np.repeat(rng.uniform(0.2, 1.8, STEPS // 15), 15)
    wear = np.cumsum(rng.gamma(2, 0.0035 * load))
    vibration, temperature, current = 1 + 3 * wear**2, 60 + 15 * np.sqrt(wear), 10 + np.tanh(3 * wear)
    return wear, rng.normal(np.column_stack([vibration, temperature, current]), [0.6, 3, 0.4]), load


rig = [np.concatenate(part) for part in zip(*(run_machine() for _ in range(RIG_RUNS)), strict=True)]
model = KernelBayesFilter().fit(*rig, lengths=[STEPS] * RIG_RUNS)

wear, sensors, load = run_machine()
sensors[40:60] = np.nan
sensors[110:130, 0] = np.nan
beliefs = model.filter(sensors, controls=load)
mean, std = np.array([(belief.mean()[0], belief.std()[0]) for belief in beliefs]).T
risk = [belief.probability(lambda state: state[:, 0] > LIMIT) for belief in beliefs]

whole = np.isfinite(sensors).all(axis=1)
alone = model.rule_.predict(sensors[whole])[:, 0]
print(f"error of the filter:         {np.sqrt(np.mean((mean - wear)[whole] ** 2)):.3f}")
print(f"error of each reading alone: {np.sqrt(np.mean((alone - wear[whole]) ** 2)):.3f}")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 6), height_ratios=[3, 1])
top.axvspan(40, 60, color="0.85", label="all sensors out")
top.axvspan(110, 130, color="0.95", label="vibration sensor out")
top.plot(np.flatnonzero(whole), alone, ".", color="0.6", label="each reading alone")
top.fill_between(range(STEPS), mean - 2 * std, mean + 2 * std, alpha=0.3)
top.plot(mean, label="filter, ± 2 standard deviations")
top.plot(wear, color="C3", label="true wear")
top.set(ylabel="wear", title="A simulated machine")
top.legend()
bottom.plot(risk)
bottom.set(xlabel="step", ylabel=f"P(wear > {LIMIT})")
finish(figure)
