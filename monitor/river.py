"""Our detectors as river estimators."""

import math
from collections.abc import Iterator
from typing import Any

from river import base

from monitor.engine.monitor import Monitor


class ChangeDetector(base.DriftDetector, base.Estimator):
    """Detects a change in one stream of numbers with incremental uLSIF and KLIEP.

    `drift_detected` is true for the one update that opens an incident. Nothing is reset then: the
    incident stays open (`in_incident`) until the stream is back to normal, or has been steady for long
    enough to become the new normal.

    Parameters
    ----------
    reference
        Values to learn from before the first verdict.
    false_alarm_every
        Values per false alarm.
    min_shift
        The smallest change to report, in standard deviations; 0 for any that is statistically sure.

    Examples
    --------
    >>> import random
    >>> rng = random.Random(1)
    >>> detector = ChangeDetector(reference=500)
    >>> for i in range(1000):
    ...     detector.update(rng.gauss(3 if i >= 700 else 0, 1))
    ...     if detector.drift_detected:
    ...         print(700 < i < 710)
    True
    """

    def __init__(
        self, reference: int = 1000, false_alarm_every: int = 100_000, min_shift: float = 1.3
    ) -> None:
        super().__init__()
        self.reference = reference
        self.false_alarm_every = false_alarm_every
        self.min_shift = min_shift
        self.in_incident = False
        self._monitor = Monitor(["x"], novelty=False, **self._get_params())

    def update(self, x: int | float) -> None:
        alarm = bool(self._monitor.update([[x]]).alarm[0])
        self._drift_detected = alarm and not self.in_incident
        self.in_incident = alarm


class NoveltyDetector(base.AnomalyDetector):
    """Scores single rows by relative novelty, given each feature's past and the other features.

    A score of 1 is the threshold that spends the false-alarm budget; it is 0 while learning. The
    features are those of the first row. One that is absent later is missing, and a new one is ignored.

    Parameters
    ----------
    reference
        Rows to learn from before the first score.
    false_alarm_every
        Rows per score above 1, while nothing is wrong.

    Examples
    --------
    >>> import random
    >>> rng = random.Random(1)
    >>> detector = NoveltyDetector(reference=200)
    >>> for _ in range(300):
    ...     detector.learn_one({"flow": rng.gauss(32, 0.5)})
    >>> detector.score_one({"flow": 32.5}) < 1 < detector.score_one({"flow": 20})
    True
    """

    def __init__(self, reference: int = 1000, false_alarm_every: int = 100_000) -> None:
        self.reference = reference
        self.false_alarm_every = false_alarm_every
        self._features: list[Any] = []
        self._monitor: Monitor | None = None

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"reference": 100}

    def _row(self, x: dict[Any, Any]) -> list[list[float]]:
        return [[x.get(name, math.nan) for name in self._features]]

    def learn_one(self, x: dict[Any, Any]) -> None:
        if self._monitor is None:
            if not x:
                return
            self._features = sorted(x, key=repr)
            names = list(map(repr, self._features))
            self._monitor = Monitor(names, ulsif=False, kliep=False, **self._get_params())
        self._monitor.update(self._row(x))

    def score_one(self, x: dict[Any, Any]) -> float:
        return 0.0 if self._monitor is None else self._monitor.peek(self._row(x))[1]
