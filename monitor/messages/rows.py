"""Decoded events of one kind of equipment."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Rows:
    equipment: str
    messages: NDArray[np.intp]
    """The index of the message that each row came from."""
    keys: pl.Series
    times: NDArray[np.datetime64]
    values: NDArray[np.float64]
    """(rows, channels); or (rows, 1) with `tags`."""
    modes: list[str | None] | None = None
    tags: list[str] | None = None
    """For single readings, the channel of each."""

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, indices: NDArray[np.intp]) -> "Rows":
        chosen = indices.tolist()
        return Rows(
            self.equipment,
            self.messages[indices],
            self.keys.gather(indices),
            self.times[indices],
            self.values[indices],
            self.modes and [self.modes[i] for i in chosen],
            self.tags and [self.tags[i] for i in chosen],
        )

    def filter(self, keep: NDArray[np.bool_]) -> "Rows":
        return self if keep.all() else self.take(np.flatnonzero(keep))
