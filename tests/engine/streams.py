"""Seeded streams, and short ways to run a monitor on them."""

import numpy as np
from scipy.signal import lfilter

from monitor import Monitor

START = 1_767_225_600


def noise(rows, width=3, *, seed=0, memory=0.0):
    """Unit-variance AR(1) noise."""
    shocks = np.random.default_rng(seed).standard_normal((rows + 200, width))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)[200:]


def monitor_for(values, **settings):
    return Monitor([f"c{j}" for j in range(values.shape[1])], **settings)


def run(values, *, step=1, modes=None, **settings):
    times = START + step * np.arange(len(values))
    return monitor_for(values, **settings).update(values, times=times, modes=modes)


def incidents(verdicts):
    """The alerts of each incident, in the order that the incidents began."""
    by_id = {}
    for alert in verdicts.alerts:
        if alert.severity != "info":
            by_id.setdefault(alert.id, []).append(alert)
    return list(by_id.values())


def notices(verdicts, kind):
    return [alert for alert in verdicts.alerts if alert.kind == kind]


def statuses(alerts):
    return [alert.status for alert in alerts]
