"""The simulated plant as a source."""

import time
from collections.abc import Iterator

import polars as pl

from monitor.pipeline.source import DEFAULT, Batch
from monitor.plant import CHANNELS, Plant

_BATCH_EVENTS = 20_000
_TICK_S = 0.05


def paced(plant: Plant, seconds: int | None, speed: float | None) -> Iterator[pl.DataFrame]:
    """Yield `seconds` of readings (None: no end) at `speed` times real time (None: at once)."""
    began = time.monotonic() - plant.second / (speed or 1)
    while seconds is None or plant.second < seconds:
        count = max(1, _BATCH_EVENTS // len(plant.names))
        if seconds is not None:
            count = min(count, seconds - plant.second)
        if speed is not None:
            if (time.monotonic() - began) * speed < plant.second + max(0, speed * _TICK_S - 1):
                time.sleep(_TICK_S)
            count = min(count, int((time.monotonic() - began) * speed) + 1 - plant.second)
        yield plant.take(count)


class PlantSource:
    caught_up = True

    def __init__(self, readings: Iterator[pl.DataFrame]) -> None:
        self._readings = readings

    def poll(self, timeout_s: float) -> list[Batch] | None:
        frame = next(self._readings, None)
        if frame is None:
            return None
        values = frame.select(CHANNELS).to_numpy(order="c")
        return [Batch(DEFAULT, values, frame["machine"], frame["time"].to_numpy())] if len(frame) else []

    def position(self) -> None:
        """The plant cannot resume."""

    def commit(self, position: None) -> None:
        pass
