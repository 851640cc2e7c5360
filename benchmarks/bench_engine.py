"""`Monitor.update` with every detector and re-tuning on, beside river, in CPU time on one core."""

from functools import partial

import numpy as np
from river import anomaly, base, drift

from benchmarks.detection.simulated import healthy
from benchmarks.report import heading, row, timed
from monitor import Monitor
from monitor.pipeline.build import warm_up
from monitor.river import ChangeDetector, NoveltyDetector

BATCH = 5000


def our_rate(
    kind: str, keys: int, events: int, *, width: int = 8, batch: int = BATCH, **settings: int
) -> float:
    """Events a second for interleaved keys that have just finished learning."""
    rng = np.random.default_rng(0)
    monitor = Monitor([f"c{j}" for j in range(width)], **settings)
    reference, each = monitor.settings.reference, events // keys
    names = [f"machine-{k}" for k in range(keys)]
    values = np.empty((each, keys, width))
    for k, name in enumerate(names):
        # Machines start at different times, so their refits do not all fall together.
        learned = reference + k * 509 % 512
        stream = healthy(kind, learned + each, rng, width)
        monitor.update(stream[:learned], name, np.arange(learned))
        values[:, k] = stream[learned:]
    values, labels = values.reshape(-1, width), names * each
    times = np.repeat(reference + 512 + np.arange(each), keys).astype("datetime64[s]")
    spans = [slice(start, start + batch) for start in range(0, len(values), batch)]

    def work() -> None:
        for span in spans:
            monitor.update(values[span], labels[span], times[span])

    return len(values) / timed(work)[0]


def adwin_rate(keys: int, events: int) -> float:
    detectors = {f"machine-{k}": [drift.ADWIN() for _ in range(8)] for k in range(keys)}
    rows = healthy("white", events, np.random.default_rng(0)).tolist()
    labels = list(detectors) * (events // keys)

    def work() -> None:
        for label, values in zip(labels, rows, strict=True):
            for detector, value in zip(detectors[label], values, strict=True):
                detector.update(value)

    return events / timed(work)[0]


def row_rate(model: base.AnomalyDetector, events: int = 30_000) -> float:
    rows = [dict(enumerate(values)) for values in np.random.default_rng(0).random((events, 8)).tolist()]

    def work() -> None:
        for features in rows:
            model.score_one(features)
            model.learn_one(features)

    return events / timed(work)[0]


def value_rate(detector: base.DriftDetector, events: int = 100_000) -> float:
    values = np.random.default_rng(0).standard_normal(events).tolist()
    return events / timed(lambda: list(map(detector.update, values)))[0]


def cost_by_age() -> None:
    monitor, rng = Monitor(list("abcdefgh")), np.random.default_rng(0)
    for millions in range(1, 11):
        seconds, _ = timed(partial(monitor.update, healthy("white", 1_000_000, rng)))
        if millions in (1, 10):
            row(f"million number {millions}", seconds, "µs")


def main() -> None:
    warm_up()
    row_rate(NoveltyDetector(), 10)  # compiles `peek`
    heading("Monitor.update, 8 channels, against eight river ADWINs a key")
    for keys, events in ((1, 1_000_000), (100, 1_000_000), (10_000, 2_000_000)):
        adwin = adwin_rate(keys, events)
        row(f"{keys:,} keys: ADWIN", adwin, "events/s")
        for kind in ("white", "coupled", "random walk"):
            rate = our_rate(kind, keys, events)
            row(f"{keys:,} keys, {kind} channels", rate, "events/s")
            row(
                f"{keys:,} keys, {kind} channels, against ADWIN",
                rate / adwin,
                "x",
                at_least=2,
            )

    heading("One event a call")
    trees, ours = row_rate(anomaly.HalfSpaceTrees(seed=0)), our_rate("white", 1, 30_000, batch=1)
    row("river HalfSpaceTrees, score and learn", trees, "events/s")
    row("Monitor.update", ours, "events/s")
    row("Monitor.update against HalfSpaceTrees", ours / trees, "x", at_least=2)
    row("NoveltyDetector, score and learn", row_rate(NoveltyDetector()), "events/s")
    for detector in (drift.ADWIN(), ChangeDetector()):
        row(f"{type(detector).__name__}, one channel", value_rate(detector), "events/s")

    heading("Cost of an event")
    for reference in (1000, 10_000, 100_000):
        row(f"reference {reference:,}", 1e6 / our_rate("white", 1, 4_000_000, reference=reference), "µs")
    cost_by_age()
    costs = {width: 1e6 / our_rate("white", 1, 100_000, width=width) for width in (1, 8, 50, 300)}
    for width, cost in costs.items():
        row(f"{width} channels", cost, "µs")
    row("cost of a channel, at 300 against 8", costs[300] / 300 / (costs[8] / 8), "x", at_most=2)


if __name__ == "__main__":
    main()
