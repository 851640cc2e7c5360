"""Take a key's model out of the arrays, and put one back."""

from typing import NamedTuple

import numpy as np

from monitor.engine.compiled import layout
from monitor.engine.compiled.layout import Table
from monitor.engine.results import State
from monitor.engine.store import Key
from monitor.engine.story import Model

_KEY_FIELDS = [name for name, _ in layout.KEY_MODE_FIELDS]
_CHANNEL_PART = np.dtype(layout.CHANNEL_MODE_FIELDS)
_CHANNEL_FIELDS = [name for name, _ in layout.CHANNEL_MODE_FIELDS]


def capture(key: Key) -> Model:
    tables, groups, stored = key.store.tables, key.groups, key.stored_rows
    own = len(groups) // 2
    # Relation views keep what they knew after a survey has dropped them.
    related = groups["explained"][own:].any() or groups["scale"][own:].any()
    return Model(
        counters=[int(key.record[name]) for name in _KEY_FIELDS],
        channels=key.channels[_CHANNEL_FIELDS].astype(_CHANNEL_PART).tobytes(),
        groups=(groups if related else groups[:own]).tobytes(),
        history=tables.history[key.slot, :stored].tobytes(),
        marks=tables.marks[key.slot, :stored].tobytes(),
        profiles=tables.profiles[key.slot, key.channels["period"] > 0].tobytes(),
    )


def install(key: Key, model: Model) -> None:
    tables, width = key.store.tables, len(key.channels)
    key.start_learning()
    for name, value in zip(_KEY_FIELDS, model.counters, strict=True):
        key.record[name] = value
    key.channels[_CHANNEL_FIELDS] = channels_of(model)
    key.groups.view(np.uint8)[: len(model.groups)] = np.frombuffer(model.groups, np.uint8)
    tables.history[key.slot, : key.stored_rows] = np.frombuffer(model.history, np.float32).reshape(-1, width)
    tables.marks[key.slot, : key.stored_rows] = np.frombuffer(model.marks, layout.MARK)
    profiles = np.frombuffer(model.profiles, np.float32).reshape(-1, layout.PHASES)
    tables.profiles[key.slot, key.channels["period"] > 0] = profiles


def channels_of(model: Model) -> Table:
    return np.frombuffer(model.channels, _CHANNEL_PART)


def rows_of(model: Model) -> tuple[Table, Table]:
    """The model's history, less its offsets, and its marks; oldest first."""
    marks = np.frombuffer(model.marks, layout.MARK)
    history = np.frombuffer(model.history, np.float32).reshape(len(marks), len(channels_of(model)))
    oldest = model.counters[_KEY_FIELDS.index("rows")] % max(len(marks), 1)
    return np.roll(history, -oldest, axis=0), np.roll(marks, -oldest)


class Baseline(NamedTuple):
    """A model of known-good data, and what its key had measured."""

    model: Model
    measured: dict[str, float]
    last: Table


def baseline_of(key: Key) -> Baseline:
    measured = {name: key.record[name] for name in ("tick", "trusted_tick", "budget")}
    return Baseline(capture(key), measured, key.channels["last"].copy())


def start_from(key: Key, baseline: Baseline) -> None:
    install(key, baseline.model)
    key.resume()
    for name, value in baseline.measured.items():
        key.record[name] = value
    key.channels["last"] = baseline.last
    key.record["state"] = State.NORMAL
    key.record["survey_at"] = 0
    if key.store.settings.pin_reference:
        key.story.pinned = baseline.model
