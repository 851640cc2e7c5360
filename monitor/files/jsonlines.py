"""Rows from JSON Lines. Nested fields become columns named by their path, such as `fields.temp`."""

import json
import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitor.errors import UserError
from monitor.files.table import CHUNK_CELLS, MAX_COLUMNS, Chunk

log = logging.getLogger(__name__)

_MAX_PATH = 200
"""An object with a longer name is one value. The name would be repeated for each of its fields."""
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class JsonLinesParser:
    def __init__(self) -> None:
        self._used: Collection[str] = ()
        self._seen: dict[str, None] = {}
        self._fullest: dict[str, Any] = {}
        self._layout: _Layout | None = None

    def expect(self, used: Collection[str], numeric: Collection[str]) -> None:
        self._used = used
        with suppress(ValueError):
            self._layout = _Layout(self._fullest, used, numeric)

    def parse(self, data: bytes, lines: range, final: bool) -> tuple[Chunk, int]:
        """Return the rows, and how many lines they took: sparse lines may make too many cells at once."""
        most = CHUNK_CELLS // max(1, len(self._used))
        if self._layout and len(lines) <= most and (frame := self._layout.read(data)) is not None:
            return Chunk(frame, np.arange(lines.start, lines.stop)), len(lines)
        texts = data.split(b"\n", most)[:-1]
        objects, broken = _objects(texts, lines.start)
        rows = list(objects.values())
        if data.count(b"{") > len(rows):
            rows = [dict(_leaves(row)) for row in rows]
        if not self._used and rows:
            self._fullest = max(zip(rows, objects.values(), strict=True), key=lambda pair: len(pair[0]))[1]
        if not (names := self._names(rows)):
            broken, objects = broken | dict.fromkeys(objects, "it has no fields"), {}
        end = lines.start + min(len(texts), CHUNK_CELLS // max(1, len(names)))
        kept = np.array([line for line in objects if line < end], np.int64)
        del rows[len(kept) :]
        frame = pl.DataFrame({name: _column([row.get(name) for row in rows]) for name in names})
        return Chunk(frame, kept, sorted(pair for pair in broken.items() if pair[0] < end)), end - lines.start

    def _names(self, rows: list[dict[str, Any]]) -> Collection[str]:
        if not self._used:
            self._seen = {name: None for row in rows for name in row}
            if len(self._seen) > MAX_COLUMNS:
                raise UserError(
                    f"it has {len(self._seen):,} different fields, and the limit is {MAX_COLUMNS:,}."
                )
            return self._seen
        new = set().union(*rows).difference(self._seen, self._used)
        for name in sorted(new)[: MAX_COLUMNS - len(self._seen)]:
            log.warning("The field %r is new, and is not watched.", name)
            self._seen[name] = None
        return self._used


class _Layout:
    """Reads lines that hold only the fields of an example, without building a dict for each.

    Raises ValueError if msgspec cannot spell a field's name, or if two fields have the same path.
    """

    def __init__(self, example: dict[str, Any], used: Collection[str], numeric: Collection[str]) -> None:
        self._used, self._numeric = used, numeric
        self._getters: dict[str, attrgetter[Any]] = {}
        self._decode = msgspec.json.Decoder(self._compile(example, "", "")).decode_lines

    def _compile(self, example: dict[str, Any], prefix: str, parent: str) -> Any:
        fields: list[tuple[str, Any, Any]] = []
        for number, (name, value) in enumerate(example.items()):
            path, attribute = prefix + name, f"field{number}"
            if _is_branch(path, value):
                branch = self._compile(value, f"{path}.", f"{parent}{attribute}.")
                fields.append((attribute, branch, msgspec.field(default_factory=branch, name=name)))
                continue
            if path in self._getters:
                raise ValueError(path)
            self._getters[path] = attrgetter(parent + attribute)
            leaf = float | None if path in self._numeric else str | int | float | bool | list | None
            fields.append((attribute, leaf, msgspec.field(default=None, name=name)))
        return msgspec.defstruct("Row", fields, gc=False, forbid_unknown_fields=True)

    def read(self, data: bytes) -> pl.DataFrame | None:
        """Return None unless each line is one object that fits."""
        codes = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        # With `}` before and `{` after each line end, no object can span two lines.
        if (codes[ends - 1] != ord("}")).any() or (codes[ends[:-1] + 1] != ord("{")).any():
            return None
        try:
            rows = self._decode(data)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return None
        if len(rows) != len(ends):
            return None
        return pl.DataFrame({name: self._cells(name, rows) for name in self._used})

    def _cells(self, name: str, rows: list[Any]) -> pl.Series:
        values = list(map(self._getters[name], rows)) if name in self._getters else [None] * len(rows)
        return pl.Series(values, dtype=pl.Float64) if name in self._numeric else _column(values)


def _objects(texts: list[bytes], first_line: int) -> tuple[dict[int, dict[str, Any]], dict[int, str]]:
    """Return the objects, and the faults of the other lines that are not blank, each by line."""
    objects, broken = {}, {}
    for line, text in enumerate(texts, first_line):
        try:
            try:
                objects[line] = _decode(text)
            except msgspec.DecodeError:
                # Python's json module writes NaN and Infinity, which only it reads.
                objects[line] = _decode(msgspec.json.encode(json.loads(text.decode())))
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            if text.strip():
                broken[line] = f"it is not a JSON object ({error})"
    return objects, broken


def _is_branch(path: str, value: object) -> bool:
    return isinstance(value, dict) and len(path) < _MAX_PATH


def _leaves(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if _is_branch(path := prefix + name, value):
            yield from _leaves(value, f"{path}.")
        else:
            yield path, value


def _column(values: list[Any]) -> pl.Series:
    """Return a column of one type if it is one, or else as text, which is read cell by cell later."""
    kinds = set(map(type, values)) - {type(None)}
    if bool in kinds and kinds & {int, float}:
        return _column([int(value) if type(value) is bool else value for value in values])
    for allowed, dtype in (
        ({int}, pl.Int64),
        ({int, float}, pl.Float64),
        ({str}, pl.String),
        ({bool}, pl.Boolean),
    ):
        if kinds <= allowed:
            with suppress(OverflowError, TypeError):
                return pl.Series(values, dtype=dtype)
    return pl.Series([None if value is None else _as_text(value) for value in values], dtype=pl.String)


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "..." if isinstance(value, list | dict) else str(value)
