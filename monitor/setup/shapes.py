"""Works out from sample messages which fields hold what."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.schema import EventsConfig, TagsConfig
from monitor.engine.settings import MAX_CHANNELS
from monitor.errors import UserError
from monitor.files.columns import choose_columns
from monitor.files.table import MAX_COLUMNS
from monitor.kafka.clients.base import Records
from monitor.kafka.config import KafkaSourceConfig
from monitor.messages.avro import Registry
from monitor.messages.fields import Unusable, events_in, leaves, parse_json
from monitor.pipeline.source import DEFAULT
from monitor.timestamps import parse_times

Event = dict[str, Any]

# In order of preference. Telegraf's `host` is usually the gateway.
_KEYS = [
    rf"(.*\.)?{noun}([._ ]?(id|name))?" for noun in ("machine", "asset", "device", "equipment", "key", "host")
]
_TAGS = [r"tag(_?(name|id))?", r"(sensor|signal|point|metric|node)(_?(name|id))?", "name"]
_VALUES = ["value", "val|v"]
_QUALITIES = ["quality", "q"]
_KINDS = ["name", "measurement|type|kind"]
_MAX_KINDS = 20


def infer_kinds(records: Records, kafka: KafkaSourceConfig, given: EventsConfig) -> dict[str, EventsConfig]:
    """Return the settings of each kind of equipment. What is `given` stands."""
    events = _parse(records, kafka)
    field = _named(_KINDS, (name for event in events for name in event))
    groups: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        groups[str(event.get(field or ""))].append(event)
    layouts = {frozenset(name for event in group for name in event) for group in groups.values()}
    if field is None or len(layouts) == 1 or len(groups) > _MAX_KINDS or "None" in groups:
        return {DEFAULT: _infer(events, given)}
    kinds = {}
    for label, group in groups.items():
        with suppress(UserError):  # such as a kind with no numbers
            kinds[label.replace("/", "-")] = replace(_infer(group, given), match={field: label})
    return kinds or {DEFAULT: _infer(events, given)}


def _parse(records: Records, kafka: KafkaSourceConfig) -> list[Event]:
    registry = Registry(kafka.schema_registry) if kafka.schema_registry else None
    events, problem = [], "it has no fields"
    for message in filter(None, records.values):
        try:
            if message[0] == 0 and registry is None:
                raise Unusable("undecodable", "it looks like Avro, which needs --schema-registry URL")
            data = registry.parse(message) if registry and message[0] == 0 else parse_json(message)
            events += [event for item in events_in(data) if (event := dict(leaves(item)))]
        except Unusable as error:
            problem = error.args[1]
    if not events:
        raise UserError(f"None of the latest {len(records):,} messages can be read. The last: {problem}.")
    return events


def _infer(events: list[Event], given: EventsConfig) -> EventsConfig:
    names = list(dict.fromkeys(name for event in events for name in event))
    if len(names) > MAX_COLUMNS:
        raise UserError(f"The messages have {len(names):,} different fields; the limit is {MAX_COLUMNS:,}.")
    cells = {
        name: [None if event.get(name) is None else str(event[name]) for event in events] for name in names
    }
    frame = pl.DataFrame(cells, dict.fromkeys(names, pl.String))
    try:
        columns = choose_columns(
            frame, replace(given, key=given.key or _named(_KEYS, names), decimal="point"), False
        )
    except UserError as error:
        raise UserError(f"Cannot use the topic: {error}") from None
    channels = [name for name in columns.channels if any(cells[name])]
    found = replace(given, key=columns.key, time=columns.time, channels=channels)
    tag, value = _named(_TAGS, (name for name in names if name != columns.key)), _named(_VALUES, channels)
    if tag is None or value is None or len(set(cells[tag])) == 1:
        return found
    tags = sorted(set(filter(None, cells[tag])) - {columns.key, columns.time})
    if len(tags) > MAX_CHANNELS:
        raise UserError(f"The messages have {len(tags):,} different tags; the limit is {MAX_CHANNELS:,}.")
    every = "1s"
    if columns.time:
        times = parse_times(frame.get_column(columns.time), given.time_format, given.timezone)
        every = _usual_gap(times, zip(cells[columns.key or tag], cells[tag], strict=True))
    reading = TagsConfig(name=tag, value=value, quality=_named(_QUALITIES, names), every=every)
    return replace(found, channels=tags, tags=reading)


def _usual_gap(times: Any, series: Iterable[object]) -> str:
    by_series = defaultdict(list)
    for name, time in zip(series, times, strict=True):
        by_series[name].append(time)
    gaps = np.concatenate([np.diff(np.unique(own)) for own in by_series.values()]) / np.timedelta64(1, "s")
    gaps = gaps[gaps > 0]
    return f"{np.format_float_positional(float(f'{np.median(gaps):.2g}'), trim='-')}s" if len(gaps) else "1s"


def _named(patterns: list[str], names: Iterable[str]) -> str | None:
    distinct = list(dict.fromkeys(names))
    return next((name for p in patterns for name in distinct if re.fullmatch(p, name, re.IGNORECASE)), None)
