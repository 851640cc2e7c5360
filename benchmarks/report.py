"""Timing and printing shared by the benchmarks."""

import resource
import sys
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """Return the fewest CPU seconds that `work` took over `repeats` runs, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def peak_bytes(who: int = resource.RUSAGE_SELF) -> int:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def heading(title: str) -> None:
    print(f"\n{title}\n{'-' * len(title)}", flush=True)


def row(
    label: str, value: float, unit: str = "", *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Print one measured figure, and beside it any target and whether it was met."""
    targets = []
    if at_least is not None:
        targets.append(f"target >= {_number(at_least)}: {'met' if value >= at_least else 'MISSED'}")
    if at_most is not None:
        targets.append(f"target <= {_number(at_most)}: {'met' if value <= at_most else 'MISSED'}")
    print(f"{label:<60} {_number(value):>11} {unit:<10} {', '.join(targets)}".rstrip(), flush=True)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
