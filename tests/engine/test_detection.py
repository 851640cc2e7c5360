"""What each detector adds, the budget, attribution and onset."""

import numpy as np
import pytest
from scipy.stats import poisson

from tests.engine.streams import START, incidents, monitor_for, noise, notices, run, statuses

STRICT = {"min_shift": 0, "false_alarm_every": 10_000}


def small_shift(seed):
    values = noise(1700, seed=seed)
    values[1500:, 0] += 0.5
    return values


def new_frequency(seed):
    """The same distribution, value by value."""
    values = noise(1700, seed=seed)
    values[1500:, 0] = 1.3 * np.sin(np.arange(200) * 0.8) + 0.4 * values[1500:, 0]
    return values


def spike(seed):
    values = noise(1700, seed=seed)
    values[1500, 0] += 12
    return values


@pytest.mark.parametrize(
    ("detector", "fault", "settings"),
    [("kliep", small_shift, {"min_shift": 0}), ("ulsif", new_frequency, {}), ("novelty", spike, {})],
)
def test_each_detector_catches_what_the_others_do_not(detector, fault, settings):
    def caught(**switches):
        return sum(run(fault(seed), **settings, **switches).alarm[1500:1640].any() for seed in range(30))

    assert caught() >= 20
    assert caught() >= caught(**{detector: False}) + 10


@pytest.mark.parametrize("only", ["ulsif", "kliep", "novelty"])
def test_each_detector_alone_makes_a_step_one_incident(only):
    values = noise(2200)
    values[1500:1800, 1] += 7
    [(fired, ended)] = incidents(
        run(values, **{name: name == only for name in ("ulsif", "kliep", "novelty")})
    )
    assert fired.channels[0].name == "c1" and fired.event <= 1520 and 1800 < ended.event < 1850


def test_retuning_recurs_and_can_be_switched_off():
    values = noise(20_000, 1)
    values = np.sign(values) + 0.1 * noise(20_000, 1, seed=1)
    tuned, untuned = monitor_for(values), monitor_for(values, retune=False)
    assert not tuned.update(values).alarm.any()
    untuned.update(values)
    assert (tuned.status().retunes[0] >= 5, untuned.status().retunes[0]) == (True, 0)
    assert tuned.status().bandwidth[0] < untuned.status().bandwidth[0]


@pytest.mark.parametrize("kind", ["white", "autocorrelated", "heavy", "coarse", "cyclic", "walk"])
def test_the_budget_holds(kind):
    rows, count = 20_000, 0
    for seed in range(6):
        values = noise(rows, 4, seed=seed, memory=0.95 * (kind == "autocorrelated"))
        values = {
            "heavy": np.random.default_rng(seed).standard_t(3, values.shape),
            "coarse": np.round(values),
            "cyclic": values + 4 * np.sin(np.arange(rows)[:, None] * 2 * np.pi / 96),
            "walk": values.cumsum(axis=0),
        }.get(kind, values)
        count += len(incidents(run(values, **STRICT)))
    assert count <= poisson.ppf(0.99, 6 * rows / STRICT["false_alarm_every"])


def test_a_budget_in_time_is_converted_by_each_keys_rate():
    values = small_shift(0)
    by_time = run(values, step=60, min_shift=0, false_alarm_every="30d")
    by_events = run(values, step=60, min_shift=0, false_alarm_every=30 * 1440)
    assert (by_time.change_score == by_events.change_score).all()
    assert (by_time.change_score > run(values, min_shift=0, false_alarm_every="30d").change_score).any()


def test_min_shift_passes_over_a_small_sure_change():
    values = noise(3000)
    values[1500:, 0] += 0.6
    assert run(values, min_shift=0).alarm.any()
    assert not run(values).alarm.any()


@pytest.mark.parametrize("width", [8, 50])
def test_the_right_channel_and_onset_are_named_among_coupled_ones(width):
    for seed in range(10):
        values = noise(1600, width, seed=seed, memory=0.3) + noise(1600, 1, seed=99 + seed)
        values[1500:, seed % width] += 4
        alert = incidents(run(values))[-1][0]
        assert alert.channels[0].name == f"c{seed % width}"
        assert abs(alert.onset_event - 1501) <= 2
        assert sum(channel.share for channel in alert.channels) == pytest.approx(1, abs=0.01)


def test_a_broken_relation_is_named_as_such():
    values = noise(2000)
    values[:, 1] = np.where(abs(np.arange(2000) - 1650) < 150, -0.9, 0.9) * values[:, 0] + 0.44 * values[:, 1]
    [alerts] = incidents(run(values))
    assert {channel.name for channel in alerts[-1].channels} == {"c0", "c1"}
    assert "stopped following" in alerts[-1].summary


def test_more_noise_is_named_as_such():
    values = noise(2200)
    values[1500:1900, 2] *= 5
    [alerts] = incidents(run(values))
    assert alerts[-1].summary.startswith("c2 became noisier")


def test_a_spike_is_told_from_a_step_when_it_ends():
    [(fired, ended)] = incidents(run(spike(0)))
    assert (fired.event, fired.kind, ended.kind, ended.severity) == (1501, "change", "spike", "critical")
    assert fired.time == fired.onset == "2026-01-01T00:25:00Z"


def test_every_spike_on_a_clean_channel_is_an_incident():
    values = noise(6000)
    values[1200::400, 0] += 15
    assert len(incidents(run(values))) == 12


@pytest.mark.filterwarnings("error")
def test_a_bursty_channel_stops_paging_for_its_usual_bursts_and_says_so():
    values = np.random.default_rng(0).standard_t(4, (6000, 1))
    values[500], values[1200::311], values[5900] = 12, 80, 400
    verdicts = monitor_for(values).update(values)
    assert [alerts[0].event for alerts in incidents(verdicts)] == [1201, 1512, 1823, 2134, 5901]
    assert statuses(notices(verdicts, "recurring")) == ["firing"]


def test_a_step_in_a_wandering_channel_is_open_while_it_lasts():
    values = noise(2200, memory=0.98)
    values[1500:1800, 0] += 10
    verdicts = run(values)
    assert len(incidents(verdicts)) == 1
    assert verdicts.alarm[1500:1800].all() and not verdicts.alarm[1850:].any()


def test_a_worsening_fault_escalates_and_is_never_accepted():
    values = noise(7000)
    values[1500:, 0] += np.arange(5500) / 50
    [alerts] = incidents(run(values))
    assert [(alert.status, alert.severity) for alert in alerts] == [
        ("firing", "warning"),
        ("firing", "critical"),
    ]


@pytest.mark.parametrize("period", [24, 37.3, 288])
def test_a_fault_within_a_cycles_range_is_caught(period):
    values = noise(4000, 2) + 8 * np.sin(np.arange(4000)[:, None] * 2 * np.pi / period)
    values[3500:3800, 0] += 4
    [(fired, _)] = incidents(run(values))
    assert 3500 < fired.event < 3520


@pytest.mark.parametrize("cycle", [60, "1h"])
def test_a_declared_cycle_keeps_its_phase_across_a_gap(cycle):
    minutes = np.r_[np.arange(1500), np.arange(1525, 2500)]
    values = noise(len(minutes), 1) + 20 * (minutes[:, None] % 60 < 30)
    values[2200:2300] -= 6

    def alarm(cycle):
        return monitor_for(values, cycle=cycle).update(values, times=START + 60 * minutes).alarm

    assert 2200 <= np.flatnonzero(alarm(cycle))[0] < 2205
    assert not alarm("none")[2200:2210].any()


@pytest.mark.parametrize("trouble", ["swapped", "far ahead", "far behind", "unknown", "set back"])
def test_a_cycle_keeps_its_phase_through_bad_timestamps(trouble):
    values = noise(4000, 1) + 20 * (np.arange(4000)[:, None] % 60 < 30)
    times = START + np.arange(4000.0)
    odd = np.arange(1510, 4000, 60)
    match trouble:
        case "swapped":
            times[odd], times[odd + 1] = times[odd + 1], times[odd]
        case "far ahead":
            times[odd[::10]] += 86_400 * 400 + 3
        case "far behind":
            times[odd] = 0
        case "unknown":
            times[odd] = np.nan
        case "set back":
            times[2000:] -= 1234
    assert not monitor_for(values).update(values, times=times).alarm.any()
