"""Incremental KLIEP: a mixture of basis ratios, moved by one EM step an event.

Each basis function is exp(slope·z + curvature·z²) on the clipped residual z, divided by its mean
over the reference, so that every mixture is a density ratio. An event is scored by the mixture as it
stood before that event. The evidence R ← (R + 1)·ratio then has mean at most t after t healthy
events whatever their distribution (Shiryaev and Roberts), which turns a budget into a threshold.
"""

from typing import Any

import numpy as np

from monitor.engine.compiled.jit import clip, exp, f32, fitting, larger, log, step
from monitor.engine.compiled.layout import BLOCK, LANES, RATIOS, Record, Table

#                 small shifts  large shifts  wider  far wider  narrower
SLOPES = np.array([0.55, -0.55, 2.0, -2.0, 0.0, 0.0, 0.0], np.float32)
CURVATURES = np.array([0.0, 0.0, 0.0, 0.0, 0.22, 0.44, -1.5], np.float32)
PRIOR = np.array([0.26, 0.26, 0.12, 0.12, 0.1, 0.1, 0.04], np.float32)
FAST, SLOW = 0, 1
SLOW_RATE = f32(0.08)
SLOW_SHARE = f32(0.1)  # of the budget
FORGETTING = f32(0.002)


@step
def tamed(z: Any) -> tuple[Any, Any]:
    """The residual and its square, clipped so that no single event is proof."""
    square = z * z
    return clip(z, f32(-3), f32(3)), square if square < f32(16) else f32(16)


@step
def em_step(weight: f32, basis: f32, ratio: f32, rate: f32) -> f32:
    return weight + rate * weight * (basis * ratio - f32(1))


@step
def update_kliep(group: Record) -> None:
    """Set `kliep`, the evidence as a fraction of its threshold, and `log_ratio` of the slow mixture."""
    mixture, evidence = group.mixture, group.evidence
    basis = group.totals[0]
    for lane in range(LANES):
        level, square = tamed(group.residual[lane])
        present = group.present[lane] > 0
        # A change may begin at any event: the prior gets the share that such a fresh start is owed.
        fresh_fast = f32(1) / (evidence[FAST, lane] + f32(1))
        fresh_slow = larger(f32(1) / (evidence[SLOW, lane] + f32(1)), FORGETTING)
        fresh_slow = FORGETTING if group.involved[lane] > 0 else fresh_slow * f32(0.25)
        fast = slow = f32(1e-20)
        for k in range(RATIOS):
            value = exp(SLOPES[k] * level + CURVATURES[k] * square - group.normalisers[k, lane])
            basis[k, lane] = value if present else f32(1)
            mixture[FAST, k, lane] += fresh_fast * (PRIOR[k] - mixture[FAST, k, lane])
            mixture[SLOW, k, lane] += fresh_slow * (PRIOR[k] - mixture[SLOW, k, lane])
            fast += mixture[FAST, k, lane] * basis[k, lane]
            slow += mixture[SLOW, k, lane] * basis[k, lane]
        over_fast, over_slow = f32(1) / fast, f32(1) / slow
        for k in range(RATIOS):
            mixture[FAST, k, lane] *= basis[k, lane] * over_fast
            mixture[SLOW, k, lane] = em_step(mixture[SLOW, k, lane], basis[k, lane], over_slow, SLOW_RATE)
        start, threshold = f32(present), group.threshold[lane]
        fast_evidence = (evidence[FAST, lane] + start) * fast
        slow_evidence = (evidence[SLOW, lane] + start * SLOW_SHARE) * slow
        group.kliep[lane] = log(f32(1) + fast_evidence + slow_evidence) / log(threshold)
        # Capped, so that the evidence ends with the change.
        cap = f32(0.45) * threshold
        evidence[FAST, lane] = fast_evidence if fast_evidence < cap else cap
        evidence[SLOW, lane] = slow_evidence if slow_evidence < cap else cap
        group.log_ratio[lane] = log(slow)


@step
def reset_kliep(group: Record, lane: int) -> None:
    for rate in (FAST, SLOW):
        group.evidence[rate, lane] = 0
        for k in range(RATIOS):
            group.mixture[rate, k, lane] = PRIOR[k]


@fitting
def fit_kliep(
    group: Record, lane: int, residuals: Table, tolerance: Table, odds: float, fading: float, policy: Record
) -> None:
    """Set each basis function's log normaliser: the largest of three.

    Its mean over the reference, raised for sampling error, keeps the budget on independent residuals.
    The tolerance makes it lose on a change below `min_shift`. The precedent makes it lose on any
    stretch of healthy history, which covers the dependence that whitening leaves.
    """
    count = residuals.size
    threshold = np.log(odds)
    group.threshold[lane] = odds
    levels, squares = np.empty(count, np.float32), np.empty(count, np.float32)
    for t in range(count):
        levels[t], squares[t] = tamed(residuals[t])
    blocks = count // BLOCK
    level_sums, square_sums = np.zeros(blocks + 1, np.float32), np.zeros(blocks + 1, np.float32)
    for b in range(blocks):
        level_sum = square_sum = f32(0)
        for t in range(BLOCK):
            level_sum += levels[b * BLOCK + t]
            square_sum += squares[b * BLOCK + t]
        level_sums[b + 1] = level_sums[b] + level_sum
        square_sums[b + 1] = square_sums[b] + square_sum
    running = np.empty(blocks + 1, np.float32)
    for k in range(RATIOS):
        slope, curvature = SLOPES[k], CURVATURES[k]
        total = f32(0)
        for t in range(count):
            total += exp(slope * levels[t] + curvature * squares[t])
        unseen = 0.5 * np.exp(3 * abs(slope) + 16 * max(curvature, 0))
        fair = np.log((total + unseen) / count) + threshold / count
        for b in range(blocks + 1):
            running[b] = slope * level_sums[b] + curvature * square_sums[b]
        usual = running[blocks] / (blocks * BLOCK)
        precedent = group.kliep_precedent[k, lane] * fading
        span = 1
        while span <= blocks // 2:
            highest = -np.inf
            for b in range(blocks + 1 - span):
                highest = larger(highest, running[b + span] - running[b])
            precedent = max(precedent, (highest - policy.t[2] * threshold) / (span * BLOCK) - usual)
            span *= 2
        group.kliep_precedent[k, lane] = precedent
        span = int(policy.t[40])
        single = between = f32(0)
        for t in range(count):
            single += (slope * levels[t] + curvature * squares[t] - usual) ** 2
        for b in range(blocks + 1 - span):
            between += ((running[b + span] - running[b]) / f32(span * BLOCK) - usual) ** 2
        chance = single / count / (span * BLOCK) * (1 + policy.t[41] * np.sqrt(1.33 * span / blocks))
        rest = np.sqrt(max(between / max(blocks + 1 - span, 1) - chance, 0))
        rest = max(rest, group.restlessness[k, lane] * fading)
        group.restlessness[k, lane] = rest
        rest *= policy.t[42] if slope else policy.t[43]
        margin = (tolerance[k] ** policy.t[3] + precedent ** policy.t[3] + rest ** policy.t[3]) ** (
            1 / policy.t[3]
        )
        group.normalisers[k, lane] = max(fair, usual + margin)
