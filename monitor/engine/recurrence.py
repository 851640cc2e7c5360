"""Recognise an episode that only repeats earlier ones, and let it pass unannounced unless it outgrows them.

It may come at the same time every day, week or declared cycle: that covers cycles too long for the
history to hold, such as a nightly job on a feed of one event a second. Or it may be one more burst
on a channel that was bursty even while healthy.
"""

import numpy as np

from monitor.durations import parse_duration
from monitor.engine.alerts import Alert
from monitor.engine.announce import close, fire, shares
from monitor.engine.store import Key
from monitor.engine.story import Episode, PastEpisode

DAY, WEEK = 86_400, 604_800
REMEMBERED = 64
LONGER, LARGER = 1.5, 1.25  # than its forerunners
BURSTY = 1.4  # a channel's largest healthy residual, against a Gaussian's
HABIT, HABIT_SPAN = 4, 4096  # this many episodes within this many events


def expect(key: Key, episode: Episode) -> list[Alert]:
    """Set the episode's allowance. The first time that there is one, return a notice that says so."""
    if forerunners := _on_schedule(key, episode):
        episode.timely = True
        _allow(
            episode, max(past.events for past in forerunners), 1.2 * max(past.size for past in forerunners)
        )
        habit = "changes at the same time in every cycle"
    else:
        forerunners = [past for past in _untimely(key) if past.channel == episode.channel]
        if len(forerunners) < HABIT or key.groups["spikiness"].flat[episode.channel] < BURSTY:
            return []
        _allow(
            episode,
            sorted(past.events for past in forerunners)[-2],
            sorted(past.size for past in forerunners)[-2],
        )
        habit = "keeps having bursts"
    if "recurring" in key.story.open:
        return []
    name, usual = key.store.channels[episode.channel], episode.before[episode.channel]
    return [
        fire(
            key,
            "recurring",
            kind="recurring",
            severity="info",
            onset_event=min(past.onset_event for past in forerunners),
            score=1,
            summary=f"{name} {habit} and recovers, so only a larger or longer one is an incident now",
            channels=shares(key, [episode.channel], [1], [usual], [usual]),
        )
    ]


def review(key: Key) -> list[Alert]:
    if "recurring" not in key.story.open or len(_untimely(key)) >= HABIT:
        return []
    since = int(key.record["last_time"]) - (WEEK + DAY) * 10**6
    if any(past.timely and (past.onset_time or 0) > since for past in key.story.past):
        return []
    return close(key, "recurring", "resolved", "it has stopped")


def note(key: Key, episode: Episode) -> None:
    past, events = key.story.past, key.events - episode.onset_event
    past.append(
        PastEpisode(
            episode.onset_time, episode.onset_event, episode.timely, events, episode.channel, episode.size
        )
    )
    del past[:-REMEMBERED]


def _allow(episode: Episode, events: int, size: float) -> None:
    episode.allowed_events, episode.allowed_size = int(LONGER * events) + 8, LARGER * size


def _untimely(key: Key) -> list[PastEpisode]:
    return [past for past in key.story.past if not past.timely and key.events - past.onset_event < HABIT_SPAN]


def _on_schedule(key: Key, episode: Episode) -> list[PastEpisode]:
    """The channel's episodes at this time in the last cycles, if there was one in each."""
    cycle, interval = key.store.settings.cycle, float(np.nan_to_num(key.record["interval"]))
    if episode.onset_time is None or cycle == "none":
        return []
    ages = {
        (episode.onset_time - past.onset_time) / 1e6: past
        for past in key.story.past
        if past.channel == episode.channel and past.onset_time is not None
    }
    # A cycle that the user declares is believed after one showing; one that we guess needs two.
    periods: list[tuple[float, int]] = [(DAY, 2), (WEEK, 2)]
    if cycle != "auto":
        periods.insert(0, (cycle * interval if isinstance(cycle, int) else parse_duration(cycle), 1))
    for period, showings in periods:
        leeway = min(max(2 * interval, min(period / 200, 300)), period / 8)
        matches = [
            [past for age, past in ages.items() if abs(age - back * period) <= leeway]
            for back in range(1, showings + 1)
        ]
        if all(matches):
            return [past for match in matches for past in match]
    return []
