"""Settings in the form that the compiled loops read."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from monitor.engine.compiled.kliep import CURVATURES, SLOPES
from monitor.engine.compiled.layout import POLICY, RULE, Table
from monitor.engine.settings import ChannelSettings, DetectorSettings
from monitor.errors import UserError
from monitor.validation import suggest

T = dict(
    df=(0, 25),
    pull=(1, 0.5),
    prec=(2, 0.5),
    pnorm=(3, 2),
    dof=(4, 3.0),
    bern=(5, 1.5),
    uprec=(6, 1.4),
    ushift=(7, 1.0),
    busy=(8, 0.8),
    rank=(9, 2),
    heavy=(10, 1.0),
    maxindex=(11, 0.36),
    front=(12, 1e9),
    floor=(13, 1.05),
    floorshift=(14, 0.5),
    lfloor=(15, 1.4),
    lwander=(16, 1e6),
    censor=(17, 1.0),
    slack=(18, 0.15),
    drop=(19, 2.0),
    cap=(20, 8.0),
    away=(21, 2.5),
    lcap=(22, 8.0),
    hold0=(23, 4.0),
    pat=(24, 2.0),
    maxpat=(25, 64),
    need=(26, 0.75),
    fade=(27, 8.0),
    sr=(28, 1.5),
    wide=(29, 0.8),
    narrow=(30, 3.0),
    rho=(31, 0.9),
    relgain=(32, 0.7),
    every=(33, 0.5),
    lag=(34, 32),
    pat0=(35, 2),
    reopen=(36, 100),
    relstep=(37, 0.1),
    cands=(38, 3),
    reject=(39, 4.0),
    rspan=(40, 4),
    rse=(41, 2.5),
    rshift=(42, 3.0),
    rwide=(43, 3.0),
    waway=(44, 2.0),
)
P = {k: v[1] for k, v in T.items()}
_DIRECTIONS = {"both": 0, "up": 1, "down": -1}


def make_policy(settings: DetectorSettings) -> Table:
    policy = np.zeros(1, POLICY)
    for name in ("ulsif", "kliep", "novelty"):
        policy[name] = getattr(settings, name)
    for k, v in T.items():
        policy["t"][0, v[0]] = P[k]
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
        rule["direction"] = _DIRECTIONS[own.direction]
        rule["min_change"] = own.min_change or 0
        rule["min_shift"] = min_shift
        rule["tolerance"] = _tolerance(min_shift, P["wide"], P["narrow"])
    if rules["context"].all():
        raise UserError(
            "Every channel is context, so nothing would be watched. Leave at least one that is not."
        )
    return rules


@cache
def _tolerance(min_shift: float, a, b) -> Table:
    """The most that each KLIEP basis function's log gains, per event, from a change too small to report."""
    z = np.linspace(-6, 6, 241)
    weights = np.exp(-(z**2) / 2)

    def mean_log(changed: Table) -> Table:
        level, square = np.average([changed.clip(-3, 3), (changed**2).clip(0, 16)], axis=1, weights=weights)
        return SLOPES * level + CURVATURES * square

    changes = (z + min_shift, z - min_shift, z * (1 + a * min_shift), z / (1 + b * min_shift))
    return np.max([mean_log(changed) for changed in changes], axis=0) - mean_log(z) + 1e-7
