"""Whole files in memory, for baselines and for comparing two samples."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.files.columns import Columns
from monitor.files.formats import chunks
from monitor.files.source import FileSource
from monitor.files.table import NO_ROWS
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import DEFAULT, Batch


def read_events(path: Path, events: EventsConfig) -> tuple[Columns, Batch]:
    """Return the columns that were chosen and all the events. Unreadable rows are logged and left out."""
    batches: list[Batch] = []
    with closing(FileSource([path], events, Rejections())) as source:
        columns = source.columns()
        while (polled := source.poll(1.0)) is not None:
            batches += polled
    if not batches:
        raise UserError(f"{path} has no readable rows of data.")
    times = [batch.times for batch in batches if batch.times is not None]
    values = np.concatenate([batch.values for batch in batches])
    keys = pl.concat([batch.keys for batch in batches])
    rows = np.concatenate([batch.rows for batch in batches if batch.rows is not None])
    return columns, Batch(DEFAULT, values, keys, np.concatenate(times) if times else None, rows=rows)


def read_baseline(path: Path, events: EventsConfig, channels: Sequence[str]) -> tuple[Columns, Batch]:
    """Read known-good data. It must have every channel, but need not have the key or the time."""
    with closing(chunks(path)) as parts:
        names = {name.casefold() for name in next(parts, NO_ROWS).frame.columns}
    key, time = (name if name and name.casefold() in names else None for name in (events.key, events.time))
    return read_events(
        path, replace(events, key=key, time=time, mode=None, ignore=[], channels=list(channels))
    )
