"""Localise a robot from its camera and odometry, four ways. The robot and the building are simulated."""

import matplotlib.pyplot as plt
import numpy as np
from _building import CORNERS, METHODS, drive, error
from _plot import finish

rng = np.random.default_rng(0)
train, test = drive(600, rng), drive(80, rng)

figure, axes = plt.subplots(2, 2, figsize=(11, 7))
for ax, (name, localise) in zip(axes.flat, METHODS.items(), strict=True):
    estimates = localise(train, test)
    title = f"{name}: error {error(estimates, test):.1f} m"
    print(title)
    for box in CORNERS:
        ax.fill(box.real, box.imag, fill=False)
    ax.plot(*test.states[:, :2].T, color="0.6", label="true path")
    ax.plot(*np.stack([test.states, estimates])[..., :2].transpose(2, 0, 1), color="C3", linewidth=0.4)
    ax.plot(*estimates[:, :2].T, ".", label="estimates")
    ax.set(title=title, aspect="equal")
axes[1, 1].legend(loc="center right", bbox_to_anchor=(0.8, 0.5))
figure.suptitle("Simulated building, 600 example images, unknown starting place")
finish(figure)
