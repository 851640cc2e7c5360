import numpy as np
from numpy.testing import assert_array_equal

from monitor import Monitor
from monitor.config.schema import TagsConfig
from monitor.messages.assembly import Assembler
from tests.messages.feed import decoder, records

NAN = np.nan


def assembled(*readings, stale_after="10s"):
    names = ("ts", "tag", "value", "quality")
    messages = [{"id": "p", **dict(zip(names, reading, strict=False))} for reading in readings]
    [rows] = decoder(tags={"quality": "quality"}).decode(records(*messages)).rows
    return Assembler(["a", "b"], TagsConfig(stale_after=stale_after)).assemble(rows)


def test_a_row_leaves_when_it_is_whole_or_when_a_later_period_begins():
    batch = assembled((0.1, "a", 1), (0.2, "b", 2), (1.1, "b", 3), (2.1, "a", 4), (2.2, "b", 5), (3, "a", 6))
    assert_array_equal(batch.values, [[1, 2], [1, 3], [4, 5]])
    assert_array_equal(batch.held, [[False, False], [True, False], [False, False]])
    assert batch.times.view(np.int64).tolist() == [200_000, 1_100_000, 2_200_000]


def test_a_stale_or_bad_value_is_missing_and_other_tags_are_passed_over():
    batch = assembled(
        *[(0, "a", 1, "Good"), (0, "b", 2, 192), (0, "c", 9)],
        *[(11, "a", 3), (12, "a", 4), (12, "b", 5, 0), (13, "a", 6), (14, "a", 7)],
    )
    assert_array_equal(batch.values, [[1, 2], [3, NAN], [4, NAN], [6, NAN]])


def test_a_straggler_never_replaces_a_newer_value_and_one_wild_time_blinds_nothing():
    batch = assembled((5, "a", 1), (4, "a", 9), (5, "b", 2), (4e9, "a", 3), (6, "a", 4), (6, "b", 5))
    assert_array_equal(batch.values, [[1, 2], [3, NAN], [4, 5]])


def test_a_held_value_is_not_a_stuck_sensor_but_a_repeated_report_is():
    noise = np.random.default_rng(0).normal(size=(900, 2)).tolist()

    def kinds(late_report):
        readings = []
        for second, (a, b) in enumerate(noise):
            readings += [(second, "a", a)] + ([(second, "b", b)] if second < 500 else late_report(second))
        batch = assembled(*readings, stale_after="1h")
        verdicts = Monitor(["a", "b"], reference=300).update(batch.values, times=batch.times, held=batch.held)
        return {alert.kind for alert in verdicts.alerts}

    assert "stuck" not in kinds(lambda _: [])
    assert "stuck" in kinds(lambda second: [(second, "b", 0.25)])
