"""Notices: slow drift from the first baseline, and a reference that was not steady."""

import numpy as np

from monitor.engine.alerts import Alert
from monitor.engine.announce import close, fire, from_to, shares
from monitor.engine.compiled.channels import DRIFT, has_drifted
from monitor.engine.diagnosis import MOST_CHANNELS, median, moments
from monitor.engine.store import Key

UNSTEADY = 8.0  # the largest move between neighbouring stretches, in robust standard deviations of such moves


def review_drift(key: Key, drifted: bool) -> list[Alert]:
    channels, rules = key.channels, key.store.rules
    if "drift" in key.story.open:
        if drifted or any(has_drifted(*pair, 0.5) for pair in zip(channels, rules, strict=True)):
            return []
        return close(key, "drift", "resolved", "it is back near its baseline")
    if not drifted or "unsteady_reference" in key.story.open:
        return []
    moved = np.flatnonzero([has_drifted(*pair, 1.0) for pair in zip(channels, rules, strict=True)])
    sizes = abs(channels["mean"] - channels["baseline"]) / np.maximum(channels["baseline_spread"], 1e-30)
    moved = moved[np.argsort(-sizes[moved], kind="stable")][:MOST_CHANNELS]
    sizes = sizes[moved].clip(max=1e6)
    before, after = channels["baseline"][moved], channels["mean"][moved]
    name = key.store.channels[moved[0]]
    return [
        fire(
            key,
            "drift",
            kind="drift",
            severity="info",
            onset_event=key.events - key.stored_rows + 1,
            score=max(sizes[0] / DRIFT, 1),
            summary=f"{name} has drifted slowly {from_to(before[0], after[0])}",
            channels=shares(key, moved, sizes / sizes.sum(), before, after),
        )
    ]


def check_reference(key: Key) -> list[Alert]:
    """Look for a step in the first reference."""
    rows = key.latest(key.stored_rows)
    span = max(len(rows) // 32, 4)
    stretches = rows[len(rows) % span :].reshape(-1, span, rows.shape[1])
    # Medians, so that a spike is no step; and two stretches apart, so that a step falls between a pair.
    levels = median(stretches.transpose(1, 0, 2).reshape(span, -1)).reshape(len(stretches), -1)
    moves = abs(levels[2:] - levels[:-2])
    noise = moments(np.diff(rows, axis=0))[1] / np.sqrt(2)
    usual = np.fmax(1.48 * median(moves), noise / 3)
    sizes = np.nan_to_num(moves / np.where(usual > 0, usual, np.nan))
    sizes[:, key.store.rules["context"] | (key.channels["period"] > 0)] = 0
    stretch, channel = map(int, np.unravel_index(sizes.argmax(), sizes.shape))
    if sizes[stretch, channel] < UNSTEADY:
        return []
    before, after = levels[stretch, channel], levels[stretch + 2, channel]
    step = f"{key.store.channels[channel]} went {from_to(before, after)}"
    return [
        fire(
            key,
            "unsteady_reference",
            kind="unsteady_reference",
            severity="info",
            onset_event=max(key.events - (len(stretches) - stretch - 1) * span + 1, 1),
            score=sizes[stretch, channel] / UNSTEADY,
            summary=f"The reference is not steady: {step} while learning, so a similar fault may be missed",
            channels=shares(key, [channel], [1], [before], [after]),
        )
    ]


def review_reference(key: Key) -> list[Alert]:
    notice = key.story.open.get("unsteady_reference")
    if notice is None or key.events - notice.event < key.store.window:
        return []
    channels = key.channels
    channels["baseline"], channels["baseline_spread"] = channels["mean"], channels["spread"]
    return close(key, "unsteady_reference", "resolved", "those events have now left the reference")
