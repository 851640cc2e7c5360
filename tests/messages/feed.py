import json
from operator import itemgetter
from pathlib import Path

import numpy as np

from monitor.config.schema import Config
from monitor.kafka.clients.base import Partition, Records
from monitor.messages.decoder import Decoder
from monitor.validation import convert

CONFIGS = Path(__file__).parents[2] / "configs"
NEW_YEAR = np.datetime64("2026-01-01", "us")


def records(*messages, key=b"pump-1"):
    values = [m if m is None or isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    count = len(values)
    raw = [(key, 1_767_225_600_000)] * count
    origins = np.zeros(count, np.intp)
    return Records(
        [Partition("sensors", 0)], origins, np.arange(count), values, raw, itemgetter(0), itemgetter(1)
    )


def decoder(**events):
    return Decoder(convert({"events": {"key": "id", "time": "ts", "channels": ["a", "b"]} | events}, Config))
