"""SKAB, Tennessee Eastman and NAB, each scored by its own protocol, with default settings."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.detection.detectors import Detector, Stream, starts

FALSE_POSITIVE = 0.11  # the cost of one in the "standard" profile, which SKAB takes from NAB


def _seconds(texts: pl.Series) -> np.ndarray:
    return texts.str.to_datetime().dt.epoch("s").to_numpy()


def _normalised(raw: float, chances: int) -> float:
    """0 for a detector that never speaks, 100 for a perfect one."""
    return 50 * (raw / chances + 1)


def _change_point_credit(changes: np.ndarray, edges: np.ndarray) -> float:
    """Each change is met by the first alarm edge in the minute after it, for less the later it comes."""
    opens, closes = np.maximum(changes, np.r_[0, changes[:-1] + 60]), changes + 60
    inside = (edges >= opens[:, None]) & (edges <= closes[:, None])
    credit = -FALSE_POSITIVE * np.count_nonzero(~inside.any(axis=0))
    for met, opened, closed in zip(inside, opens, closes, strict=True):
        if met.any():
            earliness = np.tanh(np.pi * (0.5 - (edges[met][0] - opened) / (closed - opened))) / np.tanh(
                np.pi / 2
            )
            credit += np.interp(earliness, [-1, 1], [-FALSE_POSITIVE, 1])
        else:
            credit -= 1
    return credit


def skab(detector: Detector, folder: Path) -> Iterator[tuple[str, float]]:
    truths, alarms, credit, changes = [], [], 0.0, 0
    for path in sorted(folder.glob("*.csv")):
        table = pl.read_csv(path, separator=";", infer_schema_length=None)
        seconds = _seconds(table["datetime"])
        alarm = detector(Stream(table[:, 1:9].to_numpy(), 400, seconds))[400:]
        if "anomaly" not in table.columns:
            yield "Healthy pump, incidents", len(starts(alarm))
            yield "Healthy pump, % of rows in alarm", 100 * alarm.mean()
            continue
        labelled = seconds[400:][table["changepoint"].to_numpy()[400:] > 0]
        credit += _change_point_credit(labelled, seconds[400:][alarm != np.r_[False, alarm[:-1]]])
        changes += len(labelled)
        truths.append(table["anomaly"].to_numpy()[400:] > 0)
        alarms.append(alarm)
    truth, alarm = np.concatenate(truths), np.concatenate(alarms)
    yield "SKAB F1", 2 * np.sum(truth & alarm) / (np.sum(truth) + np.sum(alarm))
    yield "SKAB, % of healthy rows in alarm", 100 * alarm[~truth].mean()
    yield "SKAB change-point score", _normalised(credit, changes)


def tep(detector: Detector, folder: Path) -> Iterator[tuple[str, float]]:
    """Each test run follows the training run. The joint is a real jump, so 30 rows after it are left out."""
    training = np.loadtxt(folder / "d00.dat").T
    healthy, faulty = [], []
    for path in sorted(folder.glob("d*_te.dat")):
        alarm = detector(Stream(np.r_[training, np.loadtxt(path)], len(training)))[len(training) :]
        fault = len(alarm) if path.name.startswith("d00") else 160
        healthy.append(alarm[30:fault])
        faulty.append(alarm[fault:])
    yield "TEP, % of faulty rows in alarm", 100 * np.concatenate(faulty).mean()
    yield "TEP, % of healthy rows in alarm", 100 * np.concatenate(healthy).mean()


def _nab_credit(detections: np.ndarray, windows: list[np.ndarray]) -> float:
    """A window's first detection earns up to 1; one outside costs less the closer it follows a window."""
    credit, cost = 0.0, np.full(len(detections), FALSE_POSITIVE)
    for first, last in windows:
        inside, later = (detections >= first) & (detections <= last), detections > last
        early = (last + 1 - detections[inside]) / (last + 1 - first)
        credit += np.tanh(2.5 * early[0]) / np.tanh(2.5) if inside.any() else -1
        cost[inside] = 0
        cost[later] = FALSE_POSITIVE * np.tanh(2.5 * (detections[later] - last) / (last - first))
    return credit - cost.sum()


def nab(detector: Detector, folder: Path) -> Iterator[tuple[str, float]]:
    credit, chances = 0.0, 0
    for name, spans in json.loads((folder / "windows.json").read_text()).items():
        table = pl.read_csv(folder / name, infer_schema_length=None)
        seconds, rows = _seconds(table["timestamp"]), len(table)
        stream = Stream(table["value"].cast(float).to_numpy()[:, None], 150 if rows < 4000 else 600, seconds)
        detections = starts(detector(stream))
        windows = [(seconds == _seconds(pl.Series(span))[:, None]).argmax(axis=1) for span in spans]
        credit += _nab_credit(detections[detections >= min(0.15 * rows // 1, 750)], windows)
        chances += len(windows)
    yield "NAB standard score", _normalised(credit, chances)
