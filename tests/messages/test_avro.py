import io
import json
from datetime import UTC, datetime

import fastavro
import pytest
from numpy.testing import assert_array_equal

from monitor.config.loader import parse_config
from monitor.endpoint import EndpointError
from monitor.messages.decoder import Decoder
from tests.messages.feed import CONFIGS, NEW_YEAR, records
from tests.servers import web_server

UNIT = {"type": "enum", "name": "Unit", "symbols": ["bar"]}


def schema(unit):
    time = {"type": "long", "logicalType": "timestamp-millis"}
    types = {"machine": "string", "ts": time, "flow": ["null", "double"], "pressure": "int", "unit": unit}
    return {"type": "record", "name": "Pump", "fields": [{"name": n, "type": t} for n, t in types.items()]}


def framed(number):
    body = io.BytesIO()
    record = {
        "machine": "p",
        "ts": datetime(2026, 1, 1, tzinfo=UTC),
        "flow": 32.1,
        "pressure": 4,
        "unit": "bar",
    }
    fastavro.schemaless_writer(body, schema(UNIT), record)
    return b"\0" + number.to_bytes(4) + body.getvalue()


def test_avro_is_read_by_its_schema_and_waits_for_a_registry_that_is_down():
    with web_server() as registry:
        reference = {"name": "Unit", "subject": "unit", "version": 1}
        registry.replies = {
            "/schemas/ids/7": {"schema": json.dumps(schema("Unit")), "references": [reference]},
            "/subjects/unit/versions/1": {"schema": json.dumps(UNIT)},
            "/schemas/ids/8": {"schema": "message Pump {}", "schemaType": "PROTOBUF"},
        }
        example = (CONFIGS / "kafka-avro.yaml").read_text().replace("http://127.0.0.1:8081", registry.url)
        decoder = Decoder(parse_config(example.encode()))
        batch = records(framed(7), framed(7)[:-6], framed(8), framed(9), framed(9), framed(7))
        registry.status = 503
        with pytest.raises(EndpointError, match="schema registry failed: HTTP status 503"):
            decoder.decode(batch)
        registry.status, registry.attempts = 200, 0
        [rows], problems, _ = decoder.decode(batch)
    assert (list(rows.keys), rows.values.tolist()) == (["p"] * 2, [[32.1, 4]] * 2)
    assert_array_equal(rows.times, [NEW_YEAR] * 2)
    assert [problem.reason for problem in problems.values()] == ["undecodable"] + ["unknown_schema"] * 3
    assert registry.attempts == 4
