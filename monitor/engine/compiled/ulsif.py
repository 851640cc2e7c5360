"""Incremental uLSIF over sliding windows.

The ratio of a window to the reference is 1 + θ·φ(x), with φ centred on the reference, so that
θ = (H + λI)⁻¹h. H changes only with the reference, and h is the window's mean of φ. The score is
√(h·θ), the root of twice the regularised Pearson divergence.

x is a lagged vector of residuals. φ has Gaussian kernels and a linear term in the latest one, which
see its distribution, and then its products with earlier ones, which see a frequency or a waveform.
The score splits into those two parts, shape and rhythm, and each has its own threshold.
"""

import numpy as np

from monitor.engine.compiled.access import Fields, consecutive, load, local, store
from monitor.engine.compiled.jit import entry, fitting, step, sweep
from monitor.engine.compiled.lanes import Lanes, clip, larger, narrow, sqrt, where, wide
from monitor.engine.compiled.layout import (
    BLOCK,
    BLOCKS,
    FEATURES,
    LANES,
    PAST,
    WINDOWS,
    Record,
    Table,
    lanes,
    record,
)
from monitor.engine.compiled.maths import exp, log

SPACING = 1.25  # of the kernels' centres, about 0
LINEAR = KERNELS = 5
FIRST_PRODUCT = LINEAR + 1
PRODUCT_LAGS = np.array([1, 2, PAST])
LOCAL_RATE = 1 / 16
SHAPE, RHYTHM = 0, 1
ABOVE_PRECEDENT = 1.4
FLUSH = 256  # rows that are summed in float32

_VECTOR = record([lanes("values", FEATURES)])
_LAGGED = record([lanes("local_mean"), lanes("past", PAST)])
_BLOCK = record([lanes("events"), lanes("totals", FEATURES)])
_SUMS, _WIDE_SUMS = (
    record([lanes("totals", FEATURES, kind=kind), lanes("products", FEATURES, FEATURES, kind=kind)])
    for kind in ("f4", "f8")
)


@step
def _take_features(lagged: Fields, z: Lanes, present: Lanes, bandwidth: Lanes, features: Fields) -> None:
    """Set φ before centring, or zeros where not `present`; and move `local_mean` and `past` on."""
    phi, past, narrowness = features.values, lagged.past, -0.5 / (bandwidth * bandwidth)
    # Each kernel is the one before times a factor, which saves working out each exponential.
    near, middle = clip(z, -3, 3), KERNELS // 2
    phi[middle] = present * exp(narrowness * near * near)
    tilt, fall = exp(narrowness * (-2 * SPACING) * near), exp(narrowness * SPACING**2)
    up, down = fall * tilt, fall / tilt
    for k in range(1, middle + 1):
        phi[middle + k], phi[middle - k] = phi[middle + k - 1] * up, phi[middle - k + 1] * down
        up, down = up * (fall * fall), down * (fall * fall)
    value = clip(z, -2, 2) / 2
    phi[LINEAR] = present * value
    # About the recent mean, so that a shift does not look like a rhythm.
    swing = clip(2 * (value - lagged.local_mean), -1, 1)
    lagged.local_mean += present * LOCAL_RATE * (value - lagged.local_mean)
    for k in range(FIRST_PRODUCT, FEATURES):
        phi[k] = present * swing * past[PRODUCT_LAGS[k - FIRST_PRODUCT] - 1]
    for k in range(PAST - 1, 0, -1):
        past[k] = where(present > 0, past[k - 1], past[k])
    past[0] = where(present > 0, swing, past[0])


@step
def accumulate(group: Fields) -> None:
    """Add the event's centred features to the open block."""
    features = local(_VECTOR)
    _take_features(group, group.residual, group.present, group.bandwidth, features)
    for k in range(FEATURES):
        group.block[k] += features.values[k] - group.present * group.feature_means[k]


@step
def _whiten_block(group: Fields, block: Fields) -> None:
    """Multiply by L⁻¹, where LLᵀ = H + λI, so that h·θ is a sum of squares."""
    for i in range(FEATURES - 1, -1, -1):
        total = narrow(0)
        for j in range(FEATURES):
            if j <= i:
                total += group.whitener[i, j] * block.values[j]
        block.values[i] = total


@step
def _parts(window: Fields) -> tuple[Lanes, Lanes]:
    """The squared lengths of the shape and the rhythm."""
    shape = rhythm = narrow(0)
    for k in range(FIRST_PRODUCT):
        shape += window.values[k] * window.values[k]
    for k in range(FIRST_PRODUCT, FEATURES):
        rhythm += window.values[k] * window.values[k]
    return shape, rhythm


@step
def score_windows(group: Fields, number: int) -> None:
    """Close block `number`, and set `ulsif`: the highest score of any window, as a fraction of its threshold.

    Each window is summed afresh from the stored blocks, so that rounding never builds up.
    """
    newest, window = local(_VECTOR), local(_VECTOR)
    for k in range(FEATURES):
        newest.values[k], group.block[k] = group.block[k], 0
    _whiten_block(group, newest)
    for k in range(FEATURES):
        group.blocks[number % BLOCKS, k] = newest.values[k]
    age, highest = 0, narrow(0)
    for w, span in enumerate(WINDOWS):
        while age < span:
            for k in range(FEATURES):
                window.values[k] += group.blocks[(number - age) % BLOCKS, k]
            age += 1
        shape, rhythm = _parts(window)
        score = larger(sqrt(shape) / group.radii[SHAPE, w], sqrt(rhythm) / group.radii[RHYTHM, w])
        score /= span * BLOCK
        # A change that the newest block no longer shows is over.
        support = narrow(0)
        for k in range(FEATURES):
            support += window.values[k] * newest.values[k]
        ongoing = support * (2 * span) > shape + rhythm
        highest = larger(highest, where(ongoing | (score < 1), score, 0.99))
    group.ulsif = highest


@step
def reset_ulsif(group: Record, lane: int) -> None:
    group.ulsif[lane] = 0
    for k in range(FEATURES):
        group.block[k, lane] = 0
        for b in range(BLOCKS):
            group.blocks[b, k, lane] = 0


@sweep
def _sum_features(residuals: Table, bandwidth: Lanes, sums: Fields, blocks: Table) -> None:
    """Add up φ and the lower triangle of φφᵀ. Each row of `blocks` gets its own sum of φ, and its events."""
    lagged, features, block = local(_LAGGED), local(_VECTOR), local(_BLOCK)
    phi = features.values
    for start in range(0, len(residuals), FLUSH):
        recent = local(_SUMS)
        for t in range(start, min(start + FLUSH, len(residuals))):
            z = load(residuals, t)
            _take_features(lagged, z, narrow(z == z), bandwidth, features)
            block.events += z == z
            for i in range(FEATURES):
                block.totals[i] += phi[i]
                for j in range(FEATURES):
                    if j <= i:
                        recent.products[i, j] += phi[i] * phi[j]
            if t % BLOCK == BLOCK - 1 or t == len(residuals) - 1:
                ended = blocks[t // BLOCK]
                store(ended, FEATURES, block.events)
                block.events = 0
                for i in range(FEATURES):
                    store(ended, i, block.totals[i])
                    sums.totals[i] += block.totals[i]
                    block.totals[i] = 0
        for i in range(FEATURES):
            for j in range(i + 1):
                sums.products[i, j] += recent.products[i, j]


@sweep
def _fit_whitener(group: Fields, sums: Fields, count: Lanes) -> Lanes:
    """Set the features' means, and L⁻¹ by Cholesky. Returns the effective number of shape features."""
    means, lower, inverse = sums.totals, sums.products, local(_WIDE_SUMS).products
    freedom = wide(FIRST_PRODUCT)
    for i in range(FEATURES):
        group.feature_means[i] = means[i] = means[i] / count
        for j in range(i + 1):
            rest = lower[i, j] / count - means[i] * means[j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = sqrt(rest + group.ridge) if i == j else rest / lower[j, j]
        inverse[i, i] = 1 / lower[i, i]
        for j in range(i + 1):
            for k in range(j, i):
                inverse[i, j] -= lower[i, k] * inverse[k, j] * inverse[i, i]
            group.whitener[i, j] = inverse[i, j]
            freedom -= group.ridge * inverse[i, j] * inverse[i, j] * (i < FIRST_PRODUCT)
    return narrow(larger(freedom, 1))


@sweep
def _note_precedents(group: Fields, blocks: Table, fading: float) -> None:
    """Keep each window's highest scores over the blocks, which become running sums on the way."""
    block, running, window = local(_VECTOR), local(_VECTOR), local(_VECTOR)
    for b in range(len(blocks)):
        totals = blocks[b]
        for k in range(FEATURES):
            block.values[k] = load(totals, k) - load(totals, FEATURES) * group.feature_means[k]
        _whiten_block(group, block)
        for k in range(FEATURES):
            running.values[k] += block.values[k]
            store(totals, k, running.values[k])
    for w, span in enumerate(WINDOWS):
        most_shape = most_rhythm = narrow(0)
        for b in range(span - 1, len(blocks)):
            for k in range(FEATURES):
                window.values[k] = load(blocks[b], k) - (
                    load(blocks[b - span], k) if b >= span else narrow(0)
                )
            shape, rhythm = _parts(window)
            most_shape, most_rhythm = larger(shape, most_shape), larger(rhythm, most_rhythm)
        for part, most in enumerate((most_shape, most_rhythm)):
            earlier = group.ulsif_precedent[part, w] * fading
            group.ulsif_precedent[part, w] = larger(sqrt(most) / (span * BLOCK), earlier)


@fitting
def fit_ulsif(
    group: Fields, residuals: Table, count: Lanes, rule: Fields, odds: Lanes, fading: float
) -> None:
    """Set the centring, the whitener, and each window's thresholds for one false alarm in `odds` events."""
    whole = len(residuals) // BLOCK
    sums, blocks = local(_WIDE_SUMS), np.empty((whole + 1, FEATURES + 1, LANES), np.float32)
    _sum_features(residuals, group.bandwidth, sums, blocks)
    freedom = _fit_whitener(group, sums, count)
    _note_precedents(group, blocks[:whole], fading)
    surprise = log(odds * len(WINDOWS) / BLOCK)
    for w, span in enumerate(WINDOWS):
        length = span * BLOCK
        error = sqrt(1 / length + 1 / count)
        # The chi-square tail. Kernels are skewed, and short windows of them exceed it: widen it as
        # Bernstein does.
        shape = error * sqrt(3.5 * freedom + 2 * surprise) + 1.5 * surprise / length
        shape += 1.2 * rule.min_shift * (1 + group.looseness)
        rhythm = error * sqrt(3 * len(PRODUCT_LAGS) + 2.5 * surprise) + 0.4 * rule.min_shift
        if w == 0:
            rhythm = narrow(1e6)  # too short to tell a rhythm from a coarse sensor's run of one value
        for part, radius in enumerate((shape, rhythm)):
            group.radii[part, w] = larger(ABOVE_PRECEDENT * group.ulsif_precedent[part, w], radius)


@entry
def shape_features(residuals: Table, bandwidths: Table) -> Table:
    """The streaming basis's shape part at up to LANES bandwidths, as (bandwidths, rows, features)."""
    result = np.empty((bandwidths.size, residuals.size, FIRST_PRODUCT))
    lagged, features = local(_LAGGED), local(_VECTOR)
    for t in range(residuals.size):
        _take_features(lagged, narrow(residuals[t]), narrow(1), consecutive(bandwidths, 0), features)
        for k in range(FIRST_PRODUCT):
            for i in range(bandwidths.size):
                result[i, t, k] = features.values[k][i]
    return result
