import time

import pytest

from monitor.pipeline.state import KeyState
from monitor.pipeline.watchdog import Watchdog
from tests.pipeline.parts import events, make_fleet, unsaved


@pytest.fixture
def fleet():
    fleet = make_fleet()
    fleet.update(events("a", 300))
    return fleet


def started(fleet, silent_after_s=1, expire_after_s=None):
    watchdog = Watchdog(fleet, silent_after_s, expire_after_s)
    assert watchdog.check(0) == []
    return watchdog


@pytest.mark.parametrize(("at_least_s", "limit_s"), [(1, 30), (60, 60)])
def test_silence_fires_once_and_resolves(fleet, at_least_s, limit_s):
    watchdog = started(fleet, at_least_s)
    assert watchdog.check(limit_s - 1) == []
    [firing] = watchdog.check(2)
    assert (firing.kind, firing.status, firing.key) == ("silent", "firing", "a")
    assert watchdog.check(1000) == []
    fleet.update(events("a", 1, 300))
    [resolved] = watchdog.check(1)
    assert (resolved.id, resolved.status) == (firing.id, "resolved")


def test_silence_resolves_after_a_restart(fleet):
    [firing] = started(fleet).check(100)
    restarted = make_fleet()
    restarted.restore(unsaved(fleet))
    assert firing in restarted.open_alerts()
    restarted.update(events("a", 1, 300))
    assert [(alert.id, alert.status) for alert in Watchdog(restarted, 1, None).check(0)] == [
        (firing.id, "resolved")
    ]


def test_an_idle_key_expires_and_leaves_nothing_open(fleet):
    watchdog = started(fleet, expire_after_s=500)
    [firing] = watchdog.check(100)
    assert [alert.id for alert in watchdog.check(400) if alert.status != "firing"] == [firing.id]
    assert (len(fleet), fleet.open_alerts()) == (0, [])
    assert unsaved(fleet) == [KeyState("default", "a", None)]


def test_idle_time_carries_over_a_restart_unless_the_key_has_reported_since(fleet, monkeypatch):
    fleet.update(events("b", 300))
    restarted = make_fleet()
    restarted.restore(unsaved(fleet))
    restarted.update(events("b", 1, 300))
    later = time.time() + 1000
    monkeypatch.setattr(time, "time", lambda: later)
    watchdog = Watchdog(restarted, None, 500)
    watchdog.check(0)
    watchdog.check(0)
    assert len(restarted) == 2
    watchdog.check(1)
    assert restarted.monitors["default"].keys() == ["b"]
