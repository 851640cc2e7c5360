"""Recognise an episode that comes at the same time every day, week or declared cycle.

This covers cycles too long for the history to hold, such as a nightly job on a feed of one event a second.
"""

import numpy as np

from monitor.durations import parse_duration
from monitor.engine.store import Key
from monitor.engine.story import Episode, PastEpisode

DAY, WEEK = 86_400, 604_800
REMEMBERED = 64
LEEWAY = 1.5  # how much longer or larger than its forerunners an episode may be


def expect(key: Key, episode: Episode) -> None:
    """Set the episode's allowance if its channel had one at this time in the last cycles."""
    cycle, interval = key.store.settings.cycle, float(np.nan_to_num(key.record["interval"]))
    if episode.onset_time is None or cycle == "none":
        return
    # A cycle that the user declares is believed after one showing; one that we guess needs two.
    periods: list[tuple[float, int]] = [(DAY, 2), (WEEK, 2)]
    if cycle != "auto":
        periods.insert(0, (cycle * interval if isinstance(cycle, int) else parse_duration(cycle), 1))
    for period, showings in periods:
        leeway = min(max(2 * interval, min(period / 200, 300)), period / 8)
        forerunners = [
            next(
                (
                    past
                    for past in key.story.past
                    if past.channel == episode.channel
                    and abs((episode.onset_time - past.onset_time) / 1e6 - back * period) <= leeway
                ),
                None,
            )
            for back in range(1, showings + 1)
        ]
        found = [past for past in forerunners if past is not None]
        if len(found) == showings:
            episode.allowed_events = int(LEEWAY * max(past.events for past in found)) + 8
            episode.allowed_size = LEEWAY * max(past.size for past in found)
            return


def note(key: Key, episode: Episode) -> None:
    if episode.onset_time is not None:
        past = key.story.past
        events = key.events - episode.onset_event
        past.append(PastEpisode(episode.onset_time, events, episode.channel, episode.size))
        del past[:-REMEMBERED]
