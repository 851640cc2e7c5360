"""Incremental uLSIF over sliding windows.

The ratio of a window to the reference is 1 + θ·φ(x), with φ centred on the reference, so that
θ = (H + λI)⁻¹h. H changes only with the reference, and h is the window's mean of φ. The score is
√(h·θ), the root of twice the regularised Pearson divergence.

x is a lagged vector of residuals. φ has Gaussian kernels and a linear term in the latest one, which
see its distribution, and then its products with earlier ones, which see a frequency or a waveform.
The score splits into those two parts, shape and rhythm, and each has its own threshold.
"""

from typing import Any

import numpy as np

from monitor.engine.compiled.jit import clip, entry, exp, f32, fitting, highest, larger, step
from monitor.engine.compiled.layout import BLOCK, BLOCKS, FEATURES, LANES, PAST, WINDOWS, Record, Table

CENTRES = np.array([-2.5, -1.25, 0.0, 1.25, 2.5], np.float32)
LINEAR = KERNELS = len(CENTRES)
FIRST_PRODUCT = LINEAR + 1
PRODUCT_LAGS = np.array([1, 2, PAST])
LOCAL_RATE = f32(1 / 16)
SHAPE, RHYTHM = 0, 1
ABOVE_PRECEDENT = 1.4


@step
def kernel(z: Any, centre: Any, bandwidth: Any) -> Any:
    distance = (clip(z, f32(-3), f32(3)) - centre) * (f32(1) / bandwidth)
    return exp(f32(-0.5) * distance * distance)


@step
def linear(z: Any) -> Any:
    return clip(z, f32(-2), f32(2)) * f32(0.5)


@step
def swing(value: Any, local_mean: Any) -> Any:
    """The linear term about its recent mean, so that a shift does not look like a rhythm."""
    return clip(f32(2) * (value - local_mean), f32(-1), f32(1))


@step
def accumulate(group: Record) -> None:
    """Add the event's centred features to the open block."""
    past, block, means = group.past, group.block, group.feature_means
    for lane in range(LANES):
        z, present = group.residual[lane], group.present[lane]
        for k in range(KERNELS):
            block[k, lane] += present * (kernel(z, CENTRES[k], group.bandwidth[lane]) - means[k, lane])
        value = linear(z)
        block[LINEAR, lane] += present * (value - means[LINEAR, lane])
        now = swing(value, group.local_mean[lane])
        group.local_mean[lane] += present * LOCAL_RATE * (value - group.local_mean[lane])
        for k in range(FIRST_PRODUCT, FEATURES):
            block[k, lane] += present * (
                now * past[PRODUCT_LAGS[k - FIRST_PRODUCT] - 1, lane] - means[k, lane]
            )
        for k in range(PAST - 1, 0, -1):
            past[k, lane] += present * (past[k - 1, lane] - past[k, lane])
        past[0, lane] += present * (now - past[0, lane])


@step
def score_windows(group: Record, number: int) -> None:
    """Close block `number`, and set `ulsif`: the highest score of any window, as a fraction of its threshold.

    Blocks are stored multiplied by L⁻¹, where LLᵀ = H + λI, so h·θ is a sum of squares. Each window is
    summed afresh from them, so that rounding never builds up.
    """
    totals, blocks, block = group.scratch, group.blocks, group.block
    for lane in range(LANES):
        group.ulsif[lane] = 0
        for k in range(FEATURES):
            total = f32(0)
            for j in range(FEATURES):
                total += group.whitener[k, j, lane] * block[j, lane]
            totals[k, lane] = total
    newest = blocks[number % BLOCKS]
    for i in range(FEATURES * LANES):
        newest.flat[i] = block.flat[i] = totals.flat[i]
    age = 1
    for w in range(len(WINDOWS)):
        span = WINDOWS[w]
        while age < span:
            older = blocks[(number - age) % BLOCKS]
            for i in range(FEATURES * LANES):
                totals.flat[i] += older.flat[i]
            age += 1
        for lane in range(LANES):
            shape = rhythm = support = f32(0)
            for k in range(FEATURES):
                square = totals[k, lane] * totals[k, lane]
                shape += square if k < FIRST_PRODUCT else f32(0)
                rhythm += square if k >= FIRST_PRODUCT else f32(0)
                support += totals[k, lane] * block[k, lane]
            score = larger(
                np.sqrt(shape) / group.radii[SHAPE, w, lane], np.sqrt(rhythm) / group.radii[RHYTHM, w, lane]
            ) / f32(span * BLOCK)
            # A change that the newest block no longer shows is over.
            ongoing = support * f32(2 * span) > shape + rhythm
            group.ulsif[lane] = larger(group.ulsif[lane], score if ongoing | (score < 1) else f32(0.99))
    for k in range(FEATURES):
        for lane in range(LANES):
            block[k, lane] = 0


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
    features, swings = np.empty((FEATURES, count), np.float32), np.zeros(PAST + count, np.float32)
    for k in range(KERNELS):
        centre = CENTRES[k]
        for t in range(count):
            features[k, t] = kernel(residuals[t], centre, bandwidth)
    values, now = features[LINEAR], swings[PAST:]
    for t in range(count):
        values[t] = linear(residuals[t])
    local_mean = f32(0)
    for t in range(count):
        now[t] = local_mean
        local_mean = local_mean * (f32(1) - LOCAL_RATE) + LOCAL_RATE * values[t]
    for t in range(count):
        now[t] = swing(values[t], now[t])
    for k in range(FIRST_PRODUCT, FEATURES):
        earlier = swings[PAST - PRODUCT_LAGS[k - FIRST_PRODUCT] :]
        for t in range(count):
            features[k, t] = now[t] * earlier[t]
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
def _fit_whitener(group: Record, lane: int, features: Table) -> float:
    """Centre the features and set the whitener. Returns the effective number of shape features."""
    count = features.shape[1]
    regularised = np.empty((FEATURES, FEATURES))
    for i in range(FEATURES):
        total = f32(0)
        for t in range(count):
            total += features[i, t]
        group.feature_means[i, lane] = mean = total / f32(count)
        for t in range(count):
            features[i, t] -= mean
        for j in range(i + 1):
            total = f32(0)
            for t in range(count):
                total += features[i, t] * features[j, t]
            regularised[i, j] = total / count
        regularised[i, i] += group.ridge[lane]
    whitener = _inverse_cholesky(regularised)
    freedom = float(FIRST_PRODUCT)
    for i in range(FEATURES):
        for j in range(i + 1):
            group.whitener[i, j, lane] = whitener[i, j]
            freedom -= group.ridge[lane] * whitener[i, j] ** 2 * (i < FIRST_PRODUCT)
    return max(freedom, 1.0)


@fitting
def _running_blocks(group: Record, lane: int, features: Table) -> Table:
    """Cumulative sums of the whitened features at each block's end, from 0."""
    blocks = features.shape[1] // BLOCK
    sums, running = np.empty((FEATURES, blocks), np.float32), np.zeros((FEATURES, blocks + 1), np.float32)
    for i in range(FEATURES):
        values, ends = features[i], running[i, 1:]
        for b in range(blocks):
            total = f32(0)
            for t in range(BLOCK):
                total += values[b * BLOCK + t]
            sums[i, b] = total
        for j in range(i + 1):
            weight = group.whitener[i, j, lane]
            for b in range(blocks):
                ends[b] += weight * sums[j, b]
        total = f32(0)
        for b in range(blocks):
            ends[b] = total = total + ends[b]
    return running


@fitting
def fit_ulsif(group: Record, lane: int, residuals: Table, rule: Record, odds: float, fading: float) -> None:
    """Set the centring, the whitener, and each window's thresholds for one false alarm in `odds` events."""
    features = features_of(residuals, group.bandwidth[lane])
    freedom = _fit_whitener(group, lane, features)
    running = _running_blocks(group, lane, features)
    surprise = np.log(odds * len(WINDOWS) / BLOCK)
    for w in range(len(WINDOWS)):
        length = WINDOWS[w] * BLOCK
        error = np.sqrt(1 / length + 1 / residuals.size)
        for part in (SHAPE, RHYTHM):
            squares = np.zeros(max(running.shape[1] - WINDOWS[w], 0), np.float32)
            for i in range(FIRST_PRODUCT, FEATURES) if part == RHYTHM else range(FIRST_PRODUCT):
                starts, ends = running[i], running[i, WINDOWS[w] :]
                for b in range(squares.size):
                    squares[b] += (ends[b] - starts[b]) * (ends[b] - starts[b])
            precedent = max(np.sqrt(highest(squares)) / length, group.ulsif_precedent[part, w, lane] * fading)
            group.ulsif_precedent[part, w, lane] = precedent
            # The chi-square tail. Kernels are skewed, and short windows of them exceed it: widen it as
            # Bernstein does.
            if part == RHYTHM and w == 0:
                radius = 1e6  # too short to tell a rhythm from a coarse sensor's run of one value
            elif part == RHYTHM:
                radius = error * np.sqrt(3 * len(PRODUCT_LAGS) + 2.5 * surprise) + 0.4 * rule.min_shift
            else:
                radius = error * np.sqrt(3.5 * freedom + 2 * surprise) + 1.5 * surprise / length
                radius += 1.2 * rule.min_shift * (1 + group.looseness[lane])
            group.radii[part, w, lane] = max(radius, ABOVE_PRECEDENT * precedent)


@entry
def ulsif_features(residuals: Table, bandwidths: Table) -> Table:
    """The streaming basis at each bandwidth, as (bandwidths, rows, features)."""
    first = features_of(residuals, bandwidths[0])
    result = np.empty((bandwidths.size, residuals.size, first.shape[0]))
    for i in range(bandwidths.size):
        features = features_of(residuals, bandwidths[i])
        for t in range(residuals.size):
            for k in range(features.shape[0]):
                result[i, t, k] = features[k, t]
    return result
