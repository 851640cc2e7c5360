"""One key's charts: its channels and scores over time, and each incident before and during."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import nlargest

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from monitor.engine.alerts import Alert
from monitor.web.downsample import extremes
from monitor.web.episodes import Episode, place

Floats = NDArray[np.floating]
Samples = dict[str, tuple[Floats, Floats]]
"""The values before and during an episode, by channel."""

MAX_CHANNELS = 60
_MAX_EPISODES = 100
_BLAMED = 3
_BEFORE_ROWS = 500
_BINS = 40
_CLOSE_UP_ROWS = 60
_MAX_LATE_SHARE = 0.01


class Trace(Struct):
    name: str
    x: list[float]
    y: list[float]


class Comparison(Struct):
    """Two histograms on the same bins, each as shares of its sample."""

    channel: str
    edges: list[float]
    before: list[float]
    during: list[float]


class Incident(Struct):
    alert: Alert
    onset: float
    detected: float
    end: float | None
    comparisons: list[Comparison]


class KeyView(Struct):
    key: str
    timed: bool
    """Whether every place is in epoch milliseconds. If not, they are event numbers."""
    step: float
    """The mean distance between events."""
    channels: list[Trace]
    scores: list[Trace]
    incidents: list[Incident]
    channels_left_out: int
    incidents_left_out: int
    thinned: bool
    labelled: list[tuple[float, float]] = []


class History:
    """A key's latest `count` events, of which the last has the number `events`.

    Events are placed by their times, unless some have none or many are out of order.
    """

    def __init__(
        self,
        channels: Sequence[str],
        read: Callable[[int, slice], Floats],
        times: NDArray[np.datetime64] | None,
        count: int,
        events: int,
    ) -> None:
        self.channels, self._read = list(channels), read
        self._first_event = events - count + 1
        self.timed, self.x = False, np.arange(self._first_event, events + 1)
        if times is not None and not np.isnat(times).any():
            millis = times.astype("M8[ms]").view(np.int64)
            ordered = np.maximum.accumulate(millis)
            if np.count_nonzero(ordered != millis) <= _MAX_LATE_SHARE * count:
                self.timed, self.x = True, ordered

    def values(self, channel: str, rows: slice = slice(None)) -> Floats:
        values = self._read(self.channels.index(channel), rows)
        return np.where(np.isfinite(values), values, np.nan)

    def row(self, time: str | None, event: int) -> int:
        """Count, if that agrees with the time. Times may repeat, but some events may not be kept."""
        counted, at = event - self._first_event, place(time if self.timed else None, event)
        if 0 <= counted < len(self.x) and self.x[counted] == at:
            return counted
        return int(np.searchsorted(self.x, at))

    def samples(self, episode: Episode, others: Iterable[Episode] = ()) -> Samples:
        """Before is what led up to the onset, back to the end of the previous incident among `others`."""
        first, latest = episode.first, episode.latest
        onset = self.row(first.onset, first.onset_event)
        last = first if latest.kind == "spike" else None if episode.open else latest
        during = slice(onset, self.row(last.time, last.event) + 1 if last else None)
        earlier = [
            e.latest for e in others if e.gravity and not e.open and e.latest.event < first.onset_event
        ]
        calm = max(earlier, key=lambda alert: alert.event, default=None)
        start = min(self.row(calm.time, calm.event), onset - _BEFORE_ROWS // 10) if calm else 0
        before = slice(max(0, start, onset - _BEFORE_ROWS), onset)
        return {name: (self.values(name, before), self.values(name, during)) for name in blamed(latest)}


def blamed(alert: Alert) -> list[str]:
    return [channel.name for channel in alert.channels[:_BLAMED]]


def key_view(
    key: str,
    history: History,
    scores: Mapping[str, Floats],
    episodes: Sequence[Episode],
    points: int,
    samples: Callable[[Episode, Sequence[Episode]], Samples] | None = None,
) -> KeyView:
    """`scores` belong to the last events of `history`. Each trace gets about `points` points."""
    shown = nlargest(_MAX_EPISODES, reversed(episodes), key=Episode.rank)
    # The gravest onsets keep every event, for zooming in.
    onsets = [
        history.row(e.first.onset, e.first.onset_event) for e in shown[: points // (8 * _CLOSE_UP_ROWS)]
    ]
    close_up = np.add.outer(np.array(onsets, np.intp), np.arange(-_CLOSE_UP_ROWS, _CLOSE_UP_ROWS)).ravel()

    def trace(name: str, values: Floats) -> Trace:
        offset = len(history.x) - len(values)
        rows = np.union1d(extremes(values, points) + offset, close_up)
        rows = rows[(rows >= offset) & (rows < len(history.x))]
        return Trace(name, history.x[rows].tolist(), values[rows - offset].tolist())

    def incident(episode: Episode) -> Incident:
        pairs = (samples or history.samples)(episode, episodes)
        comparisons = [comparison for name in pairs if (comparison := _compare(name, *pairs[name]))]
        return Incident(episode.latest, *episode.places(history.timed), comparisons)

    names = list(dict.fromkeys([*(name for e in shown for name in blamed(e.latest)), *history.channels]))
    return KeyView(
        key,
        history.timed,
        float(np.ptp(history.x)) / len(history.x) if len(history.x) else 1.0,
        [trace(name, history.values(name)) for name in names[:MAX_CHANNELS]],
        [trace(name, values.astype(float).round(2)) for name, values in scores.items()],
        [incident(episode) for episode in sorted(shown, key=lambda episode: episode.first.event)],
        max(0, len(names) - MAX_CHANNELS),
        len(episodes) - len(shown),
        len(history.x) > points,
    )


def _compare(name: str, before: Floats, during: Floats) -> Comparison | None:
    before, during = (np.clip(sample[~np.isnan(sample)], -1e300, 1e300) for sample in (before, during))
    both = np.concatenate([before, during])
    if not len(both):
        return None
    low, high = float(both.min()), float(both.max())
    margin = max(abs(low), 1.0) * 1e-3 if low == high else 0.0
    edges = np.linspace(low - margin, high + margin, _BINS + 1)
    shares = [(np.histogram(sample, edges)[0] / max(1, len(sample))).round(5) for sample in (before, during)]
    return Comparison(name, edges.tolist(), shares[0].tolist(), shares[1].tolist())
