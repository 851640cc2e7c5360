"""Each detector as a function from one stream to its alarm flag at every row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from river import anomaly, drift, preprocessing

from monitor import Monitor

HOLD = 60  # river's drift detectors report a moment; it counts as an alarm of this many rows


class Stream(NamedTuple):
    values: np.ndarray
    reference: int
    seconds: np.ndarray | None = None


Detector = Callable[..., np.ndarray]


def watch(stream: Stream, **settings: Any) -> Any:
    channels = [f"c{j}" for j in range(stream.values.shape[1])]
    return Monitor(channels, reference=stream.reference, **settings).update(
        stream.values, times=stream.seconds
    )


def ours(**switches: bool) -> Detector:
    return lambda stream, **settings: watch(stream, **settings, **switches).alarm


def _standardised(stream: Stream) -> np.ndarray:
    reference = stream.values[: stream.reference]
    return (stream.values - reference.mean(axis=0)) / np.where(
        np.ptp(reference, axis=0), reference.std(axis=0), 1
    )


def per_channel(kind: type) -> Detector:
    def alarms(stream: Stream, **_: Any) -> np.ndarray:
        alarm = np.zeros(len(stream.values), bool)
        for column in _standardised(stream).T.tolist():
            detector = kind()
            for row, value in enumerate(column):
                detector.update(value)
                if detector.drift_detected and row >= stream.reference:
                    alarm[row : row + HOLD] = True
        return alarm

    return alarms


def half_space_trees(stream: Stream, **_: Any) -> np.ndarray:
    """In alarm above the highest score of the reference's second half."""
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(window_size=stream.reference // 2, seed=0)
    scores = []
    for row in stream.values.tolist():
        features = dict(enumerate(row))
        scores.append(model.score_one(features))
        model.learn_one(features)
    alarm = np.array(scores) > max(scores[stream.reference // 2 + 1 : stream.reference])
    alarm[: stream.reference] = False
    return alarm


DETECTORS = {
    "ratiowatch": ours(),
    **{f"no {name}": ours(**{name: False}) for name in ("ulsif", "kliep", "novelty", "retune")},
    "ADWIN": per_channel(drift.ADWIN),
    "PageHinkley": per_channel(drift.PageHinkley),
    "HalfSpaceTrees": half_space_trees,
}


def starts(alarm: np.ndarray) -> np.ndarray:
    return np.flatnonzero(alarm & ~np.r_[False, alarm[:-1]])
