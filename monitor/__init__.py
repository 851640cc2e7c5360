"""Streaming drift and anomaly detection for sensor data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.engine.alerts import Alert
    from monitor.engine.monitor import Monitor
    from monitor.engine.results import State, Verdicts

__all__ = ["Alert", "Monitor", "State", "Verdicts"]

_HOMES = {"Alert": "alerts", "Monitor": "monitor", "State": "results", "Verdicts": "results"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `ratiowatch --help` does not wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"monitor.engine.{_HOMES[name]}"), name)
