"""What the loop needs from a source of events."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Position = TypeVar("Position")
"""A source's own record of how far it has read. The loop only carries it to the state store and back."""

DEFAULT = "default"
"""The name of the only kind of equipment, and the key of events that have none."""
MAX_KEY_BYTES = 1000


@dataclass(frozen=True, slots=True)
class Batch:
    """Events of one kind of equipment, in arrival order."""

    equipment: str
    values: NDArray[np.float64]
    """(events, channels); NaN where a value is missing."""
    keys: pl.Series
    times: NDArray[np.datetime64] | None = None
    modes: pl.Series | None = None
    rows: NDArray[np.int64] | None = None
    """Each event's place among the input's rows, from 0. Rejected rows leave gaps."""
    held: NDArray[np.bool_] | None = None
    """Where a value is repeated only because no new one was reported."""

    def __len__(self) -> int:
        return len(self.values)

    def filter(self, keep: NDArray[np.bool_]) -> "Batch":
        return Batch(
            self.equipment,
            self.values[keep],
            self.keys.filter(pl.Series(keep)),
            None if self.times is None else self.times[keep],
            None if self.modes is None else self.modes.filter(pl.Series(keep)),
            None if self.rows is None else self.rows[keep],
            None if self.held is None else self.held[keep],
        )


class Source(Protocol[Position]):
    @property
    def caught_up(self) -> bool:
        """False while behind or cut off, when a quiet key says nothing about its machine."""

    def poll(self, timeout_s: float) -> list[Batch] | None:
        """Return new events, an empty list when idle, or None when the input has ended."""

    def position(self) -> Position:
        """Return the place just after the last event that `poll` returned."""

    def commit(self, position: Position) -> None:
        """Called only after sinks have flushed and state is saved."""
