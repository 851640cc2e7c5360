"""Avro in Confluent's framing: a zero byte, a four-byte schema id, then the record."""

import io
import json
import time
from typing import Any
from urllib.parse import quote

import fastavro
import msgspec

from monitor.endpoint import Endpoint, EndpointConfig, EndpointError
from monitor.messages.fields import Unusable

_FORGET_FAILURES_S = 60.0


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] = []


class Registry:
    """Raises `EndpointError` while the registry is down: such messages are good, and must wait for it."""

    def __init__(self, config: EndpointConfig) -> None:
        self._endpoint = Endpoint(config)
        self._schemas: dict[int, Any] = {}
        self._failures: dict[int, str] = {}
        self._forget_at = 0.0

    def parse(self, message: bytes) -> Any:
        schema = self._schema(int.from_bytes(message[1:5]))
        try:
            return fastavro.schemaless_reader(io.BytesIO(message[5:]), schema)
        except Exception as error:  # fastavro meets damage with errors of a dozen types.
            raise Unusable("undecodable", f"it does not fit its Avro schema ({error!r})") from None

    def _schema(self, number: int) -> Any:
        if number in self._schemas:
            return self._schemas[number]
        if time.monotonic() > self._forget_at:
            self._failures, self._forget_at = {}, time.monotonic() + _FORGET_FAILURES_S
        if number not in self._failures:
            try:
                self._schemas[number] = self._fetch(f"/schemas/ids/{number}", {}, set())
                return self._schemas[number]
            except EndpointError as error:
                if error.status not in (400, 404):
                    raise EndpointError(f"the schema registry failed: {error}") from None
                self._failures[number] = "is not in the registry"
            except Exception as error:
                self._failures[number] = f"is not an Avro schema ({error})"
        raise Unusable("unknown_schema", f"its schema, {number}, {self._failures[number]}")

    def _fetch(self, path: str, named: dict[str, Any], fetched: set[str]) -> Any:
        try:
            entry = msgspec.json.decode(self._endpoint.call(path), type=_Entry)
        except msgspec.DecodeError:
            raise EndpointError("its reply holds no schema") from None
        if entry.schema_type != "AVRO":
            raise ValueError(f"it is {entry.schema_type}")
        for reference in entry.references:
            path = f"/subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
            if path not in fetched:
                fetched.add(path)
                self._fetch(path, named, fetched)
        return fastavro.parse_schema(json.loads(entry.schema), named)
