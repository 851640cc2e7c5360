"""Find each channel's own cycle in its history."""

import numpy as np

from monitor.engine.compiled.layout import Table

SHORTEST_PERIOD = 4
SLIP = 10.0  # a mean squared z-score
STRONG_ECHO = 0.35  # autocorrelation at the period


def find_periods(series: Table, ticks: Table, declared: float | None) -> Table:
    """Each channel's period in ticks, or 0. `series` is (channels, rows), standardised, NaN where unknown."""
    periods = np.zeros(len(series))
    end = int(np.median(ticks[-5:]))  # not a stray one
    recent = (ticks <= end) & (ticks > end - 2 * len(ticks))
    span = end - int(ticks[recent].min(initial=end)) + 1
    if declared is not None or span < 4 * SHORTEST_PERIOD:
        if declared and 2 <= declared <= span / 2:
            periods[:] = declared
        return periods
    grid = np.zeros((len(series), span), np.float32)
    grid[:, ticks[recent] - end + span - 1] = np.nan_to_num(series[:, recent])
    spectrum = np.fft.rfft(grid, 3 << (span - 1).bit_length() - 1)
    echo = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, : span // 2 + 2]
    echo /= (echo[:, :1] + 1e-9) * (1 - np.arange(echo.shape[1], dtype=np.float32) / span)
    rebound = echo - np.maximum(np.minimum.accumulate(echo, axis=1), 0)
    rebound[:, :SHORTEST_PERIOD] = 0
    for channel in np.flatnonzero(rebound.max(axis=1) > STRONG_ECHO):
        periods[channel] = _best_period(series[channel, recent], ticks[recent], rebound[channel])
    return periods


def _best_period(values: Table, ticks: Table, rebound: Table) -> float:
    inner = rebound[1:-1]
    peaks = 1 + np.flatnonzero((inner >= rebound[:-2]) & (inner > rebound[2:]) & (inner > 0.8 * inner.max()))
    if not peaks.size:
        return 0.0
    # A noisy peak is several small ones: take the highest of the first cluster and of the last.
    reach = max(peaks[0] // 4, 1)
    first, last = (
        cluster[rebound[cluster].argmax()]
        for cluster in (peaks[peaks <= peaks[0] + reach], peaks[peaks >= peaks[-1] - reach])
    )
    rough = last / round(last / first)
    nearby = {first, last, *range(round(rough) - 1, round(rough) + 2), round(2 * rough), round(3 * rough)}
    periods = sorted(period for period in nearby if SHORTEST_PERIOD <= period <= len(rebound) - 2)
    # Foretell the later half from the earlier: a cycle that keeps no exact time is left to the forecast.
    left = [unforeseen(values, ticks, period) for period in periods]
    errors = [_mean_square(rest) for rest in left]
    if not periods or min(errors) > 0.8 * _mean_square(values):
        return 0.0
    best = int(np.argmin(errors))
    if slips(values, left[best], periods[best]):
        return 0.0
    # A wandering channel can seem to repeat, but its steps do not.
    for lag, most in ((1, 0.8), (max(periods[best] // 8, 2), 0.6)):
        steps, steps_left = (_mean_square(x[lag:] - x[:-lag]) for x in (values, left[best]))
        if steps_left < most * steps:
            return float(periods[best])
    return 0.0


def slips(values: Table, rest: Table, period: int) -> bool:
    """Whether the cycle runs early or late for stretches: the `rest` then follows its slope."""
    cycle, reach = values - rest, max(period // 16, 1)
    slope = np.nan_to_num(cycle[2 * reach :] - cycle[: -2 * reach])
    products = np.array_split(slope * np.nan_to_num(rest[reach:-reach]), 4)
    return bool(np.mean([part.sum() ** 2 / (part @ part + 1e-9) for part in products]) > SLIP)


def unforeseen(values: Table, ticks: Table, period: int) -> Table:
    """Each value less the mean of its phase in the other half of the rows."""
    cells = ticks % period + period * (np.arange(len(values)) >= len(values) // 2)
    known = np.isfinite(values)
    totals, counts = (
        np.bincount(cells, weights, 2 * period) for weights in (np.where(known, values, 0), known)
    )
    return np.asarray(values - np.roll(totals / np.where(counts, counts, np.nan), period)[cells])


def _mean_square(values: Table) -> float:
    known = values[np.isfinite(values)]
    return float(known @ known / known.size) if known.size > values.size / 3 else np.inf
