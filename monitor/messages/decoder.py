"""From records to rows, for every kind of equipment."""

import logging
import reprlib
import struct
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.config.schema import Config, EventsConfig
from monitor.kafka.clients.base import Records
from monitor.messages.avro import Registry
from monitor.messages.fields import ABSENT, Events, FieldReader, Problem, Unusable, numeric_fields, parse_json
from monitor.messages.rows import Rows
from monitor.pipeline.source import DEFAULT, MAX_KEY_BYTES
from monitor.timestamps import parse_times

log = logging.getLogger(__name__)

_MAX_REPORTED_FIELDS = 200


class Decoded(NamedTuple):
    rows: list[Rows]
    problems: dict[int, Problem]
    """What is wrong with each unusable record, by its index."""
    bad_values: list[str]
    """Values that were not numbers. Their rows are kept, with that channel missing."""


class Decoder:
    def __init__(self, config: Config) -> None:
        kafka = config.source and config.source.kafka
        self._registry = Registry(kafka.schema_registry) if kafka and kafka.schema_registry else None
        self._kinds = [
            _KindDecoder(name, bool(config.equipment), kind.events, self._parse)
            for name, kind in config.kinds().items()
        ]

    def _parse(self, message: bytes) -> Any:
        if message[0] != 0:
            return parse_json(message)
        if self._registry is None:
            raise Unusable("undecodable", "it looks like Avro, which needs source.kafka.schema_registry")
        return self._registry.parse(message)

    def decode(self, records: Records) -> Decoded:
        bad_values: list[str] = []
        results = [kind.decode(records, bad_values) for kind in self._kinds]
        problems: dict[int, Problem] = {}
        for rows, found in results:
            # What one kind cannot use may be meant for another.
            others = (other.messages.tolist() for other, _ in results if found and other is not rows)
            problems |= {index: found[index] for index in set(found).difference(*others)}
        return Decoded([rows for rows, _ in results if len(rows)], dict(sorted(problems.items())), bad_values)


class _KindDecoder:
    def __init__(self, name: str, named: bool, config: EventsConfig, parse: Callable[[bytes], Any]) -> None:
        self._name = name
        self._prefix = f"{name}/" if named else ""
        self._config = config
        self._channels = config.watched()
        tags = config.tags
        measured = [tags.name, tags.value, tags.quality] if tags else self._channels
        fields = [
            field for field in (config.key, config.time, config.mode, *config.match, *measured) if field
        ]
        self._reader = FieldReader(fields, parse)
        self._known = {*fields, *self._channels, *config.ignore, "timestamp"}
        self._known |= {field.partition(".")[2] for field in self._known}
        self._reports_left = _MAX_REPORTED_FIELDS
        self._ever_matched = False

    def decode(self, records: Records, bad_values: list[str]) -> tuple[Rows, dict[int, Problem]]:
        config = self._config
        chosen = np.arange(len(records))
        if config.topics:
            chosen = np.flatnonzero(records.of_topics(config.topics))
            records = records.take(chosen)
        problems: dict[int, Problem] = {}
        events = self._matching(self._reader.read(records.values, problems))
        tags: list[Any] | None = None
        if config.tags:
            tags = _labels(events.column(config.tags.name))
            if others := set(tags).difference([None, *self._channels]):
                self._report_new("tag", filter(None, others))
                events = events.take(~_among(tags, others))
                tags = _labels(events.column(config.tags.name))
        elif len(events):
            with suppress(Unusable):
                self._report_new(
                    "field", numeric_fields(self._reader.parse(records.values[events.messages[-1]] or b""))
                )

        usable = np.ones(len(events), bool)

        def reject(rows: Iterable[int], reason: str, detail: str) -> None:
            for row in rows:
                usable[row] = False
                problems.setdefault(int(events.messages[row]), Problem(reason, detail))

        values, without_channels = self._values(events, tags, bad_values)
        reject(without_channels, "no_channels", "it has none of the channels in events.channels")
        keys, without_key = self._keys(events, records)
        reject(
            without_key, "bad_key", f"its key is missing, or is not text of at most {MAX_KEY_BYTES:,} bytes"
        )
        times = self._times(events, records)
        if config.time:
            reject(np.flatnonzero(np.isnat(times)), "bad_time", f"{config.time} is missing, or is not a time")
        modes = _labels(events.column(config.mode)) if config.mode else None
        rows = Rows(self._name, chosen[events.messages], keys, times, values, modes, tags).filter(usable)
        return rows, {int(chosen[index]): problem for index, problem in problems.items()}

    def _matching(self, events: Events) -> Events:
        offered = len(events)
        for field, wanted in self._config.match.items():
            choices = _labels(wanted if isinstance(wanted, list) else [wanted])
            events = events.take(_among(_labels(events.column(field)), choices))
        if offered and not len(events) and not self._ever_matched:
            log.info("None of the first %d events fits events.match of %s.", offered, self._name)
        self._ever_matched |= bool(offered)
        return events

    def _report_new(self, what: str, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._known and self._reports_left:
                self._known.add(name)
                self._reports_left -= 1
                log.info("The %s %.100r is not watched. To watch it, add it to events.channels.", what, name)

    def _values(
        self, events: Events, tags: list[str | None] | None, bad_values: list[str]
    ) -> tuple[NDArray[np.float64], list[int]]:
        """Return the values, and the rows that name no channel at all."""
        config = self._config.tags
        names = [config.value] if config else self._channels
        columns = [events.column(name) for name in names]
        values = np.empty((len(events), len(names)))
        for index, (name, column) in enumerate(zip(names, columns, strict=True)):
            values[:, index], unreadable = _numbers(column)
            bad_values += [f"{name} is {reprlib.repr(value)}" for value in unreadable]
        blank = np.flatnonzero(np.isnan(values[:, 0])).tolist()
        nameless = [row for row in blank if all(column[row] is ABSENT for column in columns)]
        if config and config.quality:
            qualities, good = _labels(events.column(config.quality)), {str(g).lower() for g in config.good}
            if bad := {label for label in set(qualities) if label is not None and label.lower() not in good}:
                values[_among(qualities, bad)] = np.nan
        if tags and None in tags:
            nameless += np.flatnonzero(_among(tags, [None])).tolist()
        return values, nameless

    def _keys(self, events: Events, records: Records) -> tuple[pl.Series, NDArray[np.intp]]:
        if self._config.key:
            keys = _texts(events.column(self._config.key))
        else:
            of_record = records.keys()
            texts = {key: _text(key) for key in set(of_record)}
            keys = _texts(list(map(texts.__getitem__, of_record))).gather(events.messages)
        sizes = keys.str.len_bytes().to_numpy()
        unusable = np.flatnonzero(~((sizes > 0) & (sizes <= MAX_KEY_BYTES)))
        return self._prefix + keys if self._prefix else keys, unusable

    def _times(self, events: Events, records: Records) -> NDArray[np.datetime64]:
        config = self._config
        if not config.time:
            stamps = records.timestamps()[events.messages]
            return parse_times(pl.Series(np.where(stamps < 0, np.nan, stamps)), "ms")
        column = events.column(config.time)
        numeric = "%" not in config.time_format and {int, float}.issuperset(map(type, column))
        cells = pl.Series(_numbers(column)[0]) if numeric else _texts(column)
        return parse_times(cells, config.time_format, config.timezone)


def _numbers(column: list[Any]) -> tuple[NDArray[np.float64], list[Any]]:
    """Return the numbers, NaN where there is none, and the values that were neither numbers nor blank."""
    with suppress(struct.error, OverflowError):  # The quickest way, for numbers alone.
        return np.frombuffer(struct.pack(f"{len(column)}d", *column)), []
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(column, np.float64, len(column)), []
    numbers, unreadable = np.full(len(column), np.nan), []
    for index, value in enumerate(column):
        try:
            numbers[index] = float(value)
        except (TypeError, ValueError, OverflowError):
            if value not in (None, ""):
                unreadable.append(value)
    return numbers, unreadable


def _texts(column: list[Any]) -> pl.Series:
    return pl.Series(_labels(column), dtype=pl.String)


def _labels(column: list[Any]) -> list[str | None]:
    types = set(map(type, column))
    if types == {int}:
        return list(map({number: str(number) for number in set(column)}.__getitem__, column))
    return column if types == {str} else list(map(_label, column))


def _label(value: Any) -> str | None:
    if value is None or value != value or isinstance(value, list | dict | bytes):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _text(record_key: bytes | None) -> str | None:
    try:
        return DEFAULT if record_key is None else record_key.decode()
    except UnicodeDecodeError:
        return None


def _among(labels: Sequence[str | None], choices: Collection[str | None]) -> NDArray[np.bool_]:
    return np.fromiter(map(set(choices).__contains__, labels), bool, len(labels))
