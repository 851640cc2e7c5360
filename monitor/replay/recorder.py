"""Keeps a replay's events and alerts, for the report and for the comparison with labels."""

from collections import defaultdict
from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.engine.alerts import Alert
from monitor.engine.results import Verdicts
from monitor.files.events import LabelledBatch
from monitor.pipeline.source import Batch
from monitor.sinks.base import Sink
from monitor.web.episodes import Episode, follow

_FIELDS = [("time", "M8[us]"), ("change", "f4"), ("novelty", "f4"), ("state", "u1"), ("faulty", "?")]


class Recording(NamedTuple):
    records: NDArray[Any]
    """One for each event, in input order."""
    rows: dict[str, NDArray[np.intp]]
    """Each key's places in `records`."""
    episodes: dict[str, list[Episode]]


class Recorder(Sink):
    """Events go to a temporary file, so that memory holds only their keys' numbers."""

    def __init__(self, channels: int) -> None:
        """With no `channels`, values are not kept."""
        super().__init__("recorder")
        self._episodes: dict[str, list[Episode]] = defaultdict(list)
        self._open: dict[str, Episode] = {}
        self._channels = channels
        self._layout = np.dtype([*_FIELDS, ("values", "f8", (channels,))], align=True)
        self._file = TemporaryFile()  # noqa: SIM115
        self._numbers: dict[str, int] = {}
        self._key_numbers: list[NDArray[np.uint32]] = []

    def send(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            if (episode := follow(self._open, alert)).first is alert:
                self._episodes[alert.key].append(episode)

    def observe(self, batch: Batch, verdicts: Verdicts) -> None:
        records = np.zeros(len(batch), self._layout)
        records["time"] = np.datetime64("NaT", "us") if batch.times is None else batch.times
        records["change"], records["novelty"] = verdicts.change_score, verdicts.novelty_score
        records["state"] = verdicts.state
        records["faulty"] = batch.faulty if isinstance(batch, LabelledBatch) else False
        records["values"] = batch.values[:, : self._channels]
        self._file.write(records.view(np.uint8).data)
        keys = batch.keys.unique()
        numbers = [self._numbers.setdefault(key, len(self._numbers)) for key in keys.to_list()]
        self._key_numbers.append(batch.keys.replace_strict(keys, numbers, return_dtype=pl.UInt32).to_numpy())

    def recording(self) -> Recording:
        self._file.flush()
        numbers = np.concatenate(self._key_numbers)
        rows = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
        records = np.asarray(np.memmap(self._file, self._layout, "r"))
        return Recording(records, dict(zip(self._numbers, rows, strict=True)), dict(self._episodes))

    def discard(self) -> None:
        self._file.close()
