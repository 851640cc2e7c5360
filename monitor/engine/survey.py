"""Decide what a key's views are made of: its channels' cycles and relations."""

import numpy as np

from monitor.durations import parse_duration
from monitor.engine.compiled.channels import remove_cycle
from monitor.engine.compiled.history import unroll
from monitor.engine.compiled.layout import LANES, LONG_MEMORY, PHASES, SOURCES, Table
from monitor.engine.compiled.moments import GLITCH, channel_moments
from monitor.engine.cycles import find_periods, slips, unforeseen
from monitor.engine.relations import find_relations
from monitor.engine.store import Key


def _declared_period(key: Key) -> float | None:
    """The configured cycle in ticks: 0 for none, None to look for one."""
    cycle = key.store.settings.cycle
    if isinstance(cycle, int):
        return cycle
    if cycle in ("auto", "none"):
        return None if cycle == "auto" else 0
    return float(np.nan_to_num(parse_duration(cycle) / key.record["interval"]))


def _history(key: Key, *, healthy_only: bool) -> tuple[Table, Table, Table]:
    """The standardised series as (channels, rows), their spreads, and each row's tick."""
    tables = key.store.tables
    rows, ticks, healthy = unroll(key.slot, tables.keys, tables.history, tables.marks)
    if healthy_only and not healthy.all():
        rows, ticks = rows[healthy], ticks[healthy]
    return *_standardise(rows), ticks


def doubt_cycle(key: Key, channel: int) -> None:
    """After an episode: if it was the channel's cycle that slipped, stop relying on that cycle."""
    period = int(key.channels["period"][channel])
    if period and key.store.settings.cycle == "auto" and not key.store.settings.pin_reference:
        series, _, ticks = _history(key, healthy_only=False)
        if slips(series[channel], unforeseen(series[channel], ticks, period), period):
            key.story.untimed.append(channel)
            key.record["survey_at"] = key.record["refit_at"] = 0


def survey(key: Key) -> None:
    groups = key.groups
    series, spread, ticks = _history(key, healthy_only=True)
    was_cyclic = key.channels["period"] > 0
    periods = find_periods(series, ticks, _declared_period(key))
    if key.slot in key.store.stories:
        periods[key.story.untimed] = 0
    key.channels["period"] = periods
    for channel in np.flatnonzero(periods):
        remove_cycle(series[channel].reshape(-1, 1), 0, ticks, periods[channel], np.empty(PHASES, np.float32))
    sources, weights = find_relations(series.clip(-GLITCH / 2, GLITCH / 2), key.store.rules)
    weights *= (spread[:, None] / spread[sources]).clip(max=1e30)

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


def _standardise(rows: Table) -> tuple[Table, Table]:
    """Series of mean 0 and spread 1, and the spreads. One or two wild values are clipped as glitches."""
    mean, spread = channel_moments(rows)
    spread = np.maximum(spread, 1e-30)
    values = (rows.T.copy() - mean[:, None]) / spread[:, None]
    third = np.partition(np.fmax(abs(values), GLITCH), -3, axis=1)[:, -3, None].clip(max=1e6)
    return values.clip(-third, third).astype(np.float32), spread
