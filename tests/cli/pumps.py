"""A small recording with one plain fault."""

import json
from pathlib import Path

import numpy as np
import polars as pl

FAULT = range(400, 500)


def pumps(rows=800, names=("a", "b")):
    """`rows` a pump, interleaved. The last pump's flow falls from 32 to 26 during FAULT."""
    values = np.random.default_rng(0).normal([32, 70], 0.3, (rows, len(names), 2)).round(3)
    values[FAULT.start : FAULT.stop, -1, 0] -= 6
    seconds = np.datetime64("2026-01-01", "us") + np.arange(rows).repeat(len(names)).astype("m8[s]")
    return pl.DataFrame(
        {
            "ts": pl.Series(seconds).dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
            "pump": list(names) * rows,
            "flow": values[..., 0].ravel(),
            "temp": values[..., 1].ravel(),
        }
    )


def read_alerts(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
