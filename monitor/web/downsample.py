"""Fewer points that draw the same line."""

import numpy as np
from numpy.typing import NDArray


def extremes(values: NDArray[np.floating], points: int) -> NDArray[np.bool_]:
    """Mark about `points` rows: both ends, and the lowest and highest of each equal stretch.

    So no spike is lost, and a stretch that is all NaN still leaves a gap.
    """
    count = len(values)
    if count <= points:
        return np.ones(count, bool)
    width = -(-2 * count // points)
    padded = np.full(-(-count // width) * width, np.nan)
    padded[:count] = values
    stretches = padded.reshape(-1, width)
    missing = np.isnan(stretches)
    lowest = np.where(missing, np.inf, stretches).argmin(axis=1)
    highest = np.where(missing, -np.inf, stretches).argmax(axis=1)
    starts = np.arange(0, count, width)
    kept = np.zeros(count, bool)
    kept[np.concatenate([[0, count - 1], starts + lowest, starts + highest])] = True
    return kept
