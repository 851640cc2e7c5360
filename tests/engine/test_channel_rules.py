"""Context channels, directions, least changes and hard limits."""

import numpy as np
import pytest

from tests.engine.streams import incidents, noise, run


def test_a_context_channel_explains_the_others_and_never_alerts():
    values = noise(3000)
    values[1500:, 0] += 12
    values[:, 1] += 3 * values[:, 0]
    values[::37, 0] = np.where(np.arange(82) % 9, values[::37, 0], np.nan)
    values[2500:2700, 1] += 6
    context = {"c0": {"context": True}}
    assert run(values).alarm[1505]
    verdicts = run(values, per_channel=context)
    [(fired, _)] = incidents(verdicts)
    assert [channel.name for channel in fired.channels] == ["c1"] and 2500 < fired.event < 2510


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
@pytest.mark.parametrize("size", [4, 30])
def test_a_direction_ignores_the_other_one(direction, sign, size):
    values = noise(3000)
    values[:, 1] += 2 * values[:, 0]
    values[1400:1600, 0] -= sign * size
    values[1800:2000, 0] += sign * size
    [(fired, _)] = incidents(run(values, per_channel={"c0": {"direction": direction}}))
    assert 1800 < fired.event < 1830


def test_a_least_change_is_in_the_channels_own_units():
    values = 100 + 0.1 * noise(3000)
    values[1300:1500, 0] += 1
    values[2500:2700, 0] += 3
    assert len(incidents(run(values))) == 2
    [(fired, _)] = incidents(run(values, per_channel={"c0": {"min_change": 2}}))
    assert 2500 < fired.event < 2520


def test_a_least_change_may_be_below_min_shift():
    values = 10 * noise(2500)
    values[1500:, 0] += 9
    assert not run(values).alarm.any()
    assert run(values, per_channel={"c0": {"min_change": 5}}).alarm[1700:].all()


def test_a_hard_limit_holds_while_learning():
    values = noise(1500)
    values[100:120, 2] = -9
    [(fired, ended)] = incidents(run(values, per_channel={"c2": {"low": -8}}))
    assert (fired.event, fired.kind, fired.severity, ended.status) == (101, "limit", "critical", "resolved")
    assert fired.summary == "c2 reached -9, below its limit of -8."


def test_a_change_that_goes_on_to_break_a_limit_is_one_incident():
    values = noise(2000)
    values[1500:, 0] += 4
    values[1700:, 0] += 4
    [alerts] = incidents(run(values, per_channel={"c0": {"high": 9}}))
    assert [alert.kind for alert in alerts] == ["change", "limit"]
