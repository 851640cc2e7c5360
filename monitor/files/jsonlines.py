"""Rows from JSON Lines. Nested fields become columns named by their path, such as `fields.temp`."""

import json
import logging
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitor.errors import UserError
from monitor.files.table import MAX_COLUMNS, Chunk

log = logging.getLogger(__name__)

_MAX_DEPTH = 16
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class JsonLinesParser:
    def __init__(self) -> None:
        self._used: Collection[str] | None = None
        self._seen: set[str] = set()

    def expect(self, used: Collection[str], numeric: Collection[str]) -> None:
        self._used = used

    def parse(self, data: bytes, first_line: int, final: bool) -> tuple[Chunk, int]:
        texts = data.split(b"\n")[:-1]
        rows, lines, broken = [], [], []
        for line, text in enumerate(texts, first_line):
            try:
                try:
                    row = _decode(text)
                except msgspec.DecodeError:
                    # Python's json module writes NaN and Infinity, which only it reads.
                    row = _decode(msgspec.json.encode(json.loads(text.decode())))
                rows.append(row)
                lines.append(line)
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                if text.strip():
                    broken.append((line, f"it is not a JSON object ({error})"))
        if data.count(b"{") > len(rows):
            rows = list(map(_flatten, rows))
        frame = pl.DataFrame({name: _column([row.get(name) for row in rows]) for name in self._names(rows)})
        if not frame.width:
            broken, lines = sorted([*broken, *((line, "it has no fields") for line in lines)]), []
        return Chunk(frame, np.array(lines, np.int64), broken), len(texts)

    def _names(self, rows: list[dict[str, Any]]) -> Collection[str]:
        if self._used is None:
            names = dict.fromkeys(name for row in rows for name in row)
            if len(names) > MAX_COLUMNS:
                raise UserError(f"it has {len(names):,} different fields, and the limit is {MAX_COLUMNS:,}.")
            self._seen.update(names)
            return names
        new = set().union(*rows).difference(self._seen, self._used)
        for name in sorted(new)[: MAX_COLUMNS - len(self._seen)]:
            log.warning("The field %r is new, and is not watched.", name)
            self._seen.add(name)
        return self._used


def _flatten(row: dict[str, Any], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            flat |= _flatten(value, f"{prefix}{name}.", depth + 1)
        else:
            flat[prefix + name] = value
    return flat


def _column(values: list[Any]) -> pl.Series:
    """Return a column of one type if it is one, or else as text, which is read cell by cell later."""
    kinds = set(map(type, values)) - {type(None)}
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
