"""How strongly a stretch of residuals speaks for each kind of change."""

import numpy as np

from monitor.engine.compiled.jit import entry
from monitor.engine.compiled.layout import Table


@entry
def running_evidence(residuals: Table, reach: float) -> Table:
    """For each prefix of each row, the log likelihood ratio of a new mean, spread or lag-one correlation."""
    views, length = residuals.shape
    evidence = np.empty((3, views, length))
    for view in range(views):
        known = previous = total = squares = products = product_squares = 0.0
        for t in range(length):
            value = residuals[view, t]
            known += value == value
            z, count = min(max(value, -reach), reach) if value == value else 0.0, max(known, 1.0)
            total, squares = total + z, squares + z * z
            products, product_squares = products + z * previous, product_squares + (z * previous) ** 2
            variance, previous = (squares + 2) / (count + 2), z
            evidence[0, view, t] = total**2 / (2 * count)
            evidence[1, view, t] = (count + 2) / 2 * (variance - 1 - np.log(variance))
            evidence[2, view, t] = products**2 / (2 * product_squares + 4)
    return evidence
