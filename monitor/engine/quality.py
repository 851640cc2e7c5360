"""Incidents about the data itself: stuck and missing channels."""

import numpy as np

from monitor.engine import episodes
from monitor.engine.alerts import Alert
from monitor.engine.announce import close, fire, number, shares
from monitor.engine.compiled.layout import RECENT_TIMES, Table
from monitor.engine.diagnosis import levels_before
from monitor.engine.store import Key


def review_quality(key: Key) -> list[Alert]:
    return _review_stuck(key) + _review_missing(key)


def _named(key: Key, channels: Table) -> str:
    names = [key.store.channels[channel] for channel in channels]
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} other channels"


def _is_news(key: Key, announced: Alert | None, channels: Table) -> bool:
    return announced is None or not {key.store.channels[c] for c in channels} <= {
        c.name for c in announced.channels
    }


def _review_stuck(key: Key) -> list[Alert]:
    story, channels = key.story, key.channels
    stuck = np.flatnonzero(channels["stuck"])
    if not stuck.size:
        return close(key, "stuck", "resolved", "it is moving again")
    if not _is_news(key, story.open.get("stuck"), stuck):
        return []
    run = int(channels["run"][stuck].max())
    # Channels that froze together are one incident, though some are allowed longer runs.
    together = (abs(channels["run"] - run) <= 1) & (channels["run_limit"] < 10**9)
    stuck = np.flatnonzero(channels["stuck"] | together)
    onset = key.events - run + 1
    episode = story.episode
    if (
        episode is not None
        and episode.channel in stuck
        and episode.opened_event >= onset
        and "stuck" not in story.open
        and not channels["breach"].any()
    ):
        # The change was the sensor sticking: the same incident goes on under its true name.
        if "episode" in story.open:
            story.open["stuck"] = story.open.pop("episode")
        episodes.forget(key)
        key.resume()
    for channel in stuck:
        key.store.tables.history[key.slot, key.places(int(channels["run"][channel])), channel] = np.nan
    values = channels["last"][stuck]
    summary = f"{_named(key, stuck)} " + (
        f"got stuck at {number(values[0])}" if len(stuck) == 1 else "got stuck"
    )
    weights = np.full(len(stuck), 1 / len(stuck))
    return [
        fire(
            key,
            "stuck",
            kind="stuck",
            severity="warning",
            onset_event=onset,
            score=max((channels["run"] / channels["run_limit"]).max(), 1),
            summary=summary,
            channels=shares(key, stuck, weights, levels_before(key, run)[stuck], values),
        )
    ]


def _review_missing(key: Key) -> list[Alert]:
    channels = key.channels
    missing = np.flatnonzero(channels["missing"])
    if not missing.size:
        return close(key, "missing", "resolved", "the values are back")
    if not _is_news(key, key.story.open.get("missing"), missing):
        return []
    # Channels that fail together cross their limits a few events apart.
    excess = (channels["missing_rate"] - channels["usual_missing"]) / (
        channels["missing_limit"] - channels["usual_missing"] + 1e-9
    )
    missing = np.flatnonzero(channels["missing"] | (excess > 0.6))
    missing = missing[np.argsort(-excess[missing], kind="stable")]
    gaps = np.isnan(key.latest(RECENT_TIMES)[::-1, missing])
    usual = channels["usual_missing"][missing]
    events = int(np.cumsum(gaps[:, 0] - (usual[0] + channels["missing_limit"][missing[0]]) / 2).argmax()) + 1
    now = gaps[:events].mean(axis=0)
    return [
        fire(
            key,
            "missing",
            kind="missing",
            severity="warning",
            onset_event=key.events - events + 1,
            score=max(excess[missing[0]], 1),
            summary=f"{_named(key, missing)} went missing in {now[0]:.0%} of events, up from {usual[0]:.0%}",
            channels=shares(
                key,
                missing,
                excess[missing] / excess[missing].sum(),
                usual.astype(float).round(3),
                now.round(3),
            ),
        )
    ]
