from types import SimpleNamespace

import pytest

from monitor.errors import UserError
from monitor.pipeline.loop import Loop
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import DEFAULT
from monitor.pipeline.watchdog import Watchdog
from monitor.sinks.base import Sinks
from tests.pipeline.parts import ListSink, ListSource, events, make_fleet, unsaved


class JournalStore:
    def __init__(self, journal, fail=False):
        self.journal, self.fail = journal, fail

    def save(self, states, position, backlog):
        if self.fail:
            raise UserError("disk full")
        self.journal.append(("save", sorted(state.key for state in states), position))


def make_loop(journal, fail=False, **options):
    source = ListSource([events("a", 10), events("b", 10)], journal)
    return Loop(
        source, make_fleet(), Sinks([ListSink(journal)]), store=JournalStore(journal, fail), **options
    )


def test_commits_alerts_then_changed_keys_then_offsets():
    journal = []
    make_loop(journal, checkpoint_every_s=0).run()
    assert journal[:6] == [
        *("flush", ("save", ["a"], b"1"), ("commit", b"1")),
        *("flush", ("save", ["b"], b"2"), ("commit", b"2")),
    ]


def test_a_silent_incident_is_saved_as_owed_before_it_is_sent(monkeypatch):
    monkeypatch.setattr("monitor.pipeline.loop._WATCH_EVERY_S", 100)
    fleet, sink, saves = make_fleet(), ListSink(), []
    store = SimpleNamespace(save=lambda _, __, backlog: saves.append((backlog, list(sink.alerts))))
    source = ListSource([events("a", 300)])
    loop = Loop(source, fleet, Sinks([sink]), store=store, watchdog=Watchdog(fleet, 1, None))
    for _ in range(2):
        loop._watched -= 100
        loop.step()
    [silent] = sink.alerts
    assert silent.kind == "silent"
    loop.checkpoint()
    assert saves == [({"list": [silent]}, []), ({}, [silent])]


def test_a_failed_save_commits_no_offsets_and_forgets_no_key():
    journal = []
    loop = make_loop(journal, fail=True)
    with pytest.raises(UserError, match="disk full"):
        loop.run()
    assert journal == ["flush"]
    assert {state.key for state in unsaved(loop.fleet)} == {"a", "b"}


def test_an_error_within_a_batch_saves_nothing():
    journal = []
    with pytest.raises(ZeroDivisionError):
        make_loop(journal, observers=[lambda *_: 1 / 0]).run()
    assert journal == []


def test_keys_past_the_limit_are_refused_and_known_keys_go_on():
    rejections = Rejections()
    fleet = make_fleet(max_keys=2, rejections=rejections)
    admitted = [len(fleet.update(events(key, 5))[0]) for key in "abca"]
    assert admitted == [5, 5, 0, 5]
    assert fleet.monitors[DEFAULT].keys() == ["a", "b"]
    assert rejections.counts == {"too_many_keys": 5}


def test_changed_channels_close_what_was_open(caplog):
    fleet = make_fleet()
    fleet.update(events("a", 300))
    fleet.update(events("a", 30, 300, shift=20))
    opened = {alert.id for alert in fleet.open_alerts()}
    closed = make_fleet(channels=["speed"]).restore(unsaved(fleet))
    assert {alert.id for alert in closed} == opened != set()
    assert "'a' must learn again" in caplog.text


def test_rejections_are_all_counted_but_few_are_logged(caplog):
    rejections = Rejections()
    for _ in range(1000):
        rejections.add("bad", "it is bad")
    assert rejections.counts["bad"] == 1000
    assert len(caplog.records) == 5
