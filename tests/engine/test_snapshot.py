"""Saved state: damage, and settings that changed since."""

import numpy as np
import pytest

from monitor import Monitor, State
from monitor.errors import StateError
from tests.engine.streams import incidents, noise, statuses


def saved(values=None, **settings):
    monitor = Monitor(["a", "b", "c"], **settings)
    monitor.update(noise(1500) + np.array([0, 10, 20]) if values is None else values, "k")
    return monitor.export_key("k")


def test_damage_anywhere_is_an_error_that_leaves_the_key_as_it_was():
    blob, monitor, rng = saved(), Monitor(["a", "b", "c"]), np.random.default_rng(0)
    monitor.import_key("k", blob)
    for place in [*range(12), *rng.integers(len(blob), size=50)]:
        for damaged in (blob[:place], blob[:place] + bytes([blob[place] ^ 1]) + blob[place + 1 :]):
            with pytest.raises(StateError, match="saved state of 'k'"):
                monitor.import_key("k", damaged)
    assert monitor.export_key("k") == blob


def test_a_later_format_asks_for_an_upgrade():
    blob = saved()
    with pytest.raises(StateError, match=r"has format 2.*Upgrade"):
        Monitor(["a", "b", "c"]).import_key("k", blob[:4] + b"\x02\x00" + blob[6:])


@pytest.mark.parametrize("pinned", [False, True])
def test_new_thresholds_apply_without_relearning(pinned):
    values = noise(600, seed=1) + np.array([0.7, 10, 20])
    for min_shift, alarmed in ((1.3, False), (0, True)):
        monitor = Monitor(["a", "b", "c"], min_shift=min_shift, pin_reference=pinned)
        assert monitor.import_key("k", saved(pin_reference=pinned)).relearn_reason is None
        verdicts = monitor.update(values, "k")
        assert (verdicts.state != State.LEARNING).all() and verdicts.alarm.any() == alarmed


def test_a_pinned_reference_outlasts_new_settings():
    values = noise(3000)
    values[1500:, 0] += 1
    monitor = Monitor(["a", "b", "c"], pin_reference=True, min_shift=0)
    monitor.import_key("k", saved(values, pin_reference=True))
    assert monitor.update(noise(300, seed=1) + np.array([1, 0, 0]), "k").alarm[-1]


def test_channels_are_matched_by_name_and_only_new_ones_learn():
    monitor = Monitor(["new", "c", "a"])
    assert monitor.import_key("k", saved()).relearn_reason.endswith("it must learn new")
    values = noise(200, seed=1) + np.array([5, 20, 0])
    values[100:, 1] += 6
    [[alert]] = incidents(monitor.update(values, "k"))
    assert (alert.channels[0].name, alert.onset_event) == ("c", 1601)


def test_a_longer_reference_keeps_its_rows_and_closes_what_was_open():
    values = noise(1500)
    values[1480:, 0] += 9
    monitor = Monitor(["a", "b", "c"], reference=3000)
    restored = monitor.import_key("k", saved(values))
    assert "its reference" in restored.relearn_reason and statuses(restored.alerts) == ["resolved"]
    assert monitor.status().events_to_learn[0] == 3000 - 1024
