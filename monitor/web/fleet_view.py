"""The fleet, ranked by trouble."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from typing import Any

import numpy as np
from msgspec import Struct

from monitor.engine.results import FleetStatus, State
from monitor.web.episodes import Episode

_MAX_SPANS = 40


class KeyRow(Struct):
    key: str
    state: str
    events: int
    events_to_learn: int
    incidents: int
    open: int
    severity: str | None
    """Of the episode that `summary` tells of."""
    summary: str
    spans: list[tuple[float, float | None, str]]
    """The onset, end and severity of its gravest incidents."""
    muted: bool = False


class FleetView(Struct):
    keys: list[KeyRow]
    matching: int
    totals: dict[str, int]
    timed: bool
    end: float


def fleet_view(
    statuses: Iterable[FleetStatus],
    episodes: Mapping[str, Sequence[Episode]],
    *,
    live: bool,
    search: str = "",
    limit: int | None = None,
) -> FleetView:
    """A `live` fleet puts what is wrong now first; a recorded one, whatever went most wrong."""
    entries: list[tuple[Any, ...]] = []
    totals, last_ms, last_event, search = Counter[str](), [], 0, search.casefold()
    for status in statuses:
        totals.update({state.name.lower(): int(np.count_nonzero(status.state == state)) for state in State})
        totals["keys"] += len(status.keys)
        totals["events"] += int(status.events.sum())
        last_ms += status.last_time[~np.isnat(status.last_time)].astype("M8[ms]").view(np.int64).tolist()
        last_event = max(last_event, int(status.events.max(initial=0)))
        columns = (status.state.tolist(), status.events.tolist(), status.events_to_learn.tolist())
        entries += [
            entry for entry in zip(status.keys, *columns, strict=True) if search in entry[0].casefold()
        ]
    incidents = [episode for own in episodes.values() for episode in own if episode.gravity]
    totals["incidents"], totals["open"] = len(incidents), sum(episode.open for episode in incidents)

    def weight(episode: Episode) -> tuple[int, ...]:
        return (episode.gravity * episode.open * live, episode.gravity)

    def trouble(entry: tuple[Any, ...]) -> tuple[int, ...]:
        if not (own := episodes.get(entry[0])):
            return ()
        lengths = ((entry[2] if e.open else e.latest.event) - e.first.onset_event for e in own if e.gravity)
        return (*max(map(weight, own)), sum(lengths))

    def row(key: str, state: int, events: int, events_to_learn: int) -> KeyRow:
        own = sorted(episodes.get(key, ()), key=weight)[::-1]
        grave = [episode for episode in own if episode.gravity]
        return KeyRow(
            key,
            State(state).name.lower(),
            events,
            events_to_learn,
            len(grave),
            sum(episode.open for episode in grave),
            own[0].latest.severity if own else None,
            own[0].latest.summary if own else "",
            [(*e.places(bool(last_ms))[::2], e.latest.severity) for e in grave[:_MAX_SPANS]],
        )

    entries.sort(key=lambda entry: (len(entry[0]), entry[0]))  # pump-2 before pump-10
    rows = [row(*entry) for entry in nlargest(limit or len(entries), entries, key=trouble)]
    return FleetView(rows, len(entries), totals, bool(last_ms), max(last_ms, default=last_event))
