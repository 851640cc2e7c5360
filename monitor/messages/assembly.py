"""Builds rows from a feed that has one reading in each message."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitor.config.schema import TagsConfig
from monitor.durations import parse_duration
from monitor.messages.rows import Rows
from monitor.pipeline.source import Batch

_NEVER = -(2**63), math.nan


class OpenRow(msgspec.Struct):
    """What one machine has reported. Times are epoch microseconds. It is saved with the key's state."""

    period: int
    time: int
    latest: dict[str, tuple[int, float]] = {}
    fresh: set[str] = set()
    sent: bool = False
    mode: str | None = None


class Assembler:
    """Gives at most one row a period: when every tag has reported, or else when a later period begins.

    It goes by event time alone, so a replay builds the same rows.
    """

    def __init__(self, channels: Sequence[str], config: TagsConfig) -> None:
        self.open: dict[str, OpenRow] = {}
        self._channels = dict.fromkeys(channels)
        self._none_held = [False] * len(self._channels)
        self._every = max(1, round(parse_duration(config.every) * 1e6))
        self._stale_after = (config.seconds("stale_after") or math.inf) * 1e6
        # A reading older than this is no straggler: the clock has jumped back.
        self._late_periods = max(1, min(self._stale_after, 300e6) // self._every)

    def assemble(self, readings: Rows) -> Batch:
        done: list[tuple[Any, ...]] = []
        times, values = readings.times.view(np.int64).tolist(), readings.values[:, 0].tolist()
        modes = readings.modes or [None] * len(readings)
        channels, every, late_periods, open_rows = self._channels, self._every, self._late_periods, self.open
        for key, tag, time, value, mode in zip(
            readings.keys.to_list(), readings.tags or (), times, values, modes, strict=True
        ):
            period = time // every
            row = open_rows.get(key)
            if row is None or not 0 <= row.period - period <= late_periods:
                if row and not row.sent:
                    done.append(self._finish(key, row))
                latest = row.latest if row and period > row.period else {}
                row = open_rows[key] = OpenRow(period, time, latest, mode=row.mode if row else None)
            if tag not in channels or time < row.latest.get(tag, _NEVER)[0]:
                continue
            row.latest[tag] = time, value
            row.fresh.add(tag)
            if time > row.time:
                row.time = time
            if mode:
                row.mode = mode
            if len(row.fresh) >= len(channels) and not row.sent and row.fresh.issuperset(channels):
                done.append(self._finish(key, row))
        keys, times, modes, cells, held = map(list, zip(*done, strict=True)) if done else [[]] * 5
        shape = len(done), len(self._channels)
        return Batch(
            readings.equipment,
            np.array(cells, np.float64).reshape(shape),
            pl.Series(keys, dtype=pl.String),
            np.array(times, np.int64).view("datetime64[us]"),
            pl.Series(modes, dtype=pl.String) if readings.modes else None,
            held=np.array(held, bool).reshape(shape),
        )

    def _finish(self, key: str, row: OpenRow) -> tuple[Any, ...]:
        row.sent = True
        if row.fresh.issuperset(self._channels):
            return key, row.time, row.mode, [row.latest[c][1] for c in self._channels], self._none_held
        cells, held = [], []
        for channel in self._channels:
            time, value = row.latest.get(channel, _NEVER)
            cells.append(value if channel in row.fresh or row.time - time <= self._stale_after else math.nan)
            held.append(channel not in row.fresh and not math.isnan(cells[-1]))
        return key, row.time, row.mode, cells, held
