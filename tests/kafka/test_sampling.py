"""`init` and `check` on a real topic."""

import io
import json
from pathlib import Path

import fastavro
import pytest
import yaml

from monitor.kafka.clients.base import Message
from tests.cli.conftest import ratiowatch  # noqa: F401
from tests.kafka.site import ROOT, events
from tests.servers import web_server


def test_init_drafts_a_config_that_check_reads_the_topic_with(site, ratiowatch):  # noqa: F811
    site.create(3)
    config = site.config()
    assert "no messages" in ratiowatch("init", site.topic, "--config", config).err
    assert "Not sampled" in ratiowatch("check", config).out
    assert "has no topic absent" in ratiowatch("init", "absent", "--config", config).err

    site.produce(events(0, 50))
    assert ratiowatch("init", site.topic, "--config", config, "-o", "new.yaml").code == 0
    assert "key: machine" in Path("new.yaml").read_text()
    shown = ratiowatch("check", "new.yaml").out
    assert (
        "300 events of 6 machines, from 300 messages" in shown and "2026-01-01T00:00:49.000Z  flow=" in shown
    )
    assert site.partitions(f"{site.group}-state") == []


@pytest.mark.parametrize("client", ["kafka-python"])
def test_the_avro_example_reads_avro_as_init_does(site, ratiowatch):  # noqa: F811
    event = {"machine": "pump-1", "ts": 1767225600, "flow": 32.5, "pressure": 4.25}
    types = zip(event, ["string", "long", "double", "double"], strict=True)
    schema = {"type": "record", "name": "Reading", "fields": [{"name": n, "type": t} for n, t in types]}
    fastavro.schemaless_writer(body := io.BytesIO(), schema, event)
    site.create(1)
    site.publisher.write([Message(site.topic, None, b"\0\0\0\0\7" + body.getvalue())])
    with web_server() as registry:
        registry.replies["/schemas/ids/7"] = {"schema": json.dumps(schema)}
        example = yaml.safe_load((ROOT / "configs" / "kafka-avro.yaml").read_text())
        example["source"]["kafka"] |= site.connection | {
            "topics": [site.topic],
            "schema_registry": {"url": registry.url},
        }
        Path("example.yaml").write_text(yaml.safe_dump(example))
        places = ("--bootstrap-servers", site.broker.servers, "--schema-registry", registry.url)
        ratiowatch("init", site.topic, *places, "-o", "new.yaml")
        for config in ("example.yaml", "new.yaml"):
            assert (
                "pump-1  2026-01-01T00:00:00.000Z  flow=32.5, pressure=4.25"
                in ratiowatch("check", config).out
            )
