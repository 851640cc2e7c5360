import numpy as np
import polars as pl

from monitor.plant import Plant


def test_readings_depend_on_the_seed_and_not_on_how_they_are_taken():
    plant = Plant(seed=3)
    parts = pl.concat([plant.take(seconds) for seconds in (1, 0, 1400, 1599)])
    assert parts.equals(Plant(seed=3).take(3000))
    assert not parts.equals(Plant(seed=4).take(3000))


def test_sensors_are_autocorrelated_and_coupled():
    pump = Plant(machines=1).take(5000)
    flow = pump["flow"].to_numpy()
    assert abs(np.corrcoef(flow[1:], flow[:-1])[0, 1] - 0.6) < 0.05
    assert abs(np.corrcoef(flow, pump["current"])[0, 1] - 0.8 * 0.8) < 0.05
