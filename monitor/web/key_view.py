"""One key's charts: its channels and scores over time, and each incident before and during."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from heapq import nlargest

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from monitor.engine.alerts import Alert
from monitor.web.downsample import extremes
from monitor.web.episodes import Episode, place

Floats = NDArray[np.floating]

MAX_CHANNELS = 60
_MAX_EPISODES = 100
_MAX_CLIPS = 3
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
    clip: list[Trace]
    """The events around its onset that are older than the key's traces."""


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

    def during(self, episode: Episode) -> slice:
        first, latest = episode.first, episode.latest
        last = first if latest.kind == "spike" else None if episode.open else latest
        end = self.row(last.time, last.event) if last else len(self.x)
        # An episode that ended before the first event here has no rows.
        ended_earlier = (
            last and len(self.x) and place(last.time if self.timed else None, last.event) < self.x[0]
        )
        return slice(self.row(first.onset, first.onset_event), 0 if ended_earlier else end + 1)

    def before(self, episode: Episode, others: Iterable[Episode]) -> slice:
        """What led up to the onset, back to the end of the previous incident among `others`."""
        first = episode.first
        onset = self.row(first.onset, first.onset_event)
        ended = [e.latest for e in others if e.gravity and not e.open and e.latest.event < first.onset_event]
        calm = max(ended, key=lambda alert: alert.event, default=None)
        start = min(self.row(calm.time, calm.event), onset - _BEFORE_ROWS // 10) if calm else 0
        return slice(max(0, start, onset - _BEFORE_ROWS), onset)

    def blamed(self, episode: Episode) -> list[str]:
        """The most responsible channels, of those that the config still has."""
        return [
            channel.name for channel in episode.latest.channels[:_BLAMED] if channel.name in self.channels
        ]

    def only(self, channels: Sequence[str]) -> "History":
        """A copy that holds on to nothing but these channels."""
        part, columns = copy(self), [self.values(name) for name in channels]
        part.channels, part._read = list(channels), lambda channel, rows: columns[channel][rows]
        return part


def key_view(
    key: str,
    history: History,
    scores: Mapping[str, Floats],
    episodes: Sequence[Episode],
    points: int,
    clips: Mapping[str, History] = {},
) -> KeyView:
    """`scores` belong to the last events of `history`. Each trace gets about `points` points.

    `clips` are earlier histories of the key, by the id of the episode that each was kept for.
    """
    shown = nlargest(_MAX_EPISODES, reversed(episodes), key=Episode.rank)
    # The gravest onsets keep every event, for zooming in.
    close_up = np.zeros(len(history.x), bool)
    for episode in shown[: points // (8 * _CLOSE_UP_ROWS)]:
        onset = history.row(episode.first.onset, episode.first.onset_event)
        close_up[max(0, onset - _CLOSE_UP_ROWS) : onset + _CLOSE_UP_ROWS] = True

    def trace(name: str, values: Floats) -> Trace:
        offset = len(history.x) - len(values)
        rows = np.flatnonzero(extremes(values, points) | close_up[offset:])
        return Trace(name, history.x[rows + offset].tolist(), values[rows].tolist())

    def incident(episode: Episode) -> Incident:
        clip = clips.get(episode.first.id)
        sources = [history, clip] if clip and clip.timed == history.timed else [history]
        rows = [(source, source.before(episode, episodes), source.during(episode)) for source in sources]
        comparisons: list[Comparison] = []
        for name in history.blamed(episode):
            samples = [(s.values(name, a), s.values(name, b)) for s, a, b in rows if name in s.channels]
            before, during = (max(choices, key=len) for choices in zip(*samples, strict=True))
            comparisons += filter(None, [_compare(name, before, during)])
        scrolled_away = (
            len(sources) > 1 and rows[0][1].stop < _CLOSE_UP_ROWS and episode in shown[:_MAX_CLIPS]
        )
        earlier = _earlier(sources[-1], history) if scrolled_away else []
        return Incident(episode.latest, *episode.places(history.timed), comparisons, earlier)

    names = list(dict.fromkeys([*(name for e in shown for name in history.blamed(e)), *history.channels]))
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


def _earlier(clip: History, history: History) -> list[Trace]:
    rows = slice(np.searchsorted(clip.x, history.x[0]) if len(history.x) else None)
    return [Trace(name, clip.x[rows].tolist(), clip.values(name, rows).tolist()) for name in clip.channels]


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
