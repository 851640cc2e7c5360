"""Incremental uLSIF over sliding windows.

The ratio of a window to the reference is 1 + θ·φ(x), with φ centred on the reference, so that
θ = (H + λI)⁻¹h. H changes only with the reference, and h is the window's mean of φ. The score is
√(h·θ), the root of twice the regularised Pearson divergence. x is the lagged vector of residuals:
besides Gaussian kernels on the latest one, φ has its products with earlier ones, which move when
a frequency or a waveform does.
"""

from typing import Any

import numpy as np

from monitor.engine.compiled.jit import clip, exp, f32, fitting, larger, step
from monitor.engine.compiled.layout import BLOCK, BLOCKS, FEATURES, LANES, WINDOWS, Record, Table

CENTRES = np.array([-2.5, -1.25, 0.0, 1.25, 2.5], np.float32)
KERNELS = len(CENTRES)
LINEAR = KERNELS
ECHO_RATE = f32(1 / 6)
ECHO_SCALE = f32(3.3)  # gives the moving average the variance of one lag
LAG_WEIGHT = f32(0.35)


@step
def kernel(z: Any, centre: Any, bandwidth: Any) -> Any:
    distance = (clip(z, f32(-3), f32(3)) - centre) * (f32(1) / bandwidth)
    return exp(f32(-0.5) * distance * distance)


@step
def linear(z: Any) -> Any:
    return clip(z, f32(-2), f32(2)) * f32(0.5)


@step
def lag_product(now: Any, earlier: Any) -> Any:
    return f32(4) * LAG_WEIGHT * now * earlier


@step
def accumulate(group: Record) -> None:
    """Add the event's centred features to the open block."""
    past, block, means = group.past, group.block, group.feature_means
    for lane in range(LANES):
        z, present = group.residual[lane], group.present[lane]
        for k in range(KERNELS):
            block[k, lane] += present * (kernel(z, CENTRES[k], group.bandwidth[lane]) - means[k, lane])
        now = linear(z)
        block[LINEAR, lane] += present * (now - means[LINEAR, lane])
        for k in range(3):
            earlier = past[k, lane] * ECHO_SCALE if k == 2 else past[k, lane]
            product = lag_product(now, clip(earlier, f32(-1), f32(1)))
            block[LINEAR + 1 + k, lane] += present * (product - means[LINEAR + 1 + k, lane])
        known = present > 0
        past[2, lane] += ECHO_RATE * present * (past[1, lane] - past[2, lane])
        past[1, lane] = past[0, lane] if known else past[1, lane]
        past[0, lane] = now if known else past[0, lane]


@step
def score_windows(group: Record, number: int) -> None:
    """Close block `number`; set `divergence` of each window and `ulsif`, as a fraction of threshold.

    The sums are taken afresh from the blocks, so that rounding never builds up.
    """
    totals, blocks, block = group.totals, group.blocks, group.block
    for k in range(FEATURES):
        for lane in range(LANES):
            block[k, lane] += f32(0)
    # Each block is stored already multiplied by L⁻¹, where LLᵀ = H + λI; then h·θ is a sum of squares.
    newest = blocks[number % BLOCKS]
    for lane in range(LANES):
        for k in range(FEATURES):
            value = f32(0)
            for j in range(k + 1):
                value += group.whitener[k * (k + 1) // 2 + j, lane] * block[j, lane]
            totals[0, k, lane] = value
    for k in range(FEATURES):
        for lane in range(LANES):
            newest[k, lane] = totals[0, k, lane]
            block[k, lane] = 0
    for lane in range(LANES):
        group.ulsif[lane] = 0
    age = 1
    for w in range(len(WINDOWS)):
        while age < WINDOWS[w]:
            older = blocks[(number - age) % BLOCKS]
            for k in range(FEATURES):
                for lane in range(LANES):
                    totals[0, k, lane] += older[k, lane]
            age += 1
        length = f32(WINDOWS[w] * BLOCK)
        for lane in range(LANES):
            squares = support = f32(0)
            for k in range(FEATURES):
                squares += totals[0, k, lane] * totals[0, k, lane]
                support += totals[0, k, lane] * newest[k, lane]
            divergence = np.sqrt(squares) / length
            group.divergence[w, lane] = divergence
            score = divergence / group.radius[w, lane]
            # A change that the newest block no longer shows is over.
            ongoing = support * f32(2 * WINDOWS[w]) > squares
            group.ulsif[lane] = larger(group.ulsif[lane], score if ongoing or score < 1 else f32(0.99))


@step
def reset_ulsif(group: Record, lane: int) -> None:
    group.ulsif[lane] = 0
    for k in range(FEATURES):
        group.block[k, lane] = 0
        for b in range(BLOCKS):
            group.blocks[b, k, lane] = 0


@fitting
def features_of(residuals: Table, bandwidth: f32) -> Table:
    """φ before centring, as (FEATURES, n)."""
    count = residuals.size
    features = np.zeros((FEATURES, count), np.float32)
    for k in range(KERNELS):
        centre = CENTRES[k]
        for t in range(count):
            features[k, t] = kernel(residuals[t], centre, bandwidth)
    now = features[LINEAR]
    for t in range(count):
        now[t] = linear(residuals[t])
    for lag in (1, 2):
        later, products = now[lag:], features[LINEAR + lag, lag:]
        for t in range(count - lag):
            products[t] = lag_product(later[t], now[t])
    echo = f32(0)
    for t in range(count - 3):
        echo = echo * (f32(1) - ECHO_RATE) + ECHO_RATE * now[t]
        features[LINEAR + 3, t + 3] = lag_product(now[t + 3], clip(echo * ECHO_SCALE, f32(-1), f32(1)))
    return features


@fitting
def _inverse_cholesky(matrix: Table) -> Table:
    """L⁻¹, where LLᵀ is the symmetric matrix given by its lower triangle."""
    inverse = np.zeros((FEATURES, FEATURES))
    for i in range(FEATURES):
        for j in range(i + 1):
            for k in range(j):
                matrix[i, j] -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(matrix[i, i]) if i == j else matrix[i, j] / matrix[j, j]
        inverse[i, i] = 1 / matrix[i, i]
        for j in range(i):
            for k in range(j, i):
                inverse[i, j] -= matrix[i, k] * inverse[k, j] * inverse[i, i]
    return inverse


@fitting
def fit_ulsif(group: Record, lane: int, residuals: Table, odds: float, fading: float, policy: Record) -> None:
    """Set the centring, the whitener, and each window's threshold."""
    count = residuals.size
    features = features_of(residuals, group.bandwidth[lane])
    regularised = np.empty((FEATURES, FEATURES))
    for i in range(FEATURES):
        total = f32(0)
        for t in range(count):
            total += features[i, t]
        mean = total / f32(count)
        group.feature_means[i, lane] = mean
        for t in range(count):
            features[i, t] -= mean
        for j in range(i + 1):
            total = f32(0)
            for t in range(count):
                total += features[i, t] * features[j, t]
            regularised[i, j] = total / count
        regularised[i, i] += group.ridge[lane]
    whitener = _inverse_cholesky(regularised)

    blocks = count // BLOCK
    sums, running = np.empty((FEATURES, blocks), np.float32), np.zeros((FEATURES, blocks + 1), np.float32)
    freedom = float(FEATURES)
    for i in range(FEATURES):
        for b in range(blocks):
            total = f32(0)
            for t in range(BLOCK):
                total += features[i, b * BLOCK + t]
            sums[i, b] = total
        ends = running[i, 1:]
        for j in range(i + 1):
            weight = f32(whitener[i, j])
            group.whitener[i * (i + 1) // 2 + j, lane] = weight
            freedom -= group.ridge[lane] * weight * weight
            for b in range(blocks):
                ends[b] += weight * sums[j, b]
        for b in range(blocks):
            running[i, b + 1] += running[i, b]

    for w in range(len(WINDOWS)):
        span = WINDOWS[w]
        length = span * BLOCK
        squares = np.zeros(max(blocks + 1 - span, 0), np.float32)
        for i in range(FEATURES):
            ends = running[i, span:]
            for b in range(squares.size):
                squares[b] += (ends[b] - running[i, b]) * (ends[b] - running[i, b])
        highest = f32(0)
        for b in range(squares.size):
            highest = larger(highest, squares[b])
        precedent = max(np.sqrt(highest) / length, group.ulsif_precedent[w, lane] * fading)
        group.ulsif_precedent[w, lane] = precedent
        # The chi-square tail, widened as in Bernstein's bound: short windows of skewed features exceed it.
        surprise = np.log(odds * len(WINDOWS) / BLOCK)
        chi = np.sqrt(max(freedom, 1.0) * policy.t[4] + 2 * surprise)
        radius = chi * np.sqrt(1 / length + 1 / count) + policy.t[5] * surprise / length
        group.radius[w, lane] = max(radius + policy.t[7] * group.min_shift[lane], policy.t[6] * precedent)
