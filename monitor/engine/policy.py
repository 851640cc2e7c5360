"""Settings in the form that the compiled loops read."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from monitor.engine.compiled.kliep import CURVATURES, LARGEST_LEVEL, LARGEST_SQUARE, SLOPES
from monitor.engine.compiled.layout import POLICY, RULE, Table
from monitor.engine.settings import ChannelSettings, DetectorSettings
from monitor.errors import UserError
from monitor.validation import suggest

WIDENING, NARROWING = 0.8, 3.0  # the change of spread that matches a shift of one standard deviation
_DIRECTIONS = {"both": 0, "up": 1, "down": -1}


def make_policy(settings: DetectorSettings) -> Table:
    policy = np.zeros(1, POLICY)
    for name in ("ulsif", "kliep", "novelty"):
        policy[name] = getattr(settings, name)
    policy["longest_excuse"] = 2 * settings.reference
    return policy


def make_rules(channels: Sequence[str], settings: DetectorSettings) -> Table:
    for name in settings.per_channel:
        if name not in channels:
            raise UserError(f"per_channel names {name!r}, which is not a channel. {suggest(name, channels)}")
    rules = np.zeros(len(channels), RULE)
    for rule, name in zip(rules, channels, strict=True):
        own = settings.per_channel.get(name, ChannelSettings())
        min_shift = settings.min_shift if own.min_change is None else 0.0
        rule["low"] = -np.inf if own.low is None else own.low
        rule["high"] = np.inf if own.high is None else own.high
        rule["context"] = own.context
        rule["creeps"] = min_shift > 0 and not settings.pin_reference
        rule["direction"] = _DIRECTIONS[own.direction]
        rule["min_change"] = own.min_change or 0
        rule["min_shift"] = min_shift
        rule["tolerance"] = _tolerance(min_shift)
    if rules["context"].all():
        raise UserError(
            "Every channel is context, so nothing would be watched. Leave at least one that is not."
        )
    return rules


@cache
def _tolerance(min_shift: float) -> Table:
    """The most that each KLIEP basis function's log gains, per event, from a change too small to report."""
    z = np.linspace(-6, 6, 241)
    weights = np.exp(-(z**2) / 2)

    def mean_log(changed: Table) -> Table:
        level, square = np.average(
            [changed.clip(-LARGEST_LEVEL, LARGEST_LEVEL), (changed**2).clip(0, LARGEST_SQUARE)],
            axis=1,
            weights=weights,
        )
        return np.asarray(SLOPES * level + CURVATURES * square)

    changes = (z + min_shift, z - min_shift, z * (1 + WIDENING * min_shift), z / (1 + NARROWING * min_shift))
    return np.asarray(np.max([mean_log(changed) for changed in changes], axis=0) - mean_log(z))
