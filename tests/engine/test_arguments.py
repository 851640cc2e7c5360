"""What `Monitor` takes, and what it says about what it cannot."""

import doctest
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from monitor import Monitor
from monitor.engine import monitor as monitor_module
from monitor.errors import UserError
from tests.engine.streams import START, noise

VALUES = noise(300, 2)
VALUES[250:, 1] += 9
VALUES[10, 0] = np.nan
SECONDS = START + np.arange(300)


def alerts(values=VALUES, keys="7", times=SECONDS):
    return Monitor(["flow", "temp"], reference=np.int64(200)).update(values, keys=keys, times=times).alerts


def test_the_docstring_example():
    assert doctest.testmod(monitor_module) == (0, 5)


@pytest.mark.parametrize(
    "values",
    [
        VALUES.tolist(),
        np.asfortranarray(VALUES),
        pd.DataFrame({"note": "x", "temp": VALUES[:, 1], "flow": pd.array(VALUES[:, 0], "Float64")}),
        pl.DataFrame({"temp": VALUES[:, 1], "flow": VALUES[:, 0], "note": "x"}).fill_nan(None),
    ],
)
def test_values(values):
    assert alerts(values) == alerts() != []


@pytest.mark.parametrize(
    "keys", [7, ["7"] * 300, np.full(300, 7), pl.Series(["7"] * 300), pd.Series([7] * 300)]
)
def test_keys(keys):
    assert alerts(keys=keys) == alerts()


@pytest.mark.parametrize(
    "times",
    [
        SECONDS.astype(float),
        SECONDS * 1000,
        SECONDS.astype("datetime64[s]").astype("datetime64[ns]"),
        SECONDS.astype("datetime64[s]").astype(str),
        [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=s) for s in range(300)],
        pd.Series(pd.to_datetime(SECONDS, unit="s", utc=True)).dt.tz_convert("Asia/Tokyo"),
        pl.from_epoch(pl.Series(SECONDS)).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
    ],
)
def test_times(times):
    assert alerts(times=times) == alerts()


def test_without_times_an_alert_counts_events():
    [alert] = alerts(times=None)
    assert (alert.time, alert.onset, alert.onset_event) == (None, None, 251)


def test_an_empty_batch_adds_no_key():
    monitor = Monitor(["flow"])
    assert len(monitor.update(np.empty((0, 1))).alarm) == len(monitor) == 0


def test_recent_events_come_back_in_their_own_units():
    monitor = Monitor(["flow", "temp"], reference=200)
    monitor.update(VALUES + 1e6, times=SECONDS)
    recent = monitor.recent("default")
    np.testing.assert_allclose(recent.values, VALUES + 1e6, rtol=0, atol=1e-5)
    assert (recent.times == SECONDS.astype("datetime64[s]")).all()
    assert recent.healthy[:240].all() and not recent.healthy[250:].any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": VALUES[:, :1]}, r"shape \(300, 1\), but must be \(rows, 2\)"),
        ({"values": [["high", 1]]}, "rows of numbers"),
        ({"values": pl.DataFrame({"flow": [1.0]})}, "no column 'temp'"),
        ({"keys": ["a"]}, "keys has 1 entries, but values has 300"),
        ({"keys": [None] * 300}, "Give every row a key"),
        ({"times": SECONDS[:5]}, "times has 5 entries"),
    ],
)
def test_bad_batches(arguments, message):
    with pytest.raises(UserError, match=message):
        alerts(**arguments)


@pytest.mark.parametrize(
    ("channels", "settings", "message"),
    [
        ([], {}, "1 to 1000 names"),
        ("flow", {}, "must be a list"),
        (["a", "a"], {}, "'a' is listed twice"),
        (["a"], {"refrence": 100}, "Did you mean 'reference'"),
        (["a"], {"reference": 3}, "at least 50"),
        (["a"], {"false_alarm_every": "monthly"}, "not a duration"),
        (["a"], {"ulsif": False, "kliep": False, "novelty": False}, "all off"),
        (["flow"], {"per_channel": {"flw": {"low": 0}}}, "Did you mean 'flow'"),
        (["a"], {"per_channel": {"a": {"context": True}}}, "Every channel is context"),
    ],
)
def test_bad_settings(channels, settings, message):
    with pytest.raises(UserError, match=message):
        Monitor(channels, **settings)


def test_a_budget_in_time_needs_timestamps():
    with pytest.raises(UserError, match="no timestamps"):
        Monitor(["flow", "temp"], false_alarm_every="30d").update(VALUES)


def test_fitting_time_is_foreseen_for_the_keys_that_fall_due_and_no_key_is_added():
    monitor = Monitor(["x"], reference=100)
    for key, rows in {"near": 98, "far": 50, "due": 99}.items():
        monitor.update(np.arange(rows), key)
    seconds = monitor.fitting_seconds(["far", "new", "due", "near", "near"])
    assert (seconds / seconds[2]).tolist() == [0, 0, 1, 2, 2]
    assert not monitor.fitting_seconds(["near", "far"]).any()
    assert "new" not in monitor
