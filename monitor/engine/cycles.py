"""Find each channel's own cycle in its history."""

import numpy as np

from monitor.engine.compiled.layout import PHASES, Table

SHORTEST_PERIOD = 4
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
    # The spectral peak places a smooth cycle far more precisely than any whole lag does.
    known = np.isfinite(values)
    rough = last / round(last / first)
    trials = rough + np.linspace(-1, 1, 9) * rough**2 / (4 * len(values))
    angles = np.outer(2 * np.pi / trials, ticks[known] - ticks[0]).astype(np.float32)
    power = (np.cos(angles) @ values[known]) ** 2 + (np.sin(angles) @ values[known]) ** 2
    curve = np.polyfit(trials - rough, np.log(power + 1e-9), 2)
    smooth = float(np.clip(rough - curve[1] / (2 * curve[0] - 1e-12), trials[0], trials[-1]))
    candidates = [*map(float, sorted({int(smooth), int(smooth) + 1, first, last})), smooth]
    left = [without_cycle(values, ticks, period) for period in candidates]
    errors = [_mean_square(rest) for rest in left]
    # A whole period wins unless clearly worse: most cycles are set by a clock.
    best = int(np.argmin([*errors[:-1], 1.1 * errors[-1]]))
    # A wandering channel can seem to repeat, but its steps do not.
    for lag in (1, max(int(candidates[best]) // 8, 2)):
        steps, steps_left = (_mean_square(x[lag:] - x[:-lag]) for x in (values, left[best]))
        if steps_left < 0.6 * steps and errors[best] < 0.6 * _mean_square(values):
            return candidates[best]
    return 0.0


def _mean_square(values: Table) -> float:
    known = values[np.isfinite(values)]
    return float(known @ known / known.size) if known.size > values.size / 3 else np.inf


def without_cycle(values: Table, ticks: Table, period: float) -> Table:
    """Each value less the mean of the others in its phase."""
    phases = ((ticks + 0.5) / period % 1.0 * min(np.floor(period), PHASES)).astype(np.intp)
    known = np.isfinite(values)
    totals = np.bincount(phases, np.where(known, values, 0))[phases]
    others = np.bincount(phases, known)[phases] - 1
    return np.asarray(values - (totals - values) / np.where(others > 0, others, np.nan))
