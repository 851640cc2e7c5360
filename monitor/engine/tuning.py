"""Choose a view's uLSIF bandwidth and ridge by leave-one-out cross-validation."""

import numpy as np

from estimators.loocv import loocv_scores
from monitor.engine.compiled.layout import Table
from monitor.engine.compiled.ulsif import shape_features

BANDWIDTHS = np.array([0.45, 0.7, 1.0, 1.5], np.float32)
RIDGES = np.array([0.01, 0.03, 0.1])
SAMPLE = 128


def tune(residuals: Table, nudge: float) -> tuple[float, float] | None:
    """The bandwidth and ridge that best tell healthy residuals from others moved by `nudge`.

    Against itself a reference has the ratio 1, which every setting fits equally well; so there must
    be something to find. None if there are too few residuals.
    """
    known = residuals[np.isfinite(residuals)][-2 * SAMPLE :]
    half = len(known) // 2
    if half < SAMPLE // 4:
        return None
    sample = np.concatenate([known[:half], known[half:] + np.float32(nudge)])
    features = shape_features(sample, BANDWIDTHS)
    features = features - features[:, :half].mean(axis=1, keepdims=True)
    losses = loocv_scores(features[:, half:], features[:, :half], RIDGES, clip=False)
    bandwidth, ridge = np.unravel_index(losses.argmin(), losses.shape)
    return float(BANDWIDTHS[bandwidth]), float(RIDGES[ridge])
