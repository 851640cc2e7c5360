"""Acceptance, operating modes, baselines and the operator's commands."""

import numpy as np
import pytest

from monitor import State
from monitor.errors import UserError
from tests.engine.streams import incidents, monitor_for, noise, notices, run, statuses


def test_a_steady_change_is_accepted_and_both_modes_are_remembered():
    values = noise(12_000)
    values[1500:6000, 0] += 6
    values[8000:, 0] += 6
    values[11_000:11_200, 1] += 6
    verdicts = run(values)
    first, second = incidents(verdicts)
    assert statuses(first) == ["firing", "accepted"] and 3500 < first[1].event < 4200
    assert second[0].channels[0].name == "c1"
    assert (verdicts.state[1000:] != State.LEARNING).all()


@pytest.mark.parametrize(
    "settings", [{"accept_after": None}, {"pin_reference": True}, {"per_channel": {"c0": {"high": 5}}}]
)
def test_what_prevents_acceptance(settings):
    values = noise(8000)
    values[1500:, 0] += 6
    assert run(values, **settings).alarm[1505:].all()


def test_named_modes_have_their_own_references():
    modes = np.tile(np.repeat(["idle", "full"], 150), 12)
    values = noise(len(modes)) + 20 * (modes == "full")[:, None]
    values[3310:3400, 0] += 20  # normal at full load, but the machine is idle
    verdicts = run(values, modes=modes, reference=300)
    [(fired, _)] = incidents(verdicts)
    assert (fired.event, fired.channels[0].name) == (3311, "c0")
    assert (verdicts.state[600:] != State.LEARNING).all()


def test_a_machine_that_is_off_is_not_judged():
    modes = np.full(3000, "on", object)
    modes[1500:2000] = "OFF"
    modes[1501:2000] = None
    values = noise(3000)
    values[1450:1500, 0] += 8
    values[1500:2000] = -40
    verdicts = run(values, modes=modes)
    [(_, ended)] = incidents(verdicts)
    assert "switched off" in ended.summary
    assert (verdicts.state[1500:2000] == State.OFF).all() and (verdicts.state[2000:] == State.NORMAL).all()


def test_a_pinned_reference_reports_what_a_sliding_one_absorbs():
    values = noise(12_000)
    values[:, 0] += np.arange(12_000) / 2000
    assert not run(values).alarm.any()
    assert run(values, pin_reference=True).alarm[-1000:].all()


def test_drift_ends_when_the_channel_comes_back():
    values = noise(30_000)
    values[:, 0] += 5 * np.sin(np.arange(30_000) * np.pi / 28_000) ** 2
    assert statuses(notices(run(values), "drift")) == ["firing", "resolved"]


def test_a_baseline_gives_verdicts_from_the_first_event():
    values = noise(200, seed=1)
    monitor = monitor_for(values, pin_reference=True)
    monitor.learn_baseline(noise(3000))
    assert (monitor.update(values, "good").state == State.NORMAL).all()
    assert monitor.update(values + np.array([0, 5, 0]), "bad").alarm[5:].all()


def test_a_baseline_with_keys_serves_those_keys():
    monitor = monitor_for(noise(1), reference=200)
    monitor.learn_baseline(np.r_[noise(200), 50 + noise(200)], keys=["low"] * 200 + ["high"] * 200)
    states = [monitor.update(50 + noise(20, seed=1), key).state[-1] for key in ("low", "high", "new")]
    assert states == [State.INCIDENT, State.NORMAL, State.LEARNING]


def test_a_short_baseline_is_refused():
    with pytest.raises(UserError, match="has 300 rows, and the reference needs 1,000"):
        monitor_for(noise(1)).learn_baseline(noise(300))


@pytest.mark.parametrize("fault", ["step", "stuck", "missing"])
def test_an_operator_can_accept_what_is_going_on(fault):
    values = noise(6000)
    values[1500:, 0] = {"step": values[1500:, 0] + 6, "stuck": 0.5, "missing": np.nan}[fault]
    values[5500:, 1] += 6
    monitor = monitor_for(values)
    [fired] = monitor.update(values[:1800]).alerts
    assert monitor.open_alerts() == [fired]
    [accepted] = monitor.accept("default")
    assert (accepted.id, accepted.status) == (fired.id, "accepted")
    [[later]] = incidents(monitor.update(values[1800:]))
    assert later.channels[0].name == "c1"


def test_relearning_and_dropping_close_what_is_open():
    values = noise(1600)
    values[1500:, 0] += 6
    monitor = monitor_for(values)
    for key in "ab":
        monitor.update(values, key)
    assert statuses(monitor.relearn("a") + monitor.drop_key("b")) == ["resolved", "resolved"]
    assert (monitor.keys(), monitor.open_alerts()) == (["a"], [])
    assert monitor.status().events_to_learn.tolist() == [1000]
    with pytest.raises(UserError, match="no key 'b'"):
        monitor.accept("b")
