"""The life of a change: it opens, is reviewed now and then, and resolves or is accepted."""

import numpy as np

from monitor.engine import modes, recurrence
from monitor.engine.alerts import Alert, Kind, Severity, Status
from monitor.engine.announce import close, fire, from_to, number, shares
from monitor.engine.compiled.layout import LONG_MEMORY, OUT_OF_LIMITS
from monitor.engine.compiled.quality import SHORTEST_STUCK
from monitor.engine.compiled.stream import MOST_PATIENCE
from monitor.engine.diagnosis import Diagnosis, diagnose, find_onset, levels_before, moments
from monitor.engine.store import NOT_DUE, Key
from monitor.engine.story import Episode
from monitor.engine.survey import doubt_cycle

CRITICAL_SIZE = 10.0  # standard deviations
LONGEST_SPIKE = 2  # events
SOON = 200  # events
LEAD_IN = 4  # events before the onset that are also kept out of the reference


def open_episode(key: Key) -> list[Alert]:
    story, record, channels = key.story, key.record, key.channels
    since_last = key.events - story.last_closed_event
    breach = record["trouble"] & OUT_OF_LIMITS
    events = find_onset(key, max(since_last, 1))
    if not breach and modes.return_to_known(key, events):
        return []
    before = levels_before(key, events)
    found = diagnose(key, events, before)
    lead = channels[found.channels[0]]
    if (
        not breach
        and lead["run_limit"] == SHORTEST_STUCK
        and lead["longest_run"] == 1 < lead["run"] >= events
    ):
        lead["stuck"] = True  # it has never repeated a value before
        key.resume()
        return []
    key.mark(events + LEAD_IN, healthy=False)
    # A change that comes back soon after it ended is intermittent: wait longer before ending it again.
    again = since_last < SOON and story.past and story.past[-1].channel == found.channels[0]
    record["patience"] = min(2 * since_last, MOST_PATIENCE) if again else 2
    onset = key.events - events + 1
    episode = story.episode = Episode(
        onset_event=onset,
        onset_time=key.time_of(onset),
        opened_event=key.events,
        before=before.tolist(),
        channel=found.channels[0],
        size=found.size,
        steady_since=key.events,
    )
    notices = recurrence.expect(key, episode)
    return notices + _assess(key, episode, found)


def review(key: Key) -> list[Alert]:
    """Look at the open episode again."""
    episode, settings = key.story.episode, key.store.settings
    assert episode is not None
    age = key.events - episode.opened_event
    within_limits = not key.channels["breach"].any()
    if within_limits and age >= modes.LOOK_BACK and modes.return_to_known(key, modes.LOOK_BACK):
        return end(key, "resolved", "the machine is now in a mode that it has run in before")
    found = _diagnose(key, episode)
    alerts = _assess(key, episode, found)
    if not within_limits or not _steady(key, episode, found):
        episode.steady_since = key.events
    elif (
        settings.accept_after
        and not settings.pin_reference
        and key.events - episode.steady_since >= settings.accept_after * settings.reference
    ):
        _restate(key, episode, found)
        alerts += end(key, "accepted", "it has stayed steady, and is the new normal")
        modes.set_aside(key)
        doubt_cycle(key, episode.channel)
        # The machine is at a new level, but its channels keep their character.
        character = {name: key.groups[name].copy() for name, *_ in LONG_MEMORY}
        key.start_learning(keep=key.events - episode.steady_since)
        for name, values in character.items():
            key.groups[name] = values
    return alerts


def resolve(key: Key) -> list[Alert]:
    episode = key.story.episode
    assert episode is not None
    found = _diagnose(key, episode, over=True)
    episode.size = max(episode.size, found.size)
    recurrence.note(key, episode)
    doubt_cycle(key, episode.channel)
    if episode.allowed_events and not episode.timely and "episode" not in key.story.open:
        key.mark(key.events - episode.onset_event + 1 + LEAD_IN, healthy=True)  # a habit: learn it
    _restate(key, episode, found)
    lasted = "1 event" if found.events == 1 else f"{found.events:,} events"
    return end(key, "resolved", f"it was back to normal after {lasted}")


def end(key: Key, status: Status, ending: str) -> list[Alert]:
    forget(key)
    return close(key, "episode", status, ending)


def forget(key: Key) -> None:
    """End the episode without a word."""
    if key.story.episode is not None:
        key.story.episode, key.story.last_closed_event = None, key.events
    key.record["review_at"] = NOT_DUE
    key.record["trouble"] = key.record["calm"] = 0


def _diagnose(key: Key, episode: Episode, *, over: bool = False) -> Diagnosis:
    return diagnose(key, key.events - episode.onset_event + 1, np.array(episode.before), over=over)


def _assess(key: Key, episode: Episode, found: Diagnosis) -> list[Alert]:
    """Announce the episode, or its new diagnosis if that is news; and set the next review."""
    age = key.events - episode.opened_event
    key.record["review_at"] = key.events + min(max(3 * age, 8), max(key.store.settings.reference // 4, 32))
    announced = key.story.open.get("episode")
    breach = key.channels["breach"].any()
    if announced is None:
        left = episode.onset_event + episode.allowed_events - key.events
        if left > 0 and found.size <= episode.allowed_size and not breach:
            key.record["review_at"] = min(key.record["review_at"], key.events + left)
            return []
    elif not breach or announced.kind == "limit":
        escalates = announced.severity != "critical" and found.size >= CRITICAL_SIZE
        if (
            announced.kind == "limit"
            or found.size < 2 * episode.size
            or not (escalates or found.channels[0] != episode.channel)
        ):
            return []
    episode.channel, episode.size = found.channels[0], found.size
    return [_announce_breach(key, episode) if breach else _announce(key, episode, found)]


def _restate(key: Key, episode: Episode, found: Diagnosis) -> None:
    """Give the open alert the final diagnosis, which its closing alert will carry."""
    announced = key.story.open.get("episode")
    if announced is not None and announced.kind != "limit":
        _announce(key, episode, found, announced)


def _announce(key: Key, episode: Episode, found: Diagnosis, closing: Alert | None = None) -> Alert:
    names, lead = key.store.channels, found.channels[0]
    before, after = episode.before[lead], found.after[0]
    sudden = found.events <= LONGEST_SPIKE
    kind: Kind = "spike" if sudden and closing else "change"  # only its end tells a spike from a step
    usual_spread = float(key.channels["spread"][lead])
    match found.symptom:
        case "relation":
            did = f"stopped following {names[found.relative]}"
        case "pattern":
            did = f"changed its pattern around {number(after)}"
        case "spread":
            way = "noisier" if found.spread_after > usual_spread else "quieter"
            did = f"became {way}, from ±{number(usual_spread)} to ±{number(found.spread_after)}"
        case "level":
            verb = "jumped" if sudden else "rose" if after > before else "fell"
            did = f"{verb} {from_to(before, after)}"
    others = [
        names[c] for c, share in zip(found.channels[1:], found.shares[1:], strict=True) if share >= 0.15
    ]
    earlier = key.story.open.get("episode")
    critical = found.size >= CRITICAL_SIZE or (earlier is not None and earlier.severity == "critical")
    severity: Severity = "critical" if critical else "warning"
    return fire(
        key,
        "episode",
        kind=kind,
        severity=severity,
        onset_event=episode.onset_event,
        score=closing.score if closing else max(key.record["change_score"], key.record["novelty_score"], 1),
        summary=f"{names[lead]} {did}" + (f", and {' and '.join(others)} changed too" if others else ""),
        channels=shares(
            key, found.channels, found.shares, [episode.before[c] for c in found.channels], found.after
        ),
    )


def _announce_breach(key: Key, episode: Episode) -> Alert:
    breached = np.flatnonzero(key.channels["breach"] == key.channels["breach"].max())
    values, rule = key.channels["last"][breached], key.store.rules[breached[0]]
    side, limit = ("below", rule["low"]) if values[0] < rule["low"] else ("above", rule["high"])
    name = key.store.channels[breached[0]]
    return fire(
        key,
        "episode",
        kind="limit",
        severity="critical",
        onset_event=episode.onset_event,
        score=1,
        summary=f"{name} reached {number(values[0], limit)}, {side} its limit of {limit:g}",
        channels=shares(
            key,
            breached,
            np.full(len(breached), 1 / len(breached)),
            np.array(episode.before)[breached],
            values,
        ),
    )


def _steady(key: Key, episode: Episode, found: Diagnosis) -> bool:
    """Whether no responsible channel has moved further off, or widened, since it was last unsteady."""
    span = min(key.events - episode.onset_event + 1, key.store.settings.reference // 2)
    mean, spread = moments(key.latest(span))
    distance = abs(mean - episode.before)
    if episode.steady_state:
        was_distance, was_spread = np.array(episode.steady_state)
        worse = (distance > was_distance + 0.75 * was_spread) | (spread > 1.4 * was_spread)
        if not worse[found.channels].any():
            # The first look may have included the transition, whose spread is no yardstick.
            episode.steady_state[1] = np.fmin(was_spread, 1.2 * spread).tolist()
            return True
    episode.steady_state = [distance.tolist(), spread.tolist()]
    return False
