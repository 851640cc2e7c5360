"""Screen a batch of readings against a known-good one."""

import matplotlib.pyplot as plt
import numpy as np
from _plot import finish
from sklearn.datasets import make_moons

from estimators import RatioOutlierDetector

normal = make_moons(1000, noise=0.07, random_state=0)[0]
batch = np.vstack([make_moons(300, noise=0.07, random_state=1)[0], [[-0.45, 0.2], [1.45, 0.3], [2, 1.1]]])

detector = RatioOutlierDetector(false_alarm_rate=0.002).fit(normal, candidates=batch)
flagged = detector.predict(batch) == -1
print(f"Flagged rows {np.flatnonzero(flagged).tolist()}; 300, 301 and 302 were planted")

figure, ax = plt.subplots()
figure.colorbar(ax.scatter(*batch.T, c=detector.score_samples(batch), s=12), label="log ratio")
ax.scatter(*batch[flagged].T, s=150, facecolors="none", edgecolors="red")
finish(figure)
