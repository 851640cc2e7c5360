"""What the status page remembers of a running loop: recent scores and episodes. A restart clears it."""

import time
from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.engine.alerts import Alert
from monitor.engine.results import Verdicts
from monitor.pipeline.fleet import Fleet
from monitor.pipeline.source import Batch
from monitor.web.episodes import Episode, follow
from monitor.web.key_view import Floats, History

_MAX_EVENTS, _MAX_BATCHES = 500_000, 5000
_MAX_ENDED = 1000
_MAX_CLIPS, _CLIP_CHANNELS = 200, 10
_CLIPS_A_SECOND = 20
_LEAD_IN = 0.3
"""A clip is retaken while at least this share of it would come before the onset."""


class Journal:
    """The loop's thread calls `observe` and `witness`. Callers of the rest hold the fleet's lock."""

    def __init__(self, fleet: Fleet) -> None:
        self.clips: dict[str, History] = {}
        """The events around each onset, by alert id: the engine forgets them before an operator looks."""
        self._fleet = fleet
        # Whole batches are kept as they come, which costs nothing per event.
        self._batches: deque[tuple[pl.Series, Floats, Floats]] = deque()
        self._events = 0
        self._open: dict[str, Episode] = {}
        self._prune_at = 0
        self._ended: deque[Episode] = deque(maxlen=_MAX_ENDED)
        self._to_clip: deque[Episode] = deque(maxlen=_MAX_CLIPS)
        self._clipped_at = 0.0

    def observe(self, batch: Batch, verdicts: Verdicts) -> None:
        self._batches.append((batch.keys, verdicts.change_score, verdicts.novelty_score))
        self._events += len(batch)
        while self._events > _MAX_EVENTS or len(self._batches) > _MAX_BATCHES:
            self._events -= len(self._batches.popleft()[0])
        # One at a time, so that a storm of alerts does not slow detection.
        if self._to_clip and time.monotonic() - self._clipped_at >= 1 / _CLIPS_A_SECOND:
            self._clipped_at = time.monotonic()
            with self._fleet.lock:
                self._clip(self._to_clip.popleft())

    def witness(self, alerts: Sequence[Alert]) -> None:
        with self._fleet.lock:
            for alert in alerts:
                if (episode := follow(self._open, alert)).first is alert:
                    self._to_clip.appendleft(episode)
                if not episode.open:
                    self._ended.append(episode)
            if len(self._open) > self._prune_at:
                self._prune()

    def _prune(self) -> None:
        """Forget the episodes of keys that have gone to another worker, whose ends will not be heard."""
        self._open = {name: e for name, e in self._open.items() if self._fleet.find(e.first.key)}
        self._prune_at = 2 * len(self._open)

    def _clip(self, episode: Episode) -> None:
        first = episode.first
        history = self.history(first.key, [episode]) if first.channels else None
        if history is None:
            return
        early = history.row(first.onset, first.onset_event) > _LEAD_IN * len(history.x)
        if early or first.id not in self.clips:
            names = list(dict.fromkeys([*history.blamed(episode), *history.channels]))
            self.clips[first.id] = history.only(names[:_CLIP_CHANNELS])
        if len(self.clips) > _MAX_CLIPS:
            del self.clips[next(iter(self.clips))]
        if early:
            self._to_clip.append(episode)

    def history(self, key: str, episodes: Sequence[Episode]) -> History | None:
        if (key_id := self._fleet.find(key)) is None:
            return None
        monitor = self._fleet.monitors[key_id.equipment]
        recent, events = monitor.recent(key), int(monitor.status([key]).events[0])
        values = recent.values
        history = History(
            monitor.channels, lambda j, rows: values[rows, j], recent.times, len(values), events
        )
        # The engine keeps a stuck sensor's values as missing, so as not to learn them.
        for episode in (episode for episode in episodes if episode.latest.kind == "stuck"):
            for channel in (c for c in episode.latest.channels if c.name in monitor.channels):
                held = values[history.during(episode), monitor.channels.index(channel.name)]
                held[np.isnan(held)] = channel.after
        return history

    def episodes(self) -> dict[str, list[Episode]]:
        """By key. What is open comes from the fleet, as keys come and go with their shards."""
        opened = {alert.id: alert for alert in self._fleet.open_alerts(muted_too=True)}
        self._prune()
        by_id = {episode.first.id: episode for episode in self._ended}
        for name, alert in opened.items():
            by_id[name] = Episode(self._open[name].first if name in self._open else alert, alert)
        by_key = defaultdict(list)
        for episode in by_id.values():
            by_key[episode.first.key].append(episode)
        return by_key

    def scores(self, key: str, count: int) -> dict[str, Floats]:
        """The key's last `count` scores, as far as they are kept. This needs no lock."""
        if not (batches := list(self._batches)):
            return {}
        keys, change, novelty = zip(*batches, strict=True)
        rows = np.flatnonzero((pl.concat(keys) == key).to_numpy())[::-1][:count][::-1]
        return {"change": np.concatenate(change)[rows], "novelty": np.concatenate(novelty)[rows]}
