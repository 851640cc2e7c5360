"""A simulated plant: pumps with autocorrelated, coupled sensors, and faults at known times."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

# name: (typical level, standard deviation, share of that which follows the pump's load, decimals)
_SENSORS = {
    "flow": (32.0, 0.4, 0.8, 3),
    "pressure": (4.2, 0.05, -0.6, 4),
    "current": (11.5, 0.15, 0.8, 3),
    "voltage": (400.0, 1.5, 0.0, 2),
    "speed": (2950.0, 6.0, -0.4, 1),
    "vibration": (2.4, 0.08, 0.3, 4),
    "bearing_temp": (61.0, 0.3, 0.2, 3),
    "motor_temp": (74.0, 0.4, 0.4, 3),
}
CHANNELS = list(_SENSORS)
_LEVEL, _SPREAD, _COUPLING, _DECIMALS = np.array(list(_SENSORS.values())).T
_MEMORY = 0.6

START = datetime(2026, 1, 1, tzinfo=UTC)
CYCLE = 3600
"""The faults come round again after this many seconds."""
PUMPS = 6
"""Each group of this many pumps has every fault once."""


@dataclass(frozen=True)
class Fault:
    pump: int
    """From 0, within its group."""
    start: int
    end: int
    story: str
    shifts: dict[str, float]
    """In standard deviations, by channel. A stuck sensor holds its shift and has no noise."""
    ramp: bool = False
    stuck: bool = False


FAULTS = (
    Fault(1, 1300, 1600, "a valve half closes", {"flow": -8, "pressure": 5}),
    Fault(3, 1800, 1801, "a voltage spike", {"voltage": 25}),
    Fault(4, 2000, 2400, "the pressure sensor sticks", {"pressure": 0.3}, stuck=True),
    Fault(
        2, 2500, 3200, "a bearing wears until it is replaced", {"vibration": 14, "bearing_temp": 8}, ramp=True
    ),
)


class Plant:
    """One reading a second from each pump, without end. The readings do not depend on how they are taken."""

    def __init__(self, machines: int = PUMPS, seed: int = 0, start: datetime = START) -> None:
        self.names = [f"pump-{number}" for number in range(1, machines + 1)]
        self.second = 0
        self._start = np.datetime64(round(start.timestamp()), "s").astype("datetime64[us]")
        self._rng = np.random.default_rng(seed)
        self._levels = _LEVEL + 3 * _SPREAD * self._rng.standard_normal((machines, len(CHANNELS)))
        # The last column is the load, which all of a pump's sensors share.
        self._noise = self._rng.standard_normal((machines, len(CHANNELS) + 1))

    def take(self, seconds: int) -> pl.DataFrame:
        """Return the next readings in time order, as the columns `time`, `machine` and CHANNELS."""
        clock = np.arange(self.second, self.second + seconds)
        self.second += seconds
        noise = np.sqrt(1 - _MEMORY**2) * self._rng.standard_normal((seconds, *self._noise.shape))
        for step in noise:
            step += _MEMORY * self._noise
            self._noise = step
        deviations = np.sqrt(1 - _COUPLING**2) * noise[..., :-1] + _COUPLING * noise[..., -1:]
        _add_faults(deviations, clock % CYCLE)
        values = np.round((self._levels + _SPREAD * deviations) * 10**_DECIMALS) / 10**_DECIMALS
        times = self._start + np.repeat(clock, len(self.names)).astype("timedelta64[s]")
        return pl.DataFrame(
            {
                "time": pl.Series(times).dt.replace_time_zone("UTC"),
                "machine": pl.Series(self.names).gather(np.tile(np.arange(len(self.names)), seconds)),
                **dict(zip(CHANNELS, values.reshape(-1, len(CHANNELS)).T, strict=True)),
            }
        )


def _add_faults(deviations: NDArray[np.float64], clock: NDArray[np.int64]) -> None:
    for fault in FAULTS:
        during = (clock >= fault.start) & (clock < fault.end)
        growth = (clock[during, None] - fault.start) / (fault.end - fault.start) if fault.ramp else 1.0
        for channel, shift in fault.shifts.items():
            sensors = deviations[:, fault.pump :: PUMPS, CHANNELS.index(channel)]
            sensors[during] = shift if fault.stuck else sensors[during] + shift * growth
