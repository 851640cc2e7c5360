"""What the engine returns."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from monitor.engine.alerts import Alert


class State(IntEnum):
    """What a key is doing. Files and metrics show the name in lower case."""

    LEARNING = 0
    NORMAL = 1
    INCIDENT = 2
    OFF = 3


_INCIDENT = np.array(State.INCIDENT, np.uint8)


@dataclass(slots=True)
class Verdicts:
    """One entry per input row, in input order. Scores are fractions of their threshold, 0 while learning."""

    state: NDArray[np.uint8]
    change_score: NDArray[np.float32]
    novelty_score: NDArray[np.float32]
    alerts: list[Alert]
    alert_rows: list[int]
    """The input row that decided each alert, ascending."""

    @property
    def alarm(self) -> NDArray[np.bool_]:
        """True while an incident is open, as known at that row."""
        alarm: NDArray[np.bool_] = self.state == _INCIDENT
        return alarm


@dataclass(frozen=True, slots=True)
class Recent:
    """A key's latest events, oldest first."""

    values: NDArray[np.float64]
    times: NDArray[np.datetime64] | None
    """Exact for the last 256 events, and estimated from the usual rate before them."""
    healthy: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class FleetStatus:
    """The latest standing of each key; every array is in the order of `keys`."""

    keys: list[str]
    state: NDArray[np.uint8]
    events: NDArray[np.int64]
    events_to_learn: NDArray[np.int64]
    """How many more events the key needs before its first verdict."""
    change_score: NDArray[np.float32]
    novelty_score: NDArray[np.float32]
    last_time: NDArray[np.datetime64]
    interval: NDArray[np.float64]
    """The usual seconds between events; NaN until known."""
    out_of_order: NDArray[np.int64]
    """Events whose timestamp was not after the one before."""
    retunes: NDArray[np.int64]
    bandwidth: NDArray[np.float32]
    ridge: NDArray[np.float32]
