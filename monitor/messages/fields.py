"""Picks named fields out of messages, a column at a time, without building the rest."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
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


class Problem(NamedTuple):
    reason: str
    """A metric label."""
    detail: str


class Unusable(Exception):
    """Raised with the two fields of a `Problem`."""


def parse_json(message: bytes) -> Any:
    """The slow and lenient way. Python producers write NaN, which is not JSON."""
    try:
        data = json.loads(message)
        json.dumps(data, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except RecursionError:
        raise Unusable("too_deep", "it is nested about 1,000 deep or more") from None
    except ValueError as error:
        raise Unusable("undecodable", f"it is not JSON ({error})") from None
    return data


class Events:
    """Decoded events, and the message that each came from."""

    def __init__(self, reader: "FieldReader", events: list[Any], messages: NDArray[np.intp]) -> None:
        self.messages = messages
        self._reader = reader
        self._objects: dict[_Path, list[Any]] = {(): events}

    def __len__(self) -> int:
        return len(self.messages)

    def take(self, keep: NDArray[np.bool_]) -> "Events":
        if keep.all():
            return self
        events = self._objects[()]
        return Events(self._reader, [events[i] for i in np.flatnonzero(keep).tolist()], self.messages[keep])

    def column(self, name: str) -> list[Any]:
        """Each event's value, from the first place that has the name."""
        found: list[Any] = []
        for path in _paths(name):
            if values := self._at(path):
                pairs = zip(found, values, strict=False)
                found = [new if old is ABSENT else old for old, new in pairs] if found else values
        return found or [ABSENT] * len(self)

    def _at(self, path: _Path) -> list[Any]:
        """The values at a path; or none at all, if no event has the object around it."""
        parent = path[:-1]
        if parent not in self._objects:
            kind, values = self._reader.types[parent], self._at(parent)
            empty = kind()
            present = kind in set(map(type, values))
            self._objects[parent] = [v if type(v) is kind else empty for v in values] if present else []
        return list(map(self._reader.getters[path], self._objects[parent]))


def _paths(name: str) -> list[_Path]:
    """A dotted name may be one field or a path."""
    spellings = dict.fromkeys([(name,), tuple(name.split("."))])
    return [envelope + spelling for envelope in _ENVELOPES for spelling in spellings]


class FieldReader:
    """`parse` reads what the compiled JSON decoder cannot, and raises `Unusable` if it cannot either."""

    def __init__(self, names: Iterable[str], parse: Callable[[bytes], Any]) -> None:
        self.parse = parse
        self.types: dict[_Path, type[msgspec.Struct]] = {}
        self.getters: dict[_Path, Callable[[Any], Any]] = {}
        self._event = self._compile((), [_BATCH, *(path for name in names for path in _paths(name))])
        self._decode: Callable[[Any], Any] = msgspec.json.Decoder(self._event | list).decode
        self._aliased = any(_AWKWARD.search(path[-1]) for path in self.getters)
        if self._aliased:
            self._decode = _decline

    def _compile(self, here: _Path, paths: list[_Path]) -> Any:
        children: dict[str, list[_Path]] = {}
        for path in paths:
            children.setdefault(path[0], []).extend([path[1:]] if path[1:] else [])
        fields = []
        for number, (name, below) in enumerate(children.items()):
            kind = (
                self._compile((*here, name), below) | str | int | float | bool | list | None if below else Any
            )
            fields.append((f"field{number}", kind, msgspec.field(default=ABSENT, name=_alias(name))))
            self.getters[*here, name] = attrgetter(f"field{number}")
        self.types[here] = msgspec.defstruct("Message", fields, gc=False)
        return self.types[here]

    def read(self, messages: Sequence[bytes | None], problems: dict[int, Problem]) -> Events:
        """Decode each message on its own. Those that fail are added to `problems`, by index."""
        remaining = iter(messages)
        if max(map(len, filter(None, messages)), default=0) > MAX_MESSAGE_BYTES:
            remaining = (None if len(message or b"") > MAX_MESSAGE_BYTES else message for message in messages)
        decoded: list[Any] = []
        while len(decoded) < len(messages):
            try:
                decoded.extend(map(self._decode, remaining))  # Keeps what came before an error.
            except (msgspec.DecodeError, ValueError, TypeError, RecursionError):
                try:
                    decoded.append(self._recover(messages[len(decoded)]))
                except Unusable as error:
                    problems[len(decoded)] = Problem(*error.args)
                    decoded.append([])
        if list in set(map(type, decoded)) or list in set(map(type, map(self.getters[_BATCH], decoded))):
            return self._unbatched(decoded, problems)
        return Events(self, decoded, np.arange(len(decoded)))

    def _recover(self, message: bytes | None) -> Any:
        if not message:
            raise Unusable("empty", "it has no value")
        if len(message) > MAX_MESSAGE_BYTES:
            raise Unusable("too_large", f"it is larger than {MAX_MESSAGE_BYTES >> 20} MB")
        data = self.parse(message)
        return data if isinstance(data, list) else self._convert(data)

    def _convert(self, data: Any) -> Any:
        try:
            return msgspec.convert(self._renamed(data, ()) if self._aliased else data, self._event)
        except msgspec.ValidationError as error:
            raise Unusable("undecodable", f"it is not an object of fields ({error})") from None

    def _renamed(self, data: Any, here: _Path) -> Any:
        if here not in self.types or not isinstance(data, dict):
            return data
        return {_alias(name): self._renamed(value, (*here, name)) for name, value in data.items()}

    def _unbatched(self, decoded: list[Any], problems: dict[int, Problem]) -> Events:
        events, messages = [], []
        for index, item in enumerate(decoded):
            batch = item if type(item) is list else self.getters[_BATCH](item)
            if batch is not item and not _is_telegraf_batch(batch):
                events.append(item)
                messages.append(index)
                continue
            if len(batch) > MAX_MESSAGE_EVENTS:
                problems[index] = Problem("too_large", f"it holds more than {MAX_MESSAGE_EVENTS:,} events")
                continue
            for entry in batch:
                try:
                    events.append(self._convert(entry))
                    messages.append(index)
                except Unusable as error:
                    problems[index] = Problem(*error.args)
        return Events(self, events, np.array(messages, np.intp))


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
