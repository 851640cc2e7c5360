"""Reads bytes as a file, and shows what came out."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from monitor.config.schema import EventsConfig
from monitor.files.source import FileSource
from monitor.pipeline.rejections import Rejections


class Read(NamedTuple):
    events: list[tuple]
    """(time, key, *values), with None for what is missing."""
    rows: list[int]
    columns: object
    rejected: dict[str, int]


def events_of(batches):
    return [
        (
            None if batch.times is None else str(batch.times[i].astype("M8[s]")),
            batch.keys[i],
            *(None if np.isnan(value) else value for value in batch.values[i].tolist()),
        )
        for batch in batches
        for i in range(len(batch))
    ]


def read(*paths, **events):
    rejections, batches = Rejections(), []
    with closing(FileSource(paths, EventsConfig(**events), rejections)) as source:
        columns = source.columns()
        while (polled := source.poll(0)) is not None:
            batches += polled
    rows = [row for batch in batches for row in batch.rows.tolist()]
    return Read(events_of(batches), rows, columns, dict(rejections.counts))
