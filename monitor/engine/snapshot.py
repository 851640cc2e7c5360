"""One key's whole state as bytes.

    "RWKY" | version (uint16) | CRC-32 of the body (uint32) | body

The body is MessagePack. The arrays in it are the little-endian records of `compiled.layout`, so any
change to those records or to `story` needs a new version and a migration from this one.
"""

import struct
import zlib
from dataclasses import dataclass

import msgspec
import numpy as np

from monitor.engine import lifecycle, models
from monitor.engine.alerts import Alert
from monitor.engine.compiled import layout
from monitor.engine.reference import refresh
from monitor.engine.store import Key, Store
from monitor.engine.story import Model, Story
from monitor.errors import StateError

VERSION = 1
_MAGIC = b"RWKY"
_HEADER = struct.Struct("<4sHI")


class _Body(msgspec.Struct):
    channel_names: tuple[str, ...]
    window: int
    settings: int
    """A checksum: other settings call for new thresholds."""
    key: bytes
    channels: bytes
    model: Model
    story: Story | None


@dataclass(frozen=True)
class Restored:
    relearn_reason: str | None
    """What could not be kept under the present settings, if anything."""
    alerts: list[Alert]
    """The closing alerts of what could not stay open."""


def export(key: Key) -> bytes:
    store = key.store
    body = msgspec.msgpack.encode(
        _Body(
            store.channels,
            store.window,
            store.settings_checksum,
            key.record.tobytes(),
            key.channels.tobytes(),
            models.capture(key),
            store.stories.get(key.slot),
        )
    )
    return _HEADER.pack(_MAGIC, VERSION, zlib.crc32(body)) + body


def _decode(name: str, blob: bytes) -> _Body:
    if len(blob) < _HEADER.size or blob[: len(_MAGIC)] != _MAGIC:
        raise StateError(f"The saved state of {name!r} is not ratiowatch state.")
    _, version, checksum = _HEADER.unpack_from(blob)
    if version != VERSION:
        raise StateError(
            f"The saved state of {name!r} has format {version}, not {VERSION}. Upgrade ratiowatch."
        )
    body = memoryview(blob)[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise StateError(f"The saved state of {name!r} is damaged: its checksum does not match.")
    return msgspec.msgpack.decode(body, type=_Body)


def restore(store: Store, name: str, blob: bytes) -> Restored:
    try:
        body = _decode(name, blob)
    except msgspec.DecodeError as error:
        raise StateError(f"The saved state of {name!r} is damaged: {error}.") from None
    if name in store.slots:
        store.remove(Key(store, store.slots[name]))
    key = store.add(name)
    try:
        return _load(key, body)
    except ValueError as error:
        store.remove(key)
        raise StateError(f"The saved state of {name!r} is damaged: {error}.") from None


def _load(key: Key, body: _Body) -> Restored:
    store = key.store
    store.tables.keys[key.slot : key.slot + 1].view(np.uint8)[:] = np.frombuffer(body.key, np.uint8)
    key.record["rows"] = 0
    if body.story is not None:
        store.stories[key.slot] = body.story
    if (body.channel_names, body.window) != (store.channels, store.window):
        return _reshape(key, body)
    live = key.record.copy()
    key.channels.view(np.uint8)[:] = np.frombuffer(body.channels, np.uint8)
    models.install(key, body.model)
    for name in ("change_score", "novelty_score"):
        key.record[name] = live[name]
    if body.settings != store.settings_checksum:
        _apply_settings(key)
    return Restored(None, [])


def _apply_settings(key: Key) -> None:
    """Have the thresholds follow new settings, without giving up the reference."""
    record, settings = key.record, key.store.settings
    if not record["fitted_rows"]:
        record["refit_at"] = settings.reference
        return
    record["survey_at"] = record["refit_at"] = 0
    if not settings.pin_reference:
        key.story.pinned = None
    elif key.story.pinned is not None:
        models.install(key, key.story.pinned)
        trouble, record["trouble"], record["survey_at"] = int(record["trouble"]), 0, 0
        refresh(key)
        key.resume()
        record["trouble"] = trouble


def _reshape(key: Key, body: _Body) -> Restored:
    """Refit to the history of the channels that remain."""
    store, story = key.store, key.story
    alerts = lifecycle.close_everything(key, "resolved", "the configuration changed")
    source = story.pinned or body.model
    history, marks = (part[-store.window :] for part in models.rows_of(source))
    kept = [
        (j, body.channel_names.index(name))
        for j, name in enumerate(store.channels)
        if name in body.channel_names
    ]
    key.start_learning()
    if kept:
        new, old = map(list, zip(*kept, strict=True))
        key.record["rows"] = len(marks)
        store.tables.marks[key.slot, : len(marks)] = marks
        store.tables.history[key.slot, : len(marks)] = np.nan
        store.tables.history[key.slot][: len(marks), new] = history[:, old]
        key.channels["last"][new] = np.frombuffer(body.channels, layout.CHANNEL)["last"][old]
        for name in ("offset", "baseline", "baseline_spread", "longest_run"):
            key.channels[name][new] = models.channels_of(source)[name][old]
    lost = [f"its {len(story.modes)} other modes"] if story.modes else []
    story.modes, story.past, story.untimed, story.pinned = [], [], [], None
    if key.record["rows"] >= key.record["refit_at"]:
        alerts += lifecycle.learn(key)
    lifecycle.settle_state(key)
    if not key.record["fitted_rows"]:
        lost.insert(0, "its reference")
    elif added := [name for name in store.channels if name not in body.channel_names]:
        lost.insert(0, ", ".join(added))
    reason = f"the channels or the reference length changed, so it must learn {' and '.join(lost)}"
    return Restored(reason if lost else None, alerts)
