"""Inputs that break other monitors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor import State
from tests.engine.streams import START, incidents, monitor_for, noise, notices, run, statuses


def with_step(rows=2200, size=5):
    values = noise(rows)
    values[1500:1800, 0] += size
    return values


@pytest.mark.parametrize("constant", [0.0, -3.5, 1e12])
def test_a_constant_channel_is_quiet_until_it_moves(constant):
    values = noise(3000)
    values[:, 2] = constant
    values[2500:, 2] += 1
    verdicts = run(values)
    assert np.isfinite(verdicts.change_score).all() and np.isfinite(verdicts.novelty_score).all()
    [[alert]] = incidents(verdicts)
    assert (alert.event, alert.channels[0].name, alert.channels[0].after) == (2501, "c2", constant + 1)


def test_a_constant_channel_that_moves_for_good_is_accepted_once():
    values = noise(12_000)
    values[:, 1] = 0.3 * (np.arange(12_000) >= 1500)
    assert statuses(run(values).alerts) == ["firing", "accepted"]


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 0.01), (0, 1e6), (-5e4, 1e-3), (0, 1e-20), (0, 1e20)])
def test_offset_and_scale_change_no_verdict(offset, scale):
    values = with_step()
    moved = values.copy()
    moved[:, :2] = offset + scale * values[:, :2]
    assert run(values).alarm.any()
    assert_array_equal(run(moved).alarm, run(values).alarm)


def test_a_zero_at_start_up_costs_a_large_channel_nothing():
    values = 1e9 + 0.01 * with_step()
    values[0] = 0
    [(fired, _)] = incidents(run(values))
    assert fired.channels[0].name == "c0" and 1501 <= fired.event <= 1505


@pytest.mark.parametrize("glitch", [-9999, 1e30, 1e300])
def test_a_glitch_in_the_reference_does_not_blind_its_channel(glitch):
    values = with_step()
    values[700, 0] = glitch
    [(fired, _)] = incidents(run(values))
    assert 1501 <= fired.event <= 1510


@pytest.mark.parametrize("blank", [np.nan, np.inf, -np.inf])
def test_blanks_in_the_reference_leave_every_channel_watched(blank):
    values = with_step()
    values[::50, 0] = values[:1200, 1] = blank
    [(fired, _)] = incidents(run(values))
    assert fired.channels[0].name == "c0"


def test_a_channel_that_goes_null_leaves_the_others_watched():
    values = noise(5000)
    values[1200:, 1] = np.nan
    values[4000:4200, 0] += 5
    missing, change = incidents(run(values))
    assert (missing[0].kind, statuses(missing)) == ("missing", ["firing"])
    assert (change[0].channels[0].name, statuses(change)) == ("c0", ["firing", "resolved"])


def test_a_channel_that_arrives_late_is_watched_once_learned():
    values = noise(4000)
    values[:1500, 1] = np.nan
    values[3500:, 1] += 5
    [[alert]] = incidents(run(values))
    assert alert.channels[0].name == "c1" and alert.event > 3500


@pytest.mark.parametrize(("usual", "risen"), [(0, 0.4), (0, 1), (0.3, 0.9)])
def test_rising_nulls_are_one_incident_naming_the_channel(usual, risen):
    values = noise(3500)
    share = np.where(abs(np.arange(3500) - 2000) < 500, risen, usual)
    values[np.random.default_rng(0).random(3500) < share, 2] = np.nan
    [(fired, ended)] = incidents(run(values))
    assert (fired.kind, fired.channels[0].name, ended.status) == ("missing", "c2", "resolved")
    assert abs(fired.onset_event - 1501) < 30 and fired.event < 1650


@pytest.mark.parametrize("stuck_at", [0.25, 5.0, 500.0])
def test_a_stuck_sensor_is_one_incident(stuck_at):
    values = noise(12_000)
    values[1500:11_000, 1] = stuck_at
    verdicts = run(values)
    [alerts] = incidents(verdicts)
    assert (alerts[-1].kind, alerts[-1].status, alerts[-1].channels[0].name) == ("stuck", "resolved", "c1")
    assert alerts[-1].onset_event == 1501
    assert verdicts.alarm[1510:11_000].all()


def test_the_stuck_limit_is_learned_for_each_channel():
    values = noise(4000)
    values[:, 0] = np.round(0.45 * values[:, 0])
    values[[*range(300, 315), *range(1500, 1543)], 0] = 0
    assert not incidents(run(values))
    values[2000:, 0] = 0
    assert incidents(run(values))[0][-1].kind == "stuck"


def test_a_frozen_gateway_is_one_incident():
    values = noise(2000)
    values[1500:] = values[1499]
    [[alert]] = incidents(run(values))
    assert (alert.kind, len(alert.channels)) == ("stuck", 3)


def test_a_held_value_is_not_stuck():
    values = noise(2000)
    held = np.zeros(values.shape, bool)
    values[1500:1520, 0], held[1500:1520, 0] = values[1499, 0], True
    assert monitor_for(values).update(values).alarm.any()
    assert not monitor_for(values).update(values, held=held).alarm.any()


@pytest.mark.parametrize("trouble", [6.0 * (np.arange(1000) > 600), 30 * np.exp(-np.arange(1000) / 40)])
def test_a_reference_with_a_fault_or_a_start_up_gets_a_notice(trouble):
    values = noise(1100)
    assert not run(values).alerts
    values[:1000, 1] += trouble
    [notice] = notices(run(values), "unsteady_reference")
    assert (notice.severity, notice.channels[0].name) == ("info", "c1")


def test_one_step_up_is_one_incident():
    values = noise(2500)
    values[1500:, 0] += 5
    verdicts = run(values)
    assert statuses(verdicts.alerts) == ["firing"]
    assert verdicts.alarm[1505:].all()


def test_a_step_up_and_back_fires_then_resolves():
    [(fired, ended)] = incidents(run(with_step()))
    assert (fired.onset_event, ended.status) == (1501, "resolved")
    assert 1800 < ended.event < 1830
    assert (ended.channels[0].before, ended.channels[0].after) == pytest.approx((0, 5), abs=0.3)


@pytest.mark.parametrize("times", [np.arange(2200) // 100, np.arange(2200) % 1600, np.zeros(2200)])
def test_repeated_and_backward_timestamps_are_used_and_counted(times):
    values = with_step()
    monitor = monitor_for(values)
    assert_array_equal(monitor.update(values, times=START + times).alarm, run(values).alarm)
    assert monitor.status().out_of_order[0] == np.count_nonzero(np.diff(times) <= 0)


def test_a_gap_in_timestamps_is_no_alarm():
    values = noise(2500).cumsum(axis=0)
    values[1500:] += 15  # where a random walk may get to meanwhile
    times = START + np.arange(2500)
    assert monitor_for(values).update(values, times=times).alarm.any()
    assert not monitor_for(values).update(values, times=times + 3600 * (np.arange(2500) >= 1500)).alarm.any()


@pytest.mark.parametrize("step", [900, 300, 20])
def test_a_daily_spike_is_learned_and_one_at_another_hour_is_not(step):
    day = 86_400 // step
    values = noise(14 * day + 1000, 2)
    values[day // 12 :: day, 0] += 25
    odd = 13 * day + day // 2
    values[odd, 0] += 25
    verdicts = run(values, step=step)
    alarms = np.flatnonzero(verdicts.alarm)
    assert bool(notices(verdicts, "recurring")) == (day > 512)  # too long a cycle for the history to hold
    late = alarms[alarms > 7 * day]
    assert late[0] == odd and late[-1] < odd + 10


def test_a_slow_ramp_is_a_notice_until_it_meets_a_hard_limit():
    values = noise(30_000)
    values[:, 0] += np.arange(30_000) / 2000
    verdicts = run(values)
    [notice] = notices(verdicts, "drift")
    assert (notice.severity, notice.channels[0].name) == ("info", "c0")
    assert not verdicts.alarm.any()
    limited = run(values, per_channel={"c0": {"high": 12}})
    assert np.flatnonzero(limited.alarm)[0] == np.flatnonzero(values[:, 0] > 12)[0]
    assert {alerts[0].kind for alerts in incidents(limited)} == {"limit"}
    assert limited.alarm[-8000:].all()


def test_too_few_rows_say_how_many_more_are_needed():
    values = noise(1001)
    monitor = monitor_for(values)
    assert (monitor.update(values[:640]).state == State.LEARNING).all()
    assert monitor.status().events_to_learn[0] == 360
    assert monitor.update(values[640:]).state[-2:].tolist() == [State.LEARNING, State.NORMAL]


def test_a_counter_is_watched_through_its_rate():
    steps = 100 + noise(60_000, 1)
    steps[59_000:] += 10
    [[alert]] = incidents(run(steps.cumsum(axis=0)))
    assert 59_000 < alert.event < 59_010


def switching(rng, rows):
    return 10 * np.repeat(np.arange(rows) % 2, rng.integers(100, 250, rows))[:rows]


HEALTHY_HABITS = {
    "swell": lambda rng, t: 10 * np.sin(t * 2 * np.pi / 8640 + rng.uniform(0, 6)),
    "cycle that slips": lambda rng, t: 4 * np.sin(rng.normal(0.06, 0.02, len(t)).cumsum()),
    "cycle of no whole length": lambda rng, t: 4 * np.sin(t * 2 * np.pi / 100.37),
    "on and off": lambda rng, t: switching(rng, len(t)),
}


@pytest.mark.parametrize("habit", HEALTHY_HABITS)
def test_healthy_habits_seldom_alarm(habit):
    alarms = []
    for seed in range(6):
        values = noise(30_000, 1, seed=seed)[:, 0] + HEALTHY_HABITS[habit](
            np.random.default_rng(seed), np.arange(30_000)
        )
        alarms.append(run(values[:, None]).alarm.mean())
    assert np.mean(alarms) < 0.01


def test_two_large_values_running_stand_out_where_one_does_not():
    values = np.random.default_rng(0).standard_t(3, (3000, 1))
    values[[1500, 2500, 2501]] = 22
    [alerts] = incidents(run(values))
    assert alerts[0].event == 2502


def test_rows_with_nothing_in_them_are_harmless():
    verdicts = run(np.full((3000, 2), np.nan))
    assert not verdicts.alerts and not verdicts.change_score.any()
