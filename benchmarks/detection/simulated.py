"""False alarms, delays and attribution on simulated streams."""

from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter

from benchmarks.detection.detectors import Detector, Stream, starts, watch

REFERENCE, ONSET, ROWS = 1000, 1500, 2000
STRICT = {"false_alarm_every": 10_000, "min_shift": 0}
HEALTHY = ("white", "AR(0.95)", "Student's t3", "quantised", "coupled", "cyclic", "random walk", "bursty")
SUBTLE = ("mean +0.5 sd", "mean -3 sd", "variance x2", "correlation flips", "sensor sticks")
SHAPES = ("new frequency", "one level becomes two", "two levels move apart", "12 sd spike")


def autoregressive(shocks: np.ndarray, memory: float) -> np.ndarray:
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0, zi=memory * shocks[-1:])[0]


def healthy(kind: str, rows: int, rng: np.random.Generator, width: int = 8) -> np.ndarray:
    white = rng.standard_normal((rows, width))
    makers = {
        "white": lambda: white,
        "AR(0.95)": lambda: autoregressive(white, 0.95),
        "Student's t3": lambda: rng.standard_t(3, white.shape),
        "quantised": lambda: np.rint(0.7 * white),
        "coupled": lambda: white + 3 * rng.standard_normal((rows, 1)),
        "cyclic": lambda: white + 4 * np.cos(np.arange(rows)[:, None] * np.pi / 60 + 7 * rng.random(width)),
        "random walk": lambda: white.cumsum(axis=0),
        "bursty": lambda: white * np.exp(0.25 * autoregressive(rng.standard_normal(white.shape), 0.95)),
    }
    return makers[kind]()


def faulty(kind: str, rng: np.random.Generator) -> np.ndarray:
    values = healthy("white", ROWS, rng)
    first, after = values[:, 0], values[ONSET:, 0]
    sides = rng.choice([-1.0, 1.0], ROWS)
    match kind:
        case "mean +0.5 sd":
            after += 0.5
        case "mean -3 sd":
            after -= 3
        case "variance x2":
            after *= 2**0.5
        case "correlation flips":
            values[:, 1] = 0.6 * values[:, 1] + 0.8 * first * np.sign(ONSET - 0.5 - np.arange(ROWS))
        case "sensor sticks":
            after[:] = after[0]
        case "new frequency":
            after[:] = 0.4 * after + 1.3 * np.sin(0.8 * np.arange(len(after)))
        case "one level becomes two":
            after[:] = 0.3 * after + 0.95 * sides[ONSET:]
        case "two levels move apart":
            first[:] = 0.1 * first + sides * np.where(np.arange(ROWS) < ONSET, 1, 1.12)
        case "12 sd spike":
            after[0] = 12
    return values


def false_alarms(detector: Detector, keys: int) -> Iterator[tuple[str, float]]:
    rows = 20_000
    for kind in HEALTHY:
        rng = np.random.default_rng(1)
        streams = (Stream(healthy(kind, REFERENCE + rows, rng), REFERENCE) for _ in range(keys))
        count = sum(len(starts(detector(stream, **STRICT))) for stream in streams)
        yield f"Strict: false alarms per 10,000 events, {kind}", count * 10_000 / (keys * rows)
    for kind in ("Student's t3", "random walk", "bursty"):
        rng = np.random.default_rng(1)
        streams = (Stream(healthy(kind, REFERENCE + 5 * rows, rng), REFERENCE) for _ in range(keys))
        yield (
            f"Default: false alarms per 100,000 events, {kind}",
            np.mean([len(starts(detector(s))) for s in streams]),
        )


def delays(detector: Detector, keys: int) -> Iterator[tuple[str, float]]:
    """A miss counts as the whole rest of the stream."""
    for kind in SUBTLE + SHAPES:
        rng = np.random.default_rng(2)
        alarms = [detector(Stream(faulty(kind, rng), REFERENCE), **STRICT) for _ in range(keys)]
        waits = [
            min(starts(alarm[ONSET:]), default=ROWS - ONSET - 1) + 1
            for alarm in alarms
            if not alarm[ONSET - 1]
        ]
        yield f"Strict: delay, {kind}", float(np.mean(waits))


def attribution(width: int, trials: int = 300) -> tuple[float, float, float, float]:
    """Over faults of mixed kind and size in coupled, autocorrelated channels: the percentage detected, the
    percentage of those with the right channel first, the median onset error and the median delay."""
    rng = np.random.default_rng(width)
    right, errors, waits = [], [], []
    for trial in range(trials):
        loads = autoregressive(rng.standard_normal((ROWS, 3)), 0.5)[:, np.arange(width) % 3]
        values = (
            autoregressive(rng.standard_normal((ROWS, width)), rng.uniform(0, 0.7))
            + rng.uniform(0, 1.5) * loads
        )
        channel = rng.integers(width)
        after, spread = values[ONSET:, channel], values[:, channel].std()
        if trial % 3 == 2:
            after += rng.uniform(1, 3) * spread * rng.standard_normal(len(after))
        else:
            after += (
                rng.choice([-1, 1]) * spread * (rng.uniform(0.6, 1.5) if trial % 3 else rng.uniform(1.5, 5))
            )
        alerts = watch(Stream(values, REFERENCE), min_shift=0).alerts
        alert = next((alert for alert in alerts if alert.status == "firing" and alert.event > ONSET), None)
        if alert is not None:
            right.append(alert.channels[0].name == f"c{channel}")
            errors.append(abs(alert.onset_event - ONSET - 1))
            waits.append(alert.event - ONSET)
    return 100 * len(right) / trials, 100 * np.mean(right), np.median(errors), np.median(waits)
