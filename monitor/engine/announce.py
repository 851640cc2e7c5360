"""Open, update and close a key's alerts."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from monitor.engine.alerts import Alert, ChannelShare, Kind, Severity, Status, alert_id, rfc3339
from monitor.engine.store import Key
from monitor.engine.story import Topic


def number(value: float, other: float = math.nan) -> str:
    """Three significant digits, or as many as it takes to tell `value` from `other`."""
    if not math.isfinite(value):
        return "nothing"
    digits = 3
    if value and math.isfinite(other) and other != value:
        digits = min(max(3, math.ceil(math.log10(max(abs(value / (other - value)), 1))) + 2), 15)
    return f"{float(f'{value:.{digits}g}'):.15g}"


def from_to(before: float, after: float) -> str:
    return f"from {number(before, after)} to {number(after, before)}"


def shares(
    key: Key,
    channels: Iterable[int],
    weights: Iterable[float],
    before: Iterable[float],
    after: Iterable[float],
) -> list[ChannelShare]:
    def known(value: float) -> float | None:
        return float(value) if math.isfinite(value) else None

    return [
        ChannelShare(key.store.channels[channel], round(float(weight), 3), known(was), known(now))
        for channel, weight, was, now in zip(channels, weights, before, after, strict=True)
    ]


def _time(key: Key, event: int) -> str | None:
    time = key.time_of(event)
    return None if time is None else rfc3339(time)


def fire(
    key: Key,
    topic: Topic,
    *,
    kind: Kind,
    severity: Severity,
    onset_event: int,
    score: float,
    summary: str,
    channels: list[ChannelShare],
) -> Alert:
    """Open the topic's alert, or restate the open one under its own id and onset."""
    earlier = key.story.open.get(topic)
    onset = earlier.onset if earlier else _time(key, onset_event)
    alert = key.story.open[topic] = Alert(
        id=earlier.id if earlier else alert_id(key.name, topic, (key.events, onset)),
        status="firing",
        kind=kind,
        severity=severity,
        key=key.name,
        time=_time(key, key.events),
        onset=onset,
        event=key.events,
        onset_event=earlier.onset_event if earlier else onset_event,
        score=round(min(float(score), 1e6), 3),
        summary=summary + ".",
        channels=channels,
    )
    return alert


def close(key: Key, topic: Topic, status: Status, ending: str) -> list[Alert]:
    """Close the topic's alert, if one is open, adding `ending` to its sentence."""
    alert = key.story.open.pop(topic, None)
    if alert is None:
        return []
    summary = f"{alert.summary.removesuffix('.')}; {ending}."
    return [replace(alert, status=status, time=_time(key, key.events), event=key.events, summary=summary)]


def close_all(key: Key, status: Status, ending: str) -> list[Alert]:
    return [alert for topic in list(key.story.open) for alert in close(key, topic, status, ending)]
