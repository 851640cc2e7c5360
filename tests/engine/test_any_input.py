"""No stream, however wild, raises, warns, or yields a score or an alert that is not well formed."""

import json

import msgspec
import numpy as np
import pytest

from tests.engine.streams import START, monitor_for

pytestmark = pytest.mark.filterwarnings("error")


def stretch(rng, rows):
    white, t = rng.standard_normal(rows), np.arange(rows)
    shapes = (white, white.cumsum(), np.round(white), 0 * t, t, t % 17 < 3, white**5, np.full(rows, np.nan))
    values = shapes[rng.integers(len(shapes))] * rng.choice([1, 1, 1, 1e-30, 1e9, 1e300 / 1e8])
    return np.where(rng.random(rows) < rng.choice([0, 0, 0.5]), np.inf, values + rng.choice([0, 0, 5, -1e12]))


@pytest.mark.parametrize("seed", range(60))
def test_wild_streams(seed):
    rng, rows = np.random.default_rng(seed), 4000
    values = np.column_stack(
        [
            np.concatenate([stretch(rng, size) for size in rng.geometric(1 / 500, 100)[:40]] * 2)[:rows]
            for _ in range(rng.integers(1, 10))
        ]
    )
    steps = rng.choice(
        [1, 0, -50, 1e5, np.nan], rows, p=[[1, 0, 0, 0, 0], [0.8, 0.1, 0.04, 0.03, 0.03]][seed % 2]
    )
    times = START + np.nancumsum(steps) + 0 * steps
    modes = np.repeat(rng.choice(["a", "b", "off", None], 20), rows // 20) if seed % 3 == 0 else [None] * rows
    rules = [{}, {"high": 4}, {"direction": "up"}, {"min_change": 1}, {"context": values.shape[1] > 1}]
    monitor = monitor_for(
        values,
        reference=rng.choice([50, 200, 1000]),
        min_shift=rng.choice([0, 1.3]),
        false_alarm_every=[100, 10**5, "1h"][rng.integers(3)],
        cycle=["auto", "auto", 17, "1m"][rng.integers(4)],
        pin_reference=seed % 7 == 0,
        per_channel={"c0": rules[rng.integers(len(rules))]},
    )
    opened = set()
    for start in range(0, rows, 500):
        span = slice(start, start + 500)
        verdicts = monitor.update(values[span], "k", times[span], modes[span])
        assert np.isfinite(verdicts.change_score).all() and np.isfinite(verdicts.novelty_score).all()
        command = rng.choice([monitor.accept, monitor.relearn, None], p=[0.15, 0.05, 0.8])
        for alert in verdicts.alerts + (command("k") if command else []):
            json.dumps(msgspec.to_builtins(alert), allow_nan=False)
            assert alert.channels and 1 <= alert.onset_event <= alert.event
            (opened.add if alert.status == "firing" else opened.remove)(alert.id)
        assert opened == {alert.id for alert in monitor.open_alerts()}
