"""What happens when the compiled loop hands a key back, and when an operator steps in."""

from monitor.engine import episodes, models, modes, notices, recurrence
from monitor.engine.alerts import Alert, Status
from monitor.engine.announce import close, close_all
from monitor.engine.compiled.layout import QUALITY, REFIT, REVIEW, TROUBLE
from monitor.engine.quality import review_quality
from monitor.engine.reference import refresh
from monitor.engine.results import State
from monitor.engine.store import Key
from monitor.engine.story import Topic

INCIDENT_TOPICS: tuple[Topic, ...] = ("episode", "stuck", "missing")


def settle_state(key: Key) -> int:
    story = key.store.stories.get(key.slot)
    if story is not None and any(topic in story.open for topic in INCIDENT_TOPICS):
        state = State.INCIDENT
    else:
        state = State.NORMAL if key.record["fitted_rows"] else State.LEARNING
    if key.record["state"] != State.OFF:
        key.record["state"] = state
    return state


def judge(key: Key, wake: int) -> list[Alert]:
    """Open, review or close incidents."""
    alerts = review_quality(key) if wake & QUALITY else []
    if key.story.episode is None:
        if key.record["trouble"]:
            alerts += episodes.open_episode(key) + review_quality(key)
    elif not key.record["trouble"]:
        alerts += episodes.resolve(key)
    elif wake & (TROUBLE | REVIEW):
        alerts += episodes.review(key)
    return alerts


def learn(key: Key) -> list[Alert]:
    """Refit, and give the notices that follow from it."""
    first = not key.record["fitted_rows"]
    drifted = refresh(key)
    if drifted is None:
        return []
    if first:
        if key.store.settings.pin_reference:
            key.story.pinned = models.capture(key)
        return notices.check_reference(key)
    if drifted or key.slot in key.store.stories:
        # The end of an unsteady reference sets a new baseline, from which nothing has drifted yet.
        return (notices.review_reference(key) or notices.review_drift(key, drifted)) + recurrence.review(key)
    return []


def handle(key: Key, wake: int) -> tuple[int, list[Alert]]:
    """Return the state to report for the event that woke the key, and its alerts."""
    state = was = int(key.record["state"])
    alerts = []
    if wake != REFIT:
        alerts = judge(key, wake)
        state = settle_state(key)
    if key.record["rows"] >= key.record["refit_at"]:
        alerts += learn(key)
        if state == State.LEARNING:
            learned = settle_state(key)
            # The event that completes a reference gets no verdict; one that ends in acceptance has had one.
            state = learned if was == State.INCIDENT else state
    return state, alerts


def change_mode(key: Key, label: int, *, off: bool) -> list[Alert]:
    first_named = not key.story.label and not off and key.record["state"] != State.OFF
    alerts = []
    if not first_named:
        episodes.forget(key)
        _clear_checks(key)
        ending = "the machine was switched off" if off else "the machine changed mode"
        alerts = [alert for topic in INCIDENT_TOPICS for alert in close(key, topic, "resolved", ending)]
    key.record["mode"] = label
    key.record["state"] = State.OFF if off else State.NORMAL
    if off:
        key.record["change_score"] = key.record["novelty_score"] = 0
    elif first_named:
        key.story.label = label
    else:
        modes.enter_named(key, label)
    settle_state(key)
    return alerts


def accept(key: Key) -> list[Alert]:
    onsets = [alert.onset_event for topic, alert in key.story.open.items() if topic in INCIDENT_TOPICS]
    if key.story.episode is not None and key.record["fitted_rows"]:
        modes.set_aside(key)
    alerts = close_everything(key, "accepted", "an operator accepted it as normal")
    if onsets:
        # The first tenth is left out, as it may hold the transition.
        key.start_learning(keep=(key.events - max(onsets) + 1) * 9 // 10)
        if key.record["rows"] >= key.record["refit_at"]:
            alerts += learn(key)
    else:
        key.channels["baseline"], key.channels["baseline_spread"] = (
            key.channels["mean"],
            key.channels["spread"],
        )
    settle_state(key)
    return alerts


def relearn(key: Key) -> list[Alert]:
    alerts = close_everything(key, "resolved", "an operator asked to learn again")
    key.story.modes.clear()
    key.story.past.clear()
    key.story.untimed.clear()
    key.start_learning()
    settle_state(key)
    return alerts


def close_everything(key: Key, status: Status, ending: str) -> list[Alert]:
    episodes.forget(key)
    _clear_checks(key)
    return close_all(key, status, ending)


def _clear_checks(key: Key) -> None:
    for name in ("stuck", "missing", "missing_rate", "breach", "run"):
        key.channels[name] = 0
