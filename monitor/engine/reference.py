"""Keep a key's model up with its reference: refit often, and re-tune and survey now and then."""

import zlib

import numpy as np

from monitor.durations import parse_duration
from monitor.engine.compiled.history import recent_residuals
from monitor.engine.compiled.kliep import BREWING
from monitor.engine.compiled.layout import LANES, NO_TIME, RECENT_TIMES, Table
from monitor.engine.compiled.refit import refit
from monitor.engine.results import State
from monitor.engine.store import NOT_DUE, Key, Store
from monitor.engine.survey import survey
from monitor.engine.tuning import tune

LAG = 32  # the latest events stay out of the reference: a change in them may not have been found yet
RETUNE_EVERY = 4096
SURVEY_EVERY = 16  # windows, since a survey costs in proportion to one
RATE_EVERY = 16_384
SMALLEST_BUDGET = 100
FIRST_FIT_SECONDS, REFIT_SECONDS = 0.001, 0.00025  # at eight channels and 1,024 rows


def refresh(key: Key) -> bool | None:
    """Refit the key. Return whether some channel has drifted, or None if the refit has to wait."""
    store, record = key.store, key.record
    settings = store.settings
    rows, first = int(record["rows"]), not record["fitted_rows"]
    stale = 0 if first else rows - int(record["fitted_rows"])
    # A model that has gone stale raises incidents, which keep out the very rows that would renew it.
    overdue = stale > 1.5 * store.window
    healthy = np.count_nonzero(store.tables.marks["healthy"][key.slot])
    if (record["trouble"] and not first) or healthy < (0.3 if overdue else 0.75) * settings.reference:
        record["refit_at"] = rows + max(settings.reference // 8, 32)
        return None
    if record["change_score"] > BREWING and stale < min(rows, 2 * store.window):
        record["refit_at"] = rows + LAG // 2
        return None

    full, pace = rows >= 0.9 * store.window, 1.0
    surveying, seldom = overdue or rows >= record["survey_at"], SURVEY_EVERY * store.window
    if surveying or rows % RATE_EVERY < stale:
        _measure_rate(key)
    if surveying:
        survey(key)
        # A machine's own cycle may slip, so it is checked often until it has kept time for long.
        settled = full and (rows > seldom or not key.channels["period"].any())
        record["survey_at"] = rows + (seldom if settled else min(rows, store.window))
        pace -= 0.7 * _phase(key) * settled
    arguments = (key.slot, 0 if first else LAG, store.rules, *store.tables)
    if settings.retune and settings.ulsif and (first or key.events >= record["retune_at"]):
        if first:
            refit(*arguments)  # tuning needs residuals
        _retune(key)
        record["retune_at"] = key.events + int(RETUNE_EVERY * (0.5 + _phase(key) if first else 1))
    drifted = refit(*arguments)
    record["refit_at"] = NOT_DUE if settings.pin_reference else rows + int(pace * _refit_interval(key, rows))
    return drifted


def fitting_seconds(store: Store, slots: Table) -> Table:
    """Roughly how long the fits up to each event could take. A negative slot is a new key."""
    keys, rows = store.tables.keys, np.flatnonzero(slots >= 0)
    counts, firsts = np.bincount(slots[rows]), np.empty(len(keys), np.intp)
    firsts[slots[rows[::-1]]] = rows[::-1]
    due = np.flatnonzero(counts)
    due = due[(keys["rows"][due] + counts[due] >= keys["refit_at"][due]) & (keys["state"][due] != State.OFF)]
    seconds = np.zeros(len(slots))
    seconds[firsts[due]] = np.where(keys["fitted_rows"][due], REFIT_SECONDS, FIRST_FIT_SECONDS)
    return np.cumsum(seconds * max(len(store.channels) / 8, 1) * store.window / 1024)


def _refit_interval(key: Key, rows: int) -> int:
    """An old, steady key is refitted as seldom as lets every row pass through a fit."""
    window = key.store.window
    if rows > 2 * window and not (key.groups["wanders"].any() or key.channels["period"].any()):
        return window - 4 * LAG
    return min(rows, window) // 2


def _phase(key: Key) -> float:
    """A number from 0 to 1 that keeps machines started together from falling due together.

    It comes from the ups and downs of the key's own values, so neither its name nor its units matter.
    """
    ups = np.diff(key.store.tables.history[key.slot, 10:27, :4], axis=0) > 0
    return zlib.crc32(ups.tobytes(), key.store.settings.seed) / 2**32


def watched_views(key: Key) -> Table:
    return np.flatnonzero(key.groups["watched"])


def residuals(key: Key, views: Table) -> Table:
    return recent_residuals(key.slot, views, key.store.rules, *key.store.tables)


def _retune(key: Key) -> None:
    """Tune the next view in turn."""
    record, groups = key.record, key.groups
    views = watched_views(key)
    if not views.size:
        return
    round_number, turn = divmod(int(record["retunes"]), len(views))
    healthy = key.store.tables.marks["healthy"][key.slot, key.places(key.stored_rows)]
    choice = tune(residuals(key, views[turn : turn + 1])[0, healthy], -0.7 if round_number % 2 else 0.7)
    if choice is not None:
        number, lane = divmod(views[turn], LANES)
        groups["bandwidth"][number, lane], groups["ridge"][number, lane] = choice
        record["bandwidth"], record["ridge"] = choice
        record["retunes"] += 1


def _measure_rate(key: Key) -> None:
    record = key.record
    times = np.roll(record["times"], -(key.events % RECENT_TIMES) - 1)
    steps = np.sort(np.diff(times[times != NO_TIME])) / 1e6
    steps = steps[steps >= 0]
    if steps.size:
        usual = steps[len(steps) // 2]
        record["regular"] = usual > 0 and np.mean(abs(steps - usual) < 0.2 * usual) > 0.9
        # Events may come in bursts with one timestamp; the longest pause may be an outage.
        mean = (
            steps[:-1].mean()
            if steps[:-1].any()
            else (record["last_time"] - record["first_time"]) / 1e6 / key.events
        )
        if mean > 0:
            record["interval"] = usual if record["regular"] else mean
    budget = key.store.settings.false_alarm_every
    if isinstance(budget, str):
        seconds = parse_duration(budget)
        budget = seconds / record["interval"] if record["interval"] > 0 else 100_000
    record["budget"] = min(max(budget, SMALLEST_BUDGET), 1e15)
