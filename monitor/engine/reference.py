"""Keep a key's model up with its reference: refit often, and re-tune and survey now and then."""

import numpy as np

from monitor.durations import parse_duration
from monitor.engine.compiled.autoregression import robust_moments
from monitor.engine.compiled.kliep import BREWING
from monitor.engine.compiled.layout import LANES, LONG_MEMORY, NO_TIME, RECENT_TIMES, SOURCES, Table
from monitor.engine.compiled.refit import recent_residuals, refit
from monitor.engine.compiled.whitening import GLITCH
from monitor.engine.cycles import find_periods, without_cycle
from monitor.engine.relations import find_relations
from monitor.engine.store import NOT_DUE, RETUNE_EVERY, Key
from monitor.engine.tuning import tune
from monitor.errors import UserError

LAG = 32  # the latest events stay out of the reference: a change in them may not have been found yet
SURVEY_EVERY = 8192
SMALLEST_BUDGET = 100


def refresh(key: Key) -> bool | None:
    """Refit the key. Return whether some channel has drifted, or None if the refit has to wait."""
    store, record = key.store, key.record
    settings = store.settings
    rows, first = int(record["rows"]), not record["fitted_rows"]
    lag = 0 if first else LAG
    healthy = np.count_nonzero(store.tables.marks["healthy"][key.slot])
    # A model that has gone stale raises incidents, which keep out the very rows that would renew it.
    overdue = not first and rows - record["fitted_rows"] > 1.5 * store.window
    if (record["trouble"] and not first) or healthy < (0.3 if overdue else 0.75) * settings.reference:
        record["refit_at"] = rows + max(settings.reference // 8, 32)
        return None
    if record["change_score"] > BREWING and rows - record["fitted_rows"] < 2 * min(rows // 2, store.window):
        record["refit_at"] = rows + 16
        return None
    if overdue or rows >= record["survey_at"]:
        _measure_rate(key)
        _survey(key)
        # A period that is no whole number of events is a machine's own, and keeps no exact time.
        unsettled = rows < store.window or (key.channels["period"] % 1).any()
        record["survey_at"] = rows + (
            min(rows, store.window) if unsettled else max(SURVEY_EVERY, store.window)
        )
    tuning = settings.retune and settings.ulsif
    if first and tuning:
        refit(key.slot, lag, store.policy, store.rules, *store.tables)
    if tuning and (first or record["events"] >= record["retune_at"]):
        _retune(key, first)
    drifted = refit(key.slot, lag, store.policy, store.rules, *store.tables)
    # An old, steady key is refitted as seldom as lets every row pass through a fit.
    settled = rows > 4 * store.window and not (key.groups["wanders"].any() or key.channels["period"].any())
    wait = store.window - 4 * LAG if settled else min(rows, store.window) // 2
    record["refit_at"] = NOT_DUE if settings.pin_reference else rows + wait
    return drifted


def watched_views(key: Key) -> Table:
    return np.flatnonzero(key.groups["watched"])


def residuals(key: Key, views: Table) -> Table:
    return recent_residuals(key.slot, views, key.store.rules, *key.store.tables)


def _retune(key: Key, first: bool) -> None:
    """Tune the next view in turn."""
    record, groups = key.record, key.groups
    overdue = max(key.events - int(record["retune_at"]), -1)
    record["retune_at"] += (overdue // RETUNE_EVERY + 1) * RETUNE_EVERY
    views = watched_views(key)
    if not views.size:
        return
    turn, round_number = divmod(int(record["retunes"]), len(views))[::-1]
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


def declared_period(key: Key) -> float | None:
    """The configured cycle in ticks: 0 for none, None to look for one."""
    cycle = key.store.settings.cycle
    if isinstance(cycle, int):
        return cycle
    if cycle in ("auto", "none"):
        return None if cycle == "auto" else 0
    return float(np.nan_to_num(parse_duration(cycle) / key.record["interval"]))


def _survey(key: Key) -> None:
    """Find the channels' cycles and relations."""
    tables, record, groups = key.store.tables, key.record, key.groups
    places = key.places(key.stored_rows)
    marks = tables.marks[key.slot, places]
    healthy = marks["healthy"]
    ticks = record["tick"] - (record["tick"] - marks["tick"][healthy].astype(np.int64)) % 2**32
    series, spread = _standardise(tables.history[key.slot, places[healthy]].T.copy())
    was_cyclic = key.channels["period"] > 0
    periods = key.channels["period"] = find_periods(series, ticks, declared_period(key))
    for channel in np.flatnonzero(periods):
        series[channel] = without_cycle(series[channel], ticks, periods[channel])
    sources, weights = find_relations(series.clip(-GLITCH / 2, GLITCH / 2), key.store.rules)
    weights *= spread[:, None] / spread[sources]

    def by_lane(per_channel: Table) -> Table:
        padded = np.zeros((2, len(groups) // 2 * LANES, SOURCES), per_channel.dtype)
        padded[:, : len(spread)] = per_channel
        return padded.reshape(len(groups), LANES, SOURCES).transpose(0, 2, 1)

    groups["sources"], groups["weights"] = by_lane(sources), by_lane(weights)
    groups["explained"] = groups["weights"].any(axis=(1, 2))
    # What history showed of a view no longer applies once it loses or gains a cycle.
    for channel in np.flatnonzero(was_cyclic != (periods > 0)):
        for name, *_ in LONG_MEMORY:
            groups[name][channel // LANES, ..., channel % LANES] = 0


def _standardise(series: Table) -> tuple[Table, Table]:
    """Zero mean and unit spread by row, and the spreads. One or two wild values are glitches, and are clipped."""
    _, mean, spread = np.array([robust_moments(values) for values in series]).T
    spread = np.maximum(spread, 1e-30)
    values = (series - mean[:, None]) / spread[:, None]
    third = np.partition(np.fmax(abs(values), GLITCH), -3, axis=1)[:, -3, None].clip(max=1e6)
    return values.clip(-third, third).astype(np.float32), spread
