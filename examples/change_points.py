"""Find where a vibration signal changes its level, its spread and its rhythm."""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish

from estimators import change_points, change_scores

noise = np.random.default_rng(0).normal(size=(4, 300))
series = np.concatenate(
    [noise[0], 3 + noise[1], 3 + 4 * noise[2], 3 + 5.5 * np.sin(np.arange(300) / 2) + noise[3]]
)
points = change_points(series, window=80)
print(f"Changes at rows {points.tolist()}; they were planted at 300, 600 and 900")

figure, (top, bottom) = plt.subplots(2, sharex=True)
top.plot(series, linewidth=0.6)
bottom.plot(change_scores(series, window=80))
for point in points:
    top.axvline(point, color="red")
top.set(ylabel="signal")
bottom.set(xlabel="row", ylabel="change score")
finish(figure)
