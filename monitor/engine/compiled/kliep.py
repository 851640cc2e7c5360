"""Incremental KLIEP: a mixture of basis ratios, moved by one EM step an event.

Each basis function is exp(slope·z) or exp(curvature·z²) on the clipped residual z, divided by its mean
over the reference, so that every mixture is a density ratio. An event is scored by the mixture as it
stood before that event. The evidence R ← (R + 1)·ratio then has mean at most t after t healthy
events whatever their distribution (Shiryaev and Roberts), which turns a budget into a threshold.

Two mixtures run. The fast one takes whole EM steps, and finds a plain change soonest. The slow one
learns blends, such as a fault that comes and goes, and its ratio also tells when a change is over.
"""

import numpy as np

from monitor.engine.compiled.access import Fields, load, local, store
from monitor.engine.compiled.jit import fitting, plain, step, sweep
from monitor.engine.compiled.lanes import Lanes, any_lane, clip, larger, narrow, sqrt, where
from monitor.engine.compiled.layout import BLOCK, LANES, RATIOS, Record, Table, lanes, record
from monitor.engine.compiled.level import residual_shift
from monitor.engine.compiled.maths import exp, log

# A small shift each way, a large shift each way, wider, far wider, narrower.
SLOPES = np.array([0.55, -0.55, 2.3, -2.3, 0.0, 0.0, 0.0], np.float32)
CURVATURES = np.array([0.0, 0.0, 0.0, 0.0, 0.22, 0.44, -1.5], np.float32)
PRIOR = np.array([0.26, 0.26, 0.12, 0.12, 0.1, 0.1, 0.04], np.float32)
WIDER, FAR_WIDER = 4, 5
LARGEST_LEVEL, LARGEST_SQUARE = 3.0, 16.0
FAST, SLOW = 0, 1
BREWING = 0.5  # a score that healthy data seldom reaches
SLOW_RATE = 0.08
SLOW_SHARE = 0.1  # of the budget
OVERSHOOT = 2.0  # the evidence passes its threshold by about this factor, which spaces out false alarms
FORGETTING = 0.002
HYSTERESIS = 0.6  # the share of its margin that a basis function keeps during an episode

# Half of each basis function's highest value stands for the tail that a reference has not shown.
_UNSEEN = 0.5 * np.exp(LARGEST_LEVEL * abs(SLOPES) + LARGEST_SQUARE * CURVATURES.clip(0))
_BASIS = record([lanes("values", RATIOS)])
_FINDINGS = record([lanes("totals", RATIOS, kind="f8"), lanes("usual", RATIOS), lanes("steepest", RATIOS)])


@step
def _tamed(z: Lanes) -> tuple[Lanes, Lanes]:
    """The residual and its square, clipped so that no single event is proof."""
    return clip(z, -LARGEST_LEVEL, LARGEST_LEVEL), clip(z * z, 0, LARGEST_SQUARE)


@step
def _log_basis(k: int, level: Lanes, square: Lanes) -> Lanes:
    return SLOPES[k] * level if SLOPES[k] else CURVATURES[k] * square


@step
def _learn(group: Fields, basis: Fields, which: int, fresh: Lanes, rate: float) -> Lanes:
    """Blend `fresh` of the prior into a mixture, return its ratio for the event, and take the EM step."""
    weights, ratio = group.mixture, narrow(1e-20)
    for k in range(RATIOS):
        weights[which, k] += fresh * (PRIOR[k] - weights[which, k])
        ratio += weights[which, k] * basis.values[k]
    pace = rate / ratio
    for k in range(RATIOS):
        weights[which, k] *= 1 - rate + pace * basis.values[k]
    return ratio


@step
def update_kliep(group: Fields) -> None:
    """Set `kliep`, the log evidence as a fraction of its threshold, and the slow mixture's `log_ratio`."""
    evidence, present, basis = group.evidence, group.present, local(_BASIS)
    level, square = _tamed(group.residual)
    involved = any_lane(group.involved > 0)
    for k in range(RATIOS):
        normaliser = group.normalisers[k]
        if involved:  # or `relief` need not be fetched from memory
            normaliser -= group.involved * group.relief[k]
        basis.values[k] = exp(present * (_log_basis(k, level, square) - normaliser))
    # A change may begin at any event: the prior gets the share that such a fresh start is owed.
    ratio = _learn(group, basis, FAST, present / (evidence[FAST] + 1), 1.0)
    fast = (evidence[FAST] + present) * ratio
    fresh = larger(0.25 * (1 - group.involved) / (evidence[SLOW] + 1), FORGETTING)
    ratio = _learn(group, basis, SLOW, present * fresh, SLOW_RATE)
    slow = (evidence[SLOW] + present * SLOW_SHARE) * ratio
    group.log_ratio = log(ratio)
    group.kliep = log(1 + fast + slow) / group.threshold
    cap = 0.45 * exp(group.threshold)  # so that the evidence ends with the change
    evidence[FAST], evidence[SLOW] = clip(fast, 0, cap), clip(slow, 0, cap)


@step
def reset_kliep(group: Record, lane: int) -> None:
    for rate in (FAST, SLOW):
        group.evidence[rate, lane] = 0
        for k in range(RATIOS):
            group.mixture[rate, k, lane] = PRIOR[k]


@sweep
def _sum_basis(residuals: Table, running: Table, found: Fields) -> None:
    """Total each basis function. `running` gets the events, levels and squares so far, after each block."""
    events = levels = squares = narrow(0)
    totals = local(_FINDINGS).totals
    for t in range(len(residuals)):
        z = load(residuals, t)
        level, square = _tamed(where(z == z, z, 0))
        events, levels, squares = events + (z == z), levels + level, squares + square
        value = narrow(1)
        for k in range(RATIOS):
            if k and SLOPES[k] == -SLOPES[k - 1] != 0:  # far cheaper than another exp
                value = 1 / value
            elif k and CURVATURES[k] == 2 * CURVATURES[k - 1] != 0:
                value *= value
            else:
                value = exp(_log_basis(k, level, square))
            totals[k] += where(z == z, value, 0)
        if t % BLOCK == BLOCK - 1:
            for part, so_far in enumerate((events, levels, squares)):
                store(running[part], t // BLOCK + 1, so_far)
    for k in range(RATIOS):
        found.totals[k] = totals[k]


@step
def _stretch(running: Table, start: int, stop: int) -> tuple[Lanes, Lanes, Lanes]:
    events, levels, squares = running[0], running[1], running[2]
    return (
        load(events, stop) - load(events, start),
        load(levels, stop) - load(levels, start),
        load(squares, stop) - load(squares, start),
    )


@sweep
def _find_gains(running: Table, threshold: Lanes, found: Fields) -> None:
    """Each basis function's usual log gain an event, and the most that any stretch of blocks adds to it.

    The first part of a stretch's gain, which the threshold would absorb, does not count.
    """
    blocks, span = running.shape[1] - 1, 1
    events, levels, squares = _stretch(running, plain(0), blocks)
    level, square = levels / events, squares / events
    steepest = local(_BASIS).values
    while span <= blocks // 2:
        for start in range(blocks + 1 - span):
            events, levels, squares = _stretch(running, start, start + span)
            each = 1 / larger(events, BLOCK)
            for k in range(RATIOS):
                gain = _log_basis(k, levels - level * events, squares - square * events)
                steepest[k] = larger((gain - threshold * (0.75 if SLOPES[k] else 0.5)) * each, steepest[k])
        span *= 2
    for k in range(RATIOS):
        found.usual[k], found.steepest[k] = _log_basis(k, level, square), steepest[k]


@fitting
def fit_kliep(
    group: Fields, residuals: Table, count: Lanes, rule: Fields, odds: Lanes, fading: float
) -> None:
    """Set the threshold for one false alarm in `odds` events, and each basis function's log normaliser.

    The normaliser is at least the function's mean over the reference, raised for sampling error,
    which keeps the budget on independent residuals. A margin raises it until the function loses on
    any change below `min_shift`, and on any stretch of healthy history (the precedent), which covers
    the dependence that whitening leaves.
    """
    group.threshold = threshold = log(odds / OVERSHOOT)
    running, found = np.zeros((3, len(residuals) // BLOCK + 1, LANES), np.float32), local(_FINDINGS)
    _sum_basis(residuals, running, found)
    _find_gains(running, threshold, found)
    for k in range(RATIOS - 1, -1, -1):  # the shifts last: they depend on what the spreads find
        fair = log(narrow((found.totals[k] + _UNSEEN[k]) / count)) + threshold / count
        group.kliep_precedent[k] = precedent = larger(found.steepest[k], group.kliep_precedent[k] * fading)
        if SLOPES[k]:
            tolerated = rule.tolerance[k] * residual_shift(group)
            margin = sqrt(tolerated * tolerated + precedent * precedent)
            # In a burst of noise, a few values on one side pass for a large shift.
            margin += 0.15 * SLOPES[k] * SLOPES[k] * larger(group.kliep_precedent[FAR_WIDER] - 0.4, 0)
        else:
            margin = rule.tolerance[k] + 1.5 * precedent  # bursts of noise have long tails
        group.normalisers[k] = larger(fair, found.usual[k] + margin)
        group.relief[k] = group.normalisers[k] - larger(fair, found.usual[k] + HYSTERESIS * margin)
