import threading

import numpy as np
import polars as pl

from monitor.pipeline import fleet as fleet_module
from monitor.pipeline.source import DEFAULT, Batch
from tests.pipeline.parts import make_fleet


def test_a_reader_gets_in_while_many_keys_finish_learning_in_one_batch(monkeypatch):
    monkeypatch.setattr(fleet_module, "_LEND_EVERY_S", 0)
    fleet, learning, done = make_fleet(), set(), threading.Event()

    def read():
        while not done.wait(0.001):
            with fleet.lock:
                learning.add(np.count_nonzero(fleet.monitors[DEFAULT].status().events_to_learn))

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    keys = pl.Series([str(number) for number in range(100)] * 200)
    fleet.update(Batch(DEFAULT, np.random.default_rng(0).normal(size=(len(keys), 2)), keys))
    done.set()
    reader.join()
    assert learning - {0, 100}
