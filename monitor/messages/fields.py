"""Picks named fields out of messages, a column at a time, without building the rest."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import compress
from operator import iadd
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

MAX_MESSAGE_BYTES = 8 << 20
MAX_MESSAGE_EVENTS = 100_000

ABSENT = float("nan")
"""Stands for a field that a message lacks. Tell it from other NaNs with `is`."""

_ENVELOPES = ((), ("fields",), ("tags",), ("payload",))
"""Where a name is looked for: at the top, in Telegraf's two sections, and in Kafka Connect's payload."""
_BATCH = ("metrics",)
_AWKWARD = re.compile(r'["\\\x00-\x1f]')
"""msgspec allows none of these in a field's name. Such fields go by an alias, on the slow path."""

_Path = tuple[str, ...]
_SCALAR: Any = str | int | float | bool | None


class Problem(NamedTuple):
    reason: str
    """A metric label."""
    detail: str


class Unusable(Exception):
    """Raised with the two fields of a `Problem`."""


def parse_json(message: bytes) -> Any:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return msgspec.json.decode(message)
    try:  # The slow and lenient way. Python producers write NaN, which is not JSON.
        data = json.loads(message)
        json.dumps(data, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except RecursionError:
        raise Unusable("too_deep", "it is nested about 1,000 deep or more") from None
    except ValueError as error:
        raise Unusable("undecodable", f"it is not JSON ({error})") from None
    return data


class Events:
    """Decoded events, and the message that each came from."""

    def __init__(self, reader: "FieldReader", cells: list[Any], messages: NDArray[np.intp]) -> None:
        self.messages = messages
        self._reader = reader
        self._cells: dict[_Path, list[Any]] = {(): cells}
        """The fields of the objects at each path, one event after another."""

    def __len__(self) -> int:
        return len(self.messages)

    def take(self, keep: NDArray[np.bool_]) -> "Events":
        if keep.all():
            return self
        kept = np.repeat(keep, self._reader.width(())).tolist()
        return Events(self._reader, list(compress(self._cells[()], kept)), self.messages[keep])

    def column(self, name: str) -> list[Any]:
        """Each event's value, from the first place that has the name."""
        found: list[Any] = []
        for path in _paths(name):
            if values := self._at(path):
                pairs = zip(found, values, strict=False)
                found = [new if old is ABSENT else old for old, new in pairs] if found else values
        return found or [ABSENT] * len(self)

    def _at(self, path: _Path) -> list[Any]:
        """The values at a path; or none at all, if no event has one."""
        parent = path[:-1]
        if parent not in self._cells:
            kind = self._reader.types[parent]
            empty = kind()
            self._cells[parent] = _spread([v if type(v) is kind else empty for v in self._at(parent)], [])
        values = self._cells[parent][self._reader.places[path] :: self._reader.width(parent)]
        return [] if values and values[0] is ABSENT and values.count(ABSENT) == len(values) else values


def _spread(objects: Iterable[Any], cells: list[Any]) -> list[Any]:
    """Append each object's fields. A slice of one flat list is the quickest way to a column."""
    return reduce(iadd, map(astuple, objects), cells)


def _paths(name: str) -> list[_Path]:
    """A dotted name may be one field or a path."""
    spellings = dict.fromkeys([(name,), tuple(name.split("."))])
    return [envelope + spelling for envelope in _ENVELOPES for spelling in spellings]


class FieldReader:
    """`parse` reads what the compiled JSON decoder cannot, and raises `Unusable` if it cannot either."""

    def __init__(self, names: Iterable[str], parse: Callable[[bytes], Any]) -> None:
        self.parse = parse
        self.types: dict[_Path, type[msgspec.Struct]] = {}
        self.places: dict[_Path, int] = {}
        """Each field's place in its object."""
        self._event = self._compile((), [_BATCH, *(path for name in names for path in _paths(name))])
        # The compiled decoder takes single events only, so it must balk at a list of metrics.
        no_list = ("field0", self.types.get(_BATCH, dict) | _SCALAR, _field(*_BATCH))
        single = msgspec.defstruct("Message", [no_list], bases=(self._event,))
        self._aliased = any(_AWKWARD.search(path[-1]) for path in self.places)
        self._decode: Callable[[Any], Any] = (
            _decline if self._aliased else msgspec.json.Decoder(single).decode
        )

    def _compile(self, here: _Path, paths: list[_Path]) -> Any:
        children: dict[str, list[_Path]] = {}
        for path in paths:
            children.setdefault(path[0], []).extend([path[1:]] if path[1:] else [])
        fields = []
        for number, (name, below) in enumerate(children.items()):
            kind = self._compile((*here, name), below) | _SCALAR | list if below else Any
            fields.append((f"field{number}", kind, _field(name)))
            self.places[*here, name] = number
        self.types[here] = msgspec.defstruct("Message", fields, gc=False)
        return self.types[here]

    def width(self, path: _Path) -> int:
        return len(self.types[path].__struct_fields__)

    def read(self, messages: Sequence[bytes | None], problems: dict[int, Problem]) -> Events:
        """Decode each message on its own. Those that fail are added to `problems`, by index."""
        remaining = iter(messages)
        if max(map(len, filter(None, messages)), default=0) > MAX_MESSAGE_BYTES:
            remaining = (None if len(message or b"") > MAX_MESSAGE_BYTES else message for message in messages)
        cells: list[Any] = []
        index, counts, width = 0, np.ones(len(messages), np.intp), self.width(())
        while True:
            before = len(cells)
            try:
                _spread(map(self._decode, remaining), cells)  # Keeps what came before an error.
                return Events(self, cells, np.repeat(np.arange(len(messages)), counts))
            except (msgspec.DecodeError, ValueError, TypeError, RecursionError):
                index += (len(cells) - before) // width
            events: list[Any] = []
            try:
                self._recover(messages[index], events)
            except Unusable as error:
                problems[index] = Problem(*error.args)
            _spread(events, cells)
            counts[index], index = len(events), index + 1

    def _recover(self, message: bytes | None, events: list[Any]) -> None:
        """Add the message's good events, even if others in it are unusable."""
        if not message:
            raise Unusable("empty", "it has no value")
        if len(message) > MAX_MESSAGE_BYTES:
            raise Unusable("too_large", f"it is larger than {MAX_MESSAGE_BYTES >> 20} MB")
        batch, failure = events_in(self.parse(message)), None
        if len(batch) > MAX_MESSAGE_EVENTS:
            raise Unusable("too_large", f"it holds more than {MAX_MESSAGE_EVENTS:,} events")
        for data in batch:
            try:
                events.append(
                    msgspec.convert(self._renamed(data, ()) if self._aliased else data, self._event)
                )
            except msgspec.ValidationError as error:
                failure = str(error)
        if failure:
            raise Unusable("undecodable", f"it is not an object of fields ({failure})")

    def _renamed(self, data: Any, here: _Path) -> Any:
        if here not in self.types or not isinstance(data, dict):
            return data
        return {_alias(name): self._renamed(value, (*here, name)) for name, value in data.items()}


def _field(name: str) -> Any:
    return msgspec.field(default=ABSENT, name=_alias(name))


def _alias(name: str) -> str:
    return _AWKWARD.sub(lambda found: f"\uffff{ord(found[0]):02x}", name)


def _decline(message: object) -> Any:
    raise ValueError


def _is_telegraf_batch(metrics: Any) -> bool:
    return type(metrics) is list and any(type(entry) is dict and "fields" in entry for entry in metrics[:1])


def events_in(data: Any) -> list[Any]:
    """The events of a parsed message, which may be a batch."""
    if isinstance(data, dict) and _is_telegraf_batch(data.get("metrics")):
        data = data["metrics"]
    return data if isinstance(data, list) else [data]


def leaves(event: Any, prefix: str = "", depth: int = 8) -> Iterator[tuple[str, Any]]:
    """The single values in an event, each with its name as a config would write it."""
    if not isinstance(event, dict) or not depth:
        return
    for name, value in event.items():
        if not isinstance(value, dict | list):
            yield prefix + name, value
        elif prefix or name != "schema":
            enveloped = not prefix and (name,) in _ENVELOPES
            yield from leaves(value, prefix if enveloped else f"{prefix}{name}.", depth - 1)


def numeric_fields(data: Any) -> list[str]:
    """The names of the numbers in a parsed message's last event."""
    return [
        name for event in events_in(data)[-1:] for name, value in leaves(event) if type(value) in (int, float)
    ]
