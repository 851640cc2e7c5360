import numpy as np
import pytest
from msgspec.structs import replace

from monitor.engine.alerts import Alert, ChannelShare, rfc3339
from monitor.web.downsample import extremes
from monitor.web.episodes import Episode
from monitor.web.key_view import History, key_view

START = np.datetime64("2026-01-01", "us")


def episode(onset, detected, end):
    """Of events that come one a second, and are numbered from 1."""

    def time(event):
        return rfc3339(START.view(np.int64) + 1_000_000 * (event - 1))

    first = Alert(
        id=str(onset), status="firing", kind="change", severity="warning", key="a", score=2, summary="",
        time=time(detected), event=detected, onset=time(onset), onset_event=onset,
        channels=[ChannelShare("flow", 1.0, 0.0, 1.0)],
    )  # fmt: skip
    return Episode(first, replace(first, status="resolved", time=time(end), event=end))


def history(values, seconds=None):
    times = START + (np.arange(len(values)) if seconds is None else np.array(seconds)).astype("m8[s]")
    return History(["flow"], lambda _, rows: values[rows], times, len(values), len(values))


@pytest.mark.parametrize("count", [1, 100, 101, 9973])
def test_thinning_keeps_the_extremes_of_every_stretch(count):
    values = np.random.default_rng(count).standard_t(2, count)
    rows = np.flatnonzero(extremes(values, 100))
    assert len(rows) <= 102 and rows[0] == 0 and rows[-1] == count - 1
    reach = -(-count // 50)
    for row, value in enumerate(values):
        near = values[rows[abs(rows - row) <= reach]]
        assert near.min() <= value <= near.max()


def test_thinning_keeps_a_long_gap_and_bridges_a_short_one():
    values = np.sin(np.arange(10_000.0))
    values[3000:4000] = values[7001] = np.nan
    gaps = [row for row in np.flatnonzero(extremes(values, 200)) if np.isnan(values[row])]
    assert gaps and all(3000 <= row < 4000 for row in gaps)


def test_before_and_during_hold_the_right_events():
    episodes = [episode(801, 805, 900), episode(1001, 1010, 1100)]
    events = history(np.arange(1.0, 2001))
    before = events.values("flow", events.before(episodes[1], episodes))
    during = events.values("flow", events.during(episodes[1]))
    assert before.tolist() == list(range(900, 1001))
    assert during.tolist() == list(range(1001, 1101))


def test_an_onset_keeps_every_event_in_a_thinned_trace():
    view = key_view("a", history(np.arange(100_000.0)), {}, [episode(50_001, 50_010, 50_100)], 1000)
    assert view.thinned and len(view.channels[0].y) < 1200
    assert set(range(49_950, 50_050)) <= set(view.channels[0].y)


@pytest.mark.parametrize("level", [0.0, 1e9, 1e308, np.nan, np.inf])
def test_odd_channels_give_a_view(level):
    view = key_view("a", history(np.full(300, level)), {}, [episode(201, 205, 250)], 1000)
    shares = [sum(comparison.during) for comparison in view.incidents[0].comparisons]
    assert shares == ([1] if np.isfinite(level) else [])


def test_many_times_out_of_order_make_the_axis_count_events():
    assert history(np.zeros(200), [*range(100), 5, *range(101, 200)]).timed
    assert history(np.zeros(200), [*range(100), *range(100)]).x.tolist() == list(range(1, 201))
