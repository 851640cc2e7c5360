"""Detection quality: ratiowatch, ratiowatch with each part off, and river's detectors, on the same streams.

Public data is scored too if RATIOWATCH_DATA names a folder with skab/, tep/ and nab/.
"""

import os
from pathlib import Path

from benchmarks.detection import public, simulated
from benchmarks.detection.detectors import DETECTORS
from benchmarks.report import heading, row


def main() -> None:
    data = os.environ.get("RATIOWATCH_DATA")
    table: dict[str, list[float]] = {}
    for detector in DETECTORS.values():
        figures = [*simulated.false_alarms(detector, keys=10), *simulated.delays(detector, keys=100)]
        for suite in (public.skab, public.tep, public.nab) if data else ():
            figures += suite(detector, Path(data, suite.__name__))
        for name, value in figures:
            table.setdefault(name, []).append(value)
    heading("Detection")
    print(f"| | {' | '.join(DETECTORS)} |\n|---|{'--:|' * len(DETECTORS)}")
    for name, values in table.items():
        print(f"| {name} | {' | '.join(f'{value:.3g}' for value in values)} |")

    heading("Attribution and onset")
    for width in (8, 50):
        detected, right, error, delay = simulated.attribution(width)
        row(f"{width} channels: faults detected", detected, "%")
        row(f"{width} channels: right channel first", right, "%", at_least=95)
        row(f"{width} channels: median delay", delay, "events")
        row(f"{width} channels: median onset error", error, "events", at_most=delay / 5)


if __name__ == "__main__":
    main()
