"""Incremental KLIEP: a mixture of basis ratios, moved by one EM step an event.

Each basis function is exp(slope·z + curvature·z²) on the clipped residual z, divided by its mean
over the reference, so that every mixture is a density ratio. An event is scored by the mixture as it
stood before that event. The evidence R ← (R + 1)·ratio then has mean at most t after t healthy
events whatever their distribution (Shiryaev and Roberts), which turns a budget into a threshold.

Two mixtures run. The fast one takes whole EM steps, and finds a plain change soonest. The slow one
learns blends, such as a fault that comes and goes, and its ratio also tells when a change is over.
"""

from typing import Any

import numpy as np

from monitor.engine.compiled.jit import clip, exp, f32, fitting, highest, larger, log, step
from monitor.engine.compiled.layout import BLOCK, LANES, RATIOS, Record, Table
from monitor.engine.compiled.level import residual_shift

# A small shift each way, a large shift each way, wider, far wider, narrower.
SLOPES = np.array([0.55, -0.55, 2.3, -2.3, 0.0, 0.0, 0.0], np.float32)
CURVATURES = np.array([0.0, 0.0, 0.0, 0.0, 0.22, 0.44, -1.5], np.float32)
PRIOR = np.array([0.26, 0.26, 0.12, 0.12, 0.1, 0.1, 0.04], np.float32)
WIDER, FAR_WIDER = 4, 5
LARGEST_LEVEL, LARGEST_SQUARE = f32(3), f32(16)
FAST, SLOW = 0, 1
BREWING = f32(0.5)  # a score that healthy data seldom reaches
SLOW_RATE = f32(0.08)
SLOW_SHARE = f32(0.1)  # of the budget
OVERSHOOT = (
    2.0  # the evidence passes its threshold by about this factor, which spaces false alarms that much wider
)
FORGETTING = f32(0.002)
HYSTERESIS = 0.6  # the share of its margin that a basis function keeps during an episode


@step
def tamed(z: Any) -> tuple[Any, Any]:
    """The residual and its square, clipped so that no single event is proof."""
    return clip(z, -LARGEST_LEVEL, LARGEST_LEVEL), clip(z * z, f32(0), LARGEST_SQUARE)


@step
def _learn(group: Record, lane: int, which: int, fresh: f32, rate: f32) -> f32:
    """Blend `fresh` of the prior into a mixture, return its ratio for the event, and take the EM step."""
    weights, basis = group.mixture, group.scratch
    ratio = f32(1e-20)
    for k in range(RATIOS):
        weights[which, k, lane] += fresh * (PRIOR[k] - weights[which, k, lane])
        ratio += weights[which, k, lane] * basis[k, lane]
    pace = rate / ratio
    for k in range(RATIOS):
        weights[which, k, lane] *= f32(1) - rate + pace * basis[k, lane]
    return ratio


@step
def update_kliep(group: Record) -> None:
    """Set `kliep`, the log evidence as a fraction of its threshold, and the slow mixture's `log_ratio`."""
    evidence = group.evidence
    # Two loops, because the compiler vectorises only a loop whose inner ones it could unroll.
    for lane in range(LANES):
        level, square = tamed(group.residual[lane])
        for k in range(RATIOS):
            normaliser = group.normalisers[k, lane] - group.involved[lane] * group.relief[k, lane]
            exponent = SLOPES[k] * level + CURVATURES[k] * square - normaliser
            group.scratch[k, lane] = exp(group.present[lane] * exponent)
    # A change may begin at any event: the prior gets the share that such a fresh start is owed.
    for lane in range(LANES):
        present = group.present[lane]
        ratio = _learn(group, lane, FAST, present / (evidence[FAST, lane] + f32(1)), f32(1))
        fast = (evidence[FAST, lane] + present) * ratio
        fresh = larger(
            f32(0.25) * (f32(1) - group.involved[lane]) / (evidence[SLOW, lane] + f32(1)), FORGETTING
        )
        ratio = _learn(group, lane, SLOW, present * fresh, SLOW_RATE)
        slow = (evidence[SLOW, lane] + present * SLOW_SHARE) * ratio
        group.log_ratio[lane] = log(ratio)
        group.kliep[lane] = log(f32(1) + fast + slow) / group.threshold[lane]
        cap = f32(0.45) * exp(group.threshold[lane])  # so that the evidence ends with the change
        evidence[FAST, lane], evidence[SLOW, lane] = clip(fast, f32(0), cap), clip(slow, f32(0), cap)


@step
def reset_kliep(group: Record, lane: int) -> None:
    for rate in (FAST, SLOW):
        group.evidence[rate, lane] = 0
        for k in range(RATIOS):
            group.mixture[rate, k, lane] = PRIOR[k]


@fitting
def _steepest_gain(running: Table, allowance: float) -> float:
    """The most gained per event over any stretch of blocks, after the first `allowance` of the gain."""
    blocks = running.size - 1
    steepest, span, gains = -np.inf, 1, np.empty(blocks, np.float32)
    while span <= blocks // 2:
        ends = running[span:]
        for b in range(ends.size):
            gains[b] = ends[b] - running[b]
        steepest = max(steepest, (highest(gains[: ends.size]) - allowance) / (span * BLOCK))
        span *= 2
    return steepest


@fitting
def fit_kliep(group: Record, lane: int, residuals: Table, rule: Record, odds: float, fading: float) -> None:
    """Set the threshold for one false alarm in `odds` events, and each basis function's log normaliser.

    The normaliser is at least the function's mean over the reference, raised for sampling error,
    which keeps the budget on independent residuals. A margin raises it until the function loses on
    any change below `min_shift`, and on any stretch of healthy history (the precedent), which covers
    the dependence that whitening leaves.
    """
    count, blocks = residuals.size, residuals.size // BLOCK
    group.threshold[lane] = threshold = np.log(odds / OVERSHOOT)
    levels, squares = np.empty(count, np.float32), np.empty(count, np.float32)
    for t in range(count):
        levels[t], squares[t] = tamed(residuals[t])
    level_sums, square_sums = np.zeros(blocks + 1, np.float32), np.zeros(blocks + 1, np.float32)
    for b in range(blocks):
        level_sum = square_sum = f32(0)
        for t in range(BLOCK):
            level_sum += levels[b * BLOCK + t]
            square_sum += squares[b * BLOCK + t]
        level_sums[b + 1], square_sums[b + 1] = level_sums[b] + level_sum, square_sums[b] + square_sum
    running = np.empty(blocks + 1, np.float32)
    for k in range(RATIOS - 1, -1, -1):  # the shifts last: they depend on what the spreads find
        slope, curvature = SLOPES[k], CURVATURES[k]
        total = f32(0)
        for t in range(count):
            total += exp(slope * levels[t] + curvature * squares[t])
        unseen = 0.5 * np.exp(LARGEST_LEVEL * abs(slope) + LARGEST_SQUARE * max(curvature, 0))
        fair = np.log((total + unseen) / count) + threshold / count

        usual = (slope * level_sums[blocks] + curvature * square_sums[blocks]) / (blocks * BLOCK)
        for b in range(blocks + 1):
            running[b] = slope * level_sums[b] + curvature * square_sums[b] - f32(usual * BLOCK) * f32(b)
        allowance = threshold * (0.75 if slope else 0.5)
        precedent = max(_steepest_gain(running, allowance), group.kliep_precedent[k, lane] * fading)
        group.kliep_precedent[k, lane] = precedent
        if slope:
            margin = np.hypot(rule.tolerance[k] * residual_shift(group, lane), precedent)
            # In a burst of noise, a few values on one side pass for a large shift.
            margin += 0.15 * slope**2 * max(group.kliep_precedent[FAR_WIDER, lane] - 0.4, 0)
        else:
            margin = rule.tolerance[k] + 1.5 * precedent  # bursts of noise have long tails
        group.normalisers[k, lane] = max(fair, usual + margin)
        group.relief[k, lane] = group.normalisers[k, lane] - max(fair, usual + HYSTERESIS * margin)
