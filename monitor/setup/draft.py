"""The text of a new config."""

import re
from collections.abc import Mapping
from math import inf
from textwrap import indent
from typing import Any

import msgspec
import yaml

from monitor.config.schema import EventsConfig, FileSourceConfig
from monitor.kafka.config import KafkaSourceConfig
from monitor.pipeline.source import DEFAULT
from monitor.terminal import printable

_HEAD = """\
# Drafted by `ratiowatch init`. Every setting is in docs/configuration.md.
#   ratiowatch check THIS.yaml                    shows how events are read
#   ratiowatch replay FILE --config THIS.yaml     tries it on recorded data
#   ratiowatch run THIS.yaml                      starts watching
"""

_DETECTOR = """\
detector:
  reference: 1000            # events that each machine learns from before its first verdict
  false_alarm_every: 100000  # the budget of each machine: events, or a duration such as 30d
  # per_channel:             # what you know of a channel, in its own units
  #   {channel}: {{direction: up, min_change: 0.5, high: 100}}
"""

_TAIL = """\
sinks:                       # where alerts go
  - log: {}
  # - file: {path: alerts.jsonl}
  # - alertmanager: {url: "http://127.0.0.1:9093"}

http:
  listen: 127.0.0.1:9464     # the status page and /metrics; 0.0.0.0:9464 in a container
  # token: {env: RATIOWATCH_TOKEN}  # lets operators accept, relearn and mute
"""


def draft(
    source: FileSourceConfig | KafkaSourceConfig,
    kinds: Mapping[str, EventsConfig],
    skipped: Mapping[str, str],
) -> str:
    is_file = isinstance(source, FileSourceConfig)
    where = f"source:\n  {'file' if is_file else 'kafka'}:\n{indent(_changed(source), '    ')}"
    parts = [_kind(events, skipped, is_file) for events in kinds.values()]
    if list(kinds) != [DEFAULT]:
        named = (
            f"  {_inline(name)}:\n{indent(part, '    ')}" for name, part in zip(kinds, parts, strict=True)
        )
        parts = ["equipment:\n" + "\n".join(named)]
    return "\n".join([_HEAD, where, *parts, _TAIL])


def _kind(events: EventsConfig, skipped: Mapping[str, str], is_file: bool) -> str:
    no_key = "all rows are one machine" if is_file else "the record's key names the machine"
    no_time = "events are counted" if is_file else "the record's timestamp is used"
    lines = [
        _role("key", events.key, "names the machine; each is judged on its own", no_key),
        _role("time", events.time, "holds the timestamp", no_time),
        _line("# mode: NAME", "names the operating mode; each mode has its own reference"),
        *_changed(events, "key", "time", "channels").splitlines(),
        _line("channels:", "the sensors to watch: remove labels, counters and set points"),
        *(f"  - {_inline(name)}" for name in events.channels),
        *(f"  # left out: {printable(name)} ({why})" for name, why in skipped.items()),
    ]
    return (
        "events:\n"
        + "".join(f"  {line}\n" for line in lines)
        + "\n"
        + _DETECTOR.format(channel=_inline(events.channels[0]))
    )


def _role(setting: str, field: str | None, meaning: str, otherwise: str) -> str:
    if field is None:
        return _line(f"# {setting}: NAME", f"none was found, so {otherwise}")
    return _line(f"{setting}: {_inline(field)}", meaning)


def _line(setting: str, comment: str) -> str:
    return f"{setting:<26} # {comment}"


def _changed(section: msgspec.Struct, *without: str) -> str:
    """The settings that differ from their defaults, one a line."""
    return "".join(
        f"{name}: {_inline(value)}\n" for name, value in _set(section).items() if name not in without
    )


def _set(section: msgspec.Struct) -> dict[str, Any]:
    fields = msgspec.structs.fields(section)
    defaults = {
        f.name: f.default if f.default_factory is msgspec.NODEFAULT else f.default_factory() for f in fields
    }
    return {name: value for name, default in defaults.items() if (value := getattr(section, name)) != default}


def _inline(value: object) -> str:
    """YAML on one line, whatever a name holds."""
    if isinstance(value, msgspec.Struct):
        value = _set(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(name)}: {_inline(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    plain = not isinstance(value, str) or re.fullmatch(r"[\w./-]+", value)
    readable = str(value).isprintable()
    return yaml.safe_dump(
        [value],
        default_style=None if plain else '"',
        default_flow_style=True,
        allow_unicode=readable,
        width=inf,
    )[1:-2]
