"""Small parts to assemble a loop from."""

import numpy as np
import polars as pl

from monitor import Monitor
from monitor.pipeline.fleet import Fleet
from monitor.pipeline.source import DEFAULT, Batch
from monitor.pipeline.state import KeyState
from monitor.sinks.base import Sink


def make_fleet(max_keys=100, rejections=None, channels=("flow", "temp")):
    return Fleet({DEFAULT: Monitor(channels, reference=200)}, max_keys, rejections)


def unsaved(fleet):
    return [KeyState(*key_id, fleet.export(key_id)) for key_id in fleet.unsaved()]


def events(key, count, start=0, shift=0.0):
    """One a second; `shift` moves the first channel by that many standard deviations."""
    values = np.random.default_rng(start).normal([shift, 0], size=(count, 2))
    times = np.datetime64("2026-01-01", "us") + np.arange(start, start + count).astype("m8[s]")
    return Batch(DEFAULT, values, pl.Series([key] * count), times)


class ListSource:
    caught_up = True

    def __init__(self, batches, journal=None):
        self.batches, self.taken, self.journal = batches, 0, [] if journal is None else journal

    def poll(self, timeout_s):
        if self.taken == len(self.batches):
            return None
        self.taken += 1
        return [self.batches[self.taken - 1]]

    def position(self):
        return str(self.taken).encode()

    def commit(self, position):
        self.journal.append(("commit", position))


class ListSink(Sink):
    def __init__(self, journal=None):
        super().__init__("list")
        self.alerts, self.journal = [], [] if journal is None else journal

    def send(self, alerts):
        self.alerts += alerts

    def flush(self):
        self.journal.append("flush")
        return []
