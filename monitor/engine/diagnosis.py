"""Work out when an episode began and ended, which channels are responsible, and what they did."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from monitor.engine.compiled.evidence import running_evidence
from monitor.engine.compiled.layout import LANES, RECENT_TIMES, SOURCES, Table
from monitor.engine.reference import residuals, watched_views
from monitor.engine.store import Key

Symptom = Literal["level", "spread", "relation", "pattern"]
MOST_CHANNELS = 5
LEAST_SHARE = 0.05
BEFORE_ROWS, PRESENT_ROWS = 128, 64
LONGEST_GOODBYE = 64  # events between the end of a change and the end of its episode


@dataclass(frozen=True)
class Diagnosis:
    """Per-channel lists are most responsible first; the rest is about the first channel."""

    channels: list[int]
    shares: list[float]
    after: list[float]
    spread_after: float
    size: float
    """In standard deviations of the reference."""
    symptom: Symptom
    relative: int
    """The channel that it used to follow most closely, for the symptom "relation"."""
    events: int


def median(rows: Table) -> Table:
    """By column, without NaN; NaN for a column that has nothing else."""
    ordered, counts = np.sort(rows, axis=0), np.isfinite(rows).sum(axis=0)
    columns = np.arange(rows.shape[1])
    return np.asarray((ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2)


def _mean(rows: Table, chosen: Table) -> Table:
    counts = np.add.reduce(chosen, axis=0, dtype=float)
    counts[counts == 0] = np.nan
    return np.asarray(np.add.reduce(np.where(chosen, rows, 0), axis=0) / counts)


def moments(rows: Table) -> tuple[Table, Table]:
    """Mean and standard deviation by column, without NaN."""
    known = np.isfinite(rows)
    mean = _mean(rows, known)
    return mean, np.sqrt(_mean((rows - mean) ** 2, known))


def level(rows: Table) -> Table:
    """By column, the mean of the values near the median, which neither outliers nor coarse steps distort."""
    if not len(rows):
        return np.full(rows.shape[1], np.nan)
    distance = abs(rows - median(rows))
    return _mean(rows, distance <= 3 * _mean(distance, np.isfinite(distance)))


def find_onset(key: Key, at_most: int) -> int:
    """How many of the latest events belong to the change that the detectors have just found."""
    groups = key.groups
    views = np.flatnonzero((groups["involved"] > 0) & (groups["watched"] > 0))
    if (
        not views.size
        or not key.record["fitted_rows"]
        or groups["novelty"].max() >= 1 > groups["change"].max() * 2
    ):
        return 1
    backwards = residuals(key, views)[:, ::-1][:, : min(at_most, RECENT_TIMES)]
    evidence = running_evidence(backwards.copy(), 5.0).max(axis=0).sum(axis=0)
    evidence -= (
        0.05 * key.store.settings.min_shift * np.arange(len(evidence))
    )  # a fainter start does not count
    # The median of the posterior is steadier than its peak.
    weights = np.exp(evidence - evidence.max()).cumsum()
    return int(np.searchsorted(weights, weights[-1] / 2)) + 1


def levels_before(key: Key, events: int) -> Table:
    """Each channel's level before the latest `events`; for a cyclic one, at the same phase."""
    before = level(key.latest(events + BEFORE_ROWS)[:-events])
    for channel in np.flatnonzero(key.channels["period"]):
        period = round(key.channels["period"][channel])
        back = -(-events // period) * period
        before[channel] = level(key.latest(events + back)[:-back, [channel]])[0]
    return np.where(np.isfinite(before), before, key.channels["mean"])


def diagnose(key: Key, events: int, before: Table, *, over: bool = False) -> Diagnosis:
    """Explain the latest `events`, or, if the change is `over`, those of them that it covered."""
    groups, width = key.groups, len(key.channels)
    first_relation = len(groups) // 2 * LANES
    views = watched_views(key)
    stored = min(events, key.stored_rows)
    evidence = np.zeros((3, 2 * first_relation))
    length = stored
    if views.size:
        running = running_evidence(residuals(key, views)[:, -stored:].copy(), 1e3)
        if over:
            earliest = max(stored - LONGEST_GOODBYE - int(key.record["patience"]), 0)
            strongest = running.max(axis=0)
            length = earliest + int(strongest[strongest.max(axis=1).argmax(), earliest:].argmax()) + 1
        evidence[:, views] = running[:, :, length - 1]
    strength = evidence.max(axis=0)
    own, related = strength[:width], strength[first_relation : first_relation + width]
    sources, weights = (
        groups[name][len(groups) // 2 :].transpose(0, 2, 1).reshape(-1, SOURCES)[:width]
        for name in ("sources", "weights")
    )
    # A broken relation is the fault of whichever party moved.
    suspects = (own[sources] * (weights != 0)).max(axis=1)
    blame = own + related * (own + 1) / (own + 1 + suspects)
    blame = np.maximum(blame - min(3, blame.max() / 2), 0) + 1e-9 * (np.arange(width) == blame.argmax())
    ranked = np.argsort(-blame, kind="stable")[:MOST_CHANNELS]
    ranked = ranked[blame[ranked] >= LEAST_SHARE * blame[ranked].sum()]
    lead = int(ranked[0])

    rows = key.latest(stored)[:length, ranked] if over else key.latest(min(stored, PRESENT_ROWS))[:, ranked]
    after = level(rows)
    spread = max(float(key.channels["spread"][lead]), 1e-30)
    spread_after = float(np.fmax(moments(rows[:, :1])[1][0], 0))
    moved = float(np.fmax(abs(after[0] - before[lead]), 0)) / spread
    widened = abs(np.log(spread_after / spread + 1e-3)) * (length >= 4)
    symptom: Symptom = "level"
    if related[lead] > 3 * own[lead] + 3 and moved < 2:
        symptom = "relation"
    elif moved < 0.5 * max(spread_after / spread, 1) and evidence[:, lead].argmax() != 0:
        symptom = "spread" if widened > 0.25 else "pattern"
    return Diagnosis(
        channels=ranked.tolist(),
        shares=(blame[ranked] / blame[ranked].sum()).tolist(),
        after=after.tolist(),
        spread_after=spread_after,
        size=min(max(moved, spread_after / spread - 1), 1e6),
        symptom=symptom,
        relative=int(sources[lead, 0]),
        events=events - stored + length,
    )
