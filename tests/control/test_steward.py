from types import SimpleNamespace

import pytest

from monitor.control import desk, steward
from monitor.control.commands import Command, Window
from monitor.pipeline.loop import Loop
from monitor.sinks.base import Sinks
from tests.pipeline.parts import ListSink, ListSource, events, make_fleet, unsaved


class Rig:
    def __init__(self, clock, states=()):
        self.clock, self.sink, self.fleet = clock, ListSink(), make_fleet()
        self.fleet.restore(states)
        self.loop = Loop(ListSource([]), self.fleet, Sinks([self.sink]))

    def heard_at(self, now, *batches):
        """Return the changes of status that the sinks hear."""
        self.clock.now = now
        self.loop.step()
        for batch in batches:
            self.loop.process(batch)
        heard = list(dict.fromkeys((alert.key, alert.status) for alert in self.sink.alerts))
        self.sink.alerts.clear()
        return heard

    def obey(self, action, key="a", window=None, name="1"):
        return self.loop.steward.obey([Command(name, action, key, 0.0, window and Window(*window, ""))])[0]


@pytest.fixture
def rig(monkeypatch):
    clock = SimpleNamespace(now=0.0, time=lambda: clock.now)
    monkeypatch.setattr(steward, "time", clock)
    rig = Rig(clock)
    assert rig.heard_at(0, events("a", 300), events("b", 300)) == []
    return rig


def fault(key):
    return events(key, 30, 300, shift=20)


def test_a_planned_window_holds_one_key_s_alerts_through_a_restart_and_then_fires_what_is_open(rig):
    rig.obey("mute", window=(100, 200))
    assert rig.heard_at(100, fault("a"), fault("b")) == [("b", "firing")]
    rig = Rig(rig.clock, unsaved(rig.fleet))
    assert [alert.key for alert in rig.fleet.open_alerts()] == ["b"]
    assert rig.heard_at(199) == []
    assert rig.heard_at(200) == [("a", "firing")]
    assert rig.heard_at(201, events("a", 400, 330)) == [("a", "resolved")]


def test_a_mute_ends_the_page_and_overlapping_mutes_join(rig):
    rig.obey("mute", window=(10, 100))
    rig.obey("mute", window=(50, 200), name="2")
    assert rig.heard_at(9, fault("a")) == [("a", "firing")]
    assert rig.heard_at(10) == [("a", "resolved")]
    assert rig.heard_at(150, events("a", 400, 330)) == []
    assert rig.heard_at(200) == []
    assert not rig.fleet.is_muted("a")


def test_a_command_that_comes_again_after_a_restart_is_not_obeyed_again(rig):
    rig.obey("relearn")
    rig.heard_at(0, events("a", 150, 300))
    rig = Rig(rig.clock, unsaved(rig.fleet))
    assert rig.obey("relearn").result == "done"
    assert rig.fleet.monitors["default"].status(["a"]).events_to_learn == [50]


def test_an_unknown_key_and_too_many_mutes_fail(rig):
    assert rig.obey("accept", "z").result == "failed"
    results = [rig.obey("mute", window=(n, 999), name=str(n)).result for n in range(51)]
    assert results == ["done"] * 50 + ["failed"]


def test_a_command_that_is_not_taken_in_time_is_withdrawn(monkeypatch):
    monkeypatch.setattr(desk, "_WAIT_S", 0.01)
    front = desk.Desk()
    assert front.submit([Command("1", "relearn", "a", 0.0)])[0].result == "failed"
    assert front.take() == []
