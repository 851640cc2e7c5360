"""Second opinions: river detectors that run beside ours and give notices."""

import math
from functools import reduce
from importlib import import_module
from typing import Any

from msgspec.structs import replace
from river import stats

from monitor.engine.alerts import Alert, ChannelShare, alert_id, rfc3339
from monitor.engine.compiled.clock import FIRST_TIME, LAST_TIME
from monitor.engine.compiled.layout import Table
from monitor.engine.settings import SecondOpinion
from monitor.engine.store import Key, Store
from monitor.errors import UserError

QUIET = 100  # events without a word that end a notice


def _build(opinion: SecondOpinion) -> Any:
    family, *path = opinion.name.split(".")
    try:
        detector = reduce(getattr, path, import_module(f"river.{family}"))
    except AttributeError:
        detector = None
    if not isinstance(detector, type) or not hasattr(
        detector, "update" if family == "drift" else "score_one"
    ):
        raise UserError(f"second_opinions: river has no detector {opinion.name}. Try drift.ADWIN.")
    try:
        return detector(**opinion.params)
    except (TypeError, ValueError) as error:
        raise UserError(f"second_opinions: river's {opinion.name} refuses its params: {error}") from None


class _Drift:
    """One river drift detector for each channel."""

    def __init__(self, opinion: SecondOpinion, channels: list[str]) -> None:
        self._detectors = {name: _build(opinion) for name in channels}

    def objects_to(self, row: dict[str, float]) -> list[str] | None:
        for name, value in row.items():
            self._detectors[name].update(value)
        return [name for name in row if self._detectors[name].drift_detected] or None


class _Anomaly:
    """One river anomaly detector for the whole row, scaled as river's detectors expect."""

    def __init__(self, opinion: SecondOpinion, channels: list[str]) -> None:
        from river import preprocessing

        self._width = len(channels)
        self._model = preprocessing.MinMaxScaler() | _build(opinion)
        self._usual = stats.Quantile(opinion.quantile)

    def objects_to(self, row: dict[str, float]) -> list[str] | None:
        if len(row) < self._width:
            return None
        score, limit = self._model.score_one(row), self._usual.get()
        self._model.learn_one(row)
        self._usual.update(score)
        return [] if limit is not None and score > limit else None


class Panel:
    """The river detectors of every key. Having no saved form, they learn afresh after a restart."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._watched = [j for j, context in enumerate(store.rules["context"]) if not context]
        self._judges: dict[str, list[_Drift | _Anomaly]] = {}
        self._seen: dict[str, int] = {}
        self._last_objection: dict[str, int] = {}
        for judge, opinion in zip(self._seat(), store.settings.second_opinions, strict=True):
            try:
                judge.objects_to({store.channels[j]: 0.0 for j in self._watched})
            except (TypeError, ValueError, AttributeError) as error:
                raise UserError(
                    f"second_opinions: river's {opinion.name} cannot judge rows of numbers: {error}"
                ) from None

    def _seat(self) -> list[_Drift | _Anomaly]:
        names = [self._store.channels[j] for j in self._watched]
        opinions = self._store.settings.second_opinions
        return [(_Drift if each.name.startswith("drift.") else _Anomaly)(each, names) for each in opinions]

    def forget(self, name: str) -> None:
        for table in (self._judges, self._seen, self._last_objection):
            table.pop(name, None)

    def hear(self, key: Key, values: Table, event: int, time: int) -> list[Alert]:
        """Judge one event."""
        store, name = self._store, key.name
        row = {store.channels[j]: float(values[j]) for j in self._watched if math.isfinite(values[j])}
        judges = self._judges.get(name) or self._judges.setdefault(name, self._seat())
        verdicts = [judge.objects_to(row) for judge in judges]
        self._seen[name] = self._seen.get(name, 0) + 1
        objections = [
            (opinion.name, channels)
            for opinion, channels in zip(store.settings.second_opinions, verdicts, strict=True)
            if channels is not None and self._seen[name] > store.settings.reference
        ]
        notice = key.story.open.get("second_opinion")
        when = rfc3339(time) if FIRST_TIME <= time <= LAST_TIME else None
        if objections:
            self._last_objection[name] = event
        if notice is not None and event - self._last_objection.get(name, notice.event) >= QUIET:
            del key.story.open["second_opinion"]
            return [replace(notice, status="resolved", time=when, event=event)]
        if notice is not None or not objections:
            return []
        detector, channels = objections[0]
        what = f"a change in {' and '.join(channels)}" if channels else "an unusual event"
        key.story.open["second_opinion"] = notice = Alert(
            id=alert_id(name, "second_opinion", (event, when)),
            status="firing",
            kind="second_opinion",
            severity="info",
            key=name,
            time=when,
            onset=when,
            event=event,
            onset_event=event,
            score=1.0,
            summary=f"river's {detector} reports {what}.",
            channels=[ChannelShare(channel, 1 / len(channels), None, row[channel]) for channel in channels],
        )
        return [notice]
