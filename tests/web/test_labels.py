from pathlib import Path

import numpy as np
import polars as pl
import pytest

from monitor.engine.results import State
from monitor.replay.labels import score
from monitor.replay.recorder import Recording
from tests.cli.pumps import FAULT, pumps
from tests.web.test_views import START, episode


def test_each_outcome_is_told_apart():
    records = np.zeros(1000, [("time", "M8[us]"), ("state", "u1"), ("faulty", "?")])
    records["time"], records["state"][100:] = START + 2 * np.arange(1000).astype("m8[s]"), State.NORMAL
    for first, last in [(11, 20), (201, 250), (301, 350), (521, 530), (701, 701), (991, 1000)]:
        records["faulty"][first - 1 : last] = True
    spans = [(203, 211, 260), (351, 360, 400), (500, 505, 600), (701, 704, 720), (900, 905, 990)]
    for _, detected, end in spans:
        records["state"][detected - 1 : end] = State.INCIDENT
    card = score(Recording(records, {"a": np.arange(1000)}, {"a": [episode(*span) for span in spans]}))
    assert [(fault.outcome, fault.delay_events, fault.delay_s) for fault in card.faults] == [
        ("not judged", None, None),
        ("hit", 10, 20),
        ("miss", None, None),
        ("already in alarm", None, None),
        ("hit", 3, 6),
        ("miss", None, None),
    ]
    assert card.false_alarms == ["351", "900"]
    assert card.lines == {
        "Hits": "2 of 6 labelled faults; 1 already in alarm; 1 not judged",
        "Misses": "2",
        "Delay": "median 6.5 events (13 s), longest 10",
        "False alarms": f"2; in alarm for {(10 + 41 + 86 + 17 + 86) / 779:.1%} of 779 healthy rows",
    }


@pytest.mark.parametrize(
    ("healthy", "faulty"), [(0, 1), (0.0, 2.5), (False, True), (None, "leak"), ("OK", "1")]
)
def test_labels_are_read_as_people_write_them_and_are_no_channel(ratiowatch, healthy, faulty):
    marks = [faulty if second in FAULT and pump else healthy for second in range(800) for pump in (0, 1)]
    text = pumps().with_columns(Anomaly=pl.Series(marks)).write_csv()
    Path("in.csv").write_text(text.replace("2026-01-01T00:00:07Z", "no time"))
    result = ratiowatch("replay", "in.csv", "--key", "pump", "--reference", 200, "--labels", "anomaly")
    assert "Channels  flow, temp\n" in result.out
    assert "1 of 1 labelled fault\nMisses        0\nDelay         median 0 events" in result.out


def test_an_absent_label_column_is_explained(ratiowatch):
    pumps().write_csv("in.csv")
    assert "no labels column 'fault'" in ratiowatch("replay", "in.csv", "--labels", "fault").err
