"""A key's results depend on its own events and nothing else."""

from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from monitor import Monitor
from tests.engine.streams import START, noise

ROWS = 5200  # past several refits, a survey and a re-tune
CHANNELS = ["a", "b", "c", "d"]
SETTINGS = {"reference": 200, "per_channel": {"c": {"high": 12}}}
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**16)


def eventful(seed):
    """Values, times and modes, with a relation, a cycle, gaps, and every kind of incident."""
    rng = np.random.default_rng(seed)
    values = noise(ROWS, 4, seed=seed, memory=0.4)
    values[:, 1] += 2 * values[:, 0]
    values[:, 3] += 6 * (np.arange(ROWS) % 50 < 20)
    values[rng.random(values.shape) < 0.01] = np.nan
    at = rng.permutation(np.arange(400, ROWS - 900, 600))
    values[at[0] : at[0] + 100, 0] += 6
    values[at[1], 2] += 30
    values[at[2] : at[2] + 60, 1] = 0.5
    values[at[3] : at[3] + 80, 3] = np.nan
    values[at[4] : at[4] + 900, 2] -= 7
    modes = np.full(ROWS, "run", object)
    modes[at[5] : at[5] + 40], modes[at[6] : at[6] + 300] = "off", "slow"
    return values, START + np.arange(ROWS) + 500 * (np.arange(ROWS) > at[0] + 300), modes


def fresh():
    return Monitor(CHANNELS, **SETTINGS)


def feed(monitor, stream, rows, key="k"):
    values, times, modes = stream
    return monitor.update(values[rows], key, times[rows], modes[rows])


def assert_same(parts, whole):
    for name in ("state", "change_score", "novelty_score"):
        assert_array_equal(np.concatenate([getattr(part, name) for part in parts]), getattr(whole, name))
    assert [alert for part in parts for alert in part.alerts] == whole.alerts


def test_the_stream_exercises_everything():
    monitor = fresh()
    alerts = feed(monitor, eventful(0), slice(None)).alerts
    assert {"change", "stuck", "missing", "limit"} <= {alert.kind for alert in alerts}
    assert {alert.status for alert in alerts} == {"firing", "resolved", "accepted"}
    assert monitor.status().retunes[0] > 1


@quick
@given(seeds, st.lists(st.integers(0, ROWS), max_size=30))
def test_any_split_into_batches(seed, cuts):
    stream, monitor, once = eventful(seed), fresh(), fresh()
    parts = [feed(monitor, stream, slice(*span)) for span in pairwise([0, *sorted(cuts), ROWS])]
    assert_same(parts, feed(once, stream, slice(None)))
    assert monitor.export_key("k") == once.export_key("k")


@quick
@given(seeds, st.integers(2, 4), st.integers(1, 4000))
def test_any_interleaving_of_keys(seed, count, batch):
    streams = [eventful(seed + k) for k in range(count)]
    keys = np.random.default_rng(seed).permutation(np.repeat(np.arange(count), ROWS))
    places = np.argsort(np.argsort(keys, kind="stable"))
    values, times, modes = (np.concatenate(column)[places] for column in zip(*streams, strict=True))
    monitor = fresh()
    spans = [slice(start, start + batch + 100) for start in range(0, len(keys), batch + 100)]
    parts = [monitor.update(values[rows], keys[rows], times[rows], modes[rows]) for rows in spans]
    for k, stream in enumerate(streams):
        alone = feed(fresh(), stream, slice(None), str(k))
        for name in ("state", "change_score", "novelty_score"):
            together = np.concatenate([getattr(part, name) for part in parts])
            assert_array_equal(together[keys == k], getattr(alone, name))
        assert [alert for part in parts for alert in part.alerts if alert.key == str(k)] == alone.alerts


@quick
@given(seeds, st.lists(st.integers(1, ROWS), min_size=1, max_size=40))
def test_save_and_restore_at_any_row(seed, cuts):
    stream, monitor, parts = eventful(seed), fresh(), []
    for span in pairwise([0, *sorted(cuts), ROWS]):
        parts.append(feed(monitor, stream, slice(*span)))
        saved, monitor = monitor.export_key("k"), fresh()
        assert monitor.import_key("k", saved).relearn_reason is None
    assert_same(parts, feed(fresh(), stream, slice(None)))


def test_a_reused_slot_keeps_nothing_of_its_last_key():
    monitor = fresh()
    feed(monitor, eventful(1), slice(None), "old")
    monitor.drop_key("old")
    assert_same([feed(monitor, eventful(2), slice(None))], feed(fresh(), eventful(2), slice(None)))


def test_peeking_gives_the_next_scores_and_changes_nothing():
    values, monitor = noise(301, 4), fresh()
    monitor.update(values[:300])
    before = monitor.export_key("default")
    scores = monitor.peek(values[300])
    assert monitor.export_key("default") == before
    verdicts = monitor.update(values[300])
    assert scores == (verdicts.change_score[0], verdicts.novelty_score[0]) != (0, 0)
