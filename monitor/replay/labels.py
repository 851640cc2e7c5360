"""Incidents held against the faults that a column of labels marks."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

import numpy as np
from msgspec import Struct

from monitor.engine.results import State
from monitor.replay.recorder import Recording
from monitor.replay.wording import say
from monitor.terminal import counted


class Fault(Struct):
    """An unbroken run of a key's labelled events, numbered from 1."""

    key: str
    first_event: int
    last_event: int
    outcome: Literal["hit", "miss", "already in alarm", "not judged"]
    delay_events: int | None = None
    delay_s: float | None = None


class Scorecard(Struct):
    faults: list[Fault]
    false_alarms: list[str]
    """The ids of incidents that touch no fault."""
    lines: dict[str, str]
    """The result in words, by heading."""

    def print(self) -> None:
        say()
        for heading, text in self.lines.items():
            say((f"{heading:<14}", "dim"), text)


def score(recording: Recording) -> Scorecard:
    records, rows, episodes = recording
    faults, false_alarms, healthy, healthy_in_alarm = [], [], 0, 0
    for key, own in sorted(rows.items()):
        faulty, states = records["faulty"][own], records["state"][own]
        judged = (states == State.NORMAL) | (states == State.INCIDENT)
        healthy += int(np.count_nonzero(judged & ~faulty))
        healthy_in_alarm += int(np.count_nonzero((states == State.INCIDENT) & ~faulty))
        incidents = [episode for episode in episodes.get(key, ()) if episode.gravity]
        spans = [
            (e.first.onset_event, e.first.event, len(own) if e.open else e.latest.event) for e in incidents
        ]
        onsets, detections, ends = np.array(spans, np.int64).reshape(-1, 3).T
        false_alarms += [
            episode.first.id
            for episode, (onset, _, end) in zip(incidents, spans, strict=True)
            if not faulty[onset - 1 : end].any()
        ]
        edges = np.flatnonzero(np.diff(faulty, prepend=False, append=False)).tolist()
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            fault = Fault(key, start + 1, stop, "miss" if judged[start:stop].any() else "not judged")
            touching = detections[(onsets <= stop) & (ends > start)]
            if len(since := touching[touching > start]):
                fault.outcome, fault.delay_events = "hit", int(since.min()) - fault.first_event
                began, found = records["time"][own[[start, start + fault.delay_events]]]
                fault.delay_s = None if np.isnat(began) else float((found - began) / np.timedelta64(1, "s"))
            elif len(touching):
                fault.outcome = "already in alarm"
            faults.append(fault)
    alarms = f"{len(false_alarms):,}; in alarm for {healthy_in_alarm / max(1, healthy):.1%} of "
    lines = _lines(faults) | {"False alarms": alarms + counted(healthy, "healthy row")}
    return Scorecard(faults, false_alarms, lines)


def _lines(faults: Sequence[Fault]) -> dict[str, str]:
    def count(outcome: str) -> int:
        return sum(fault.outcome == outcome for fault in faults)

    others = "".join(
        f"; {count(each):,} {each}" for each in ("already in alarm", "not judged") if count(each)
    )
    lines = {
        "Hits": f"{count('hit'):,} of {counted(len(faults), 'labelled fault')}{others}",
        "Misses": f"{count('miss'):,}",
    }
    if delays := [fault.delay_events for fault in faults if fault.delay_events is not None]:
        seconds = [fault.delay_s for fault in faults if fault.delay_s is not None]
        timed = f" ({median(seconds):,.6g} s)" if seconds else ""
        lines["Delay"] = f"median {median(delays):,g} events{timed}, longest {max(delays):,}"
    return lines
