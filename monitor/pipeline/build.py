"""Builds the engine for one kind of equipment."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numba.core import event

from monitor.config.schema import Equipment
from monitor.engine.monitor import Monitor
from monitor.files.load import read_baseline

log = logging.getLogger(__name__)


def build_monitor(equipment: Equipment, channels: Sequence[str]) -> Monitor:
    _announce_compilation()
    monitor = Monitor(channels, equipment.detector)
    if equipment.baseline:
        columns, batch = read_baseline(Path(equipment.baseline), equipment.events, channels)
        monitor.learn_baseline(batch.values, batch.keys if columns.key else None, batch.times)
    return monitor


def warm_up() -> None:
    """Load or compile the engine's loops on a made-up fault, so that no real alert waits for that."""
    values = np.random.default_rng(0).normal(size=(240, 2))
    values[220:] += 10
    Monitor(["x", "y"], reference=100).update(values, keys=["a", "b"] * 120)


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, _event: object) -> None:
        if not self.given:
            self.given = True
            log.info("Compiling the engine for this machine. This takes about half a minute, once.")

    def on_end(self, _event: object) -> None:
        pass


@cache
def _announce_compilation() -> None:
    event.register("numba:compile", _CompilationNotice())
