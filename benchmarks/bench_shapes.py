"""A worker on a real broker, for each shape of message and each client: events per CPU-second.

The events are the simulated plant's, 8 channels, and learning is included.
"""

import io
import json
import logging

import fastavro
import msgspec

from benchmarks.bench_daemon import TARGETS, Feed, benchmark_site
from benchmarks.report import heading, row, timed
from monitor.cli.process import collect_garbage_seldom
from monitor.plant import CHANNELS
from tests.servers import web_server

KEYS, FIRST_SECONDS, SECONDS = 100, 200, 4000
NAMED = {"key": "machine", "time": "timestamp", "channels": CHANNELS}
TYPES = {"machine": "string", "timestamp": "long"} | dict.fromkeys(CHANNELS, "double")
AVRO = {"type": "record", "name": "Pump", "fields": [{"name": n, "type": t} for n, t in TYPES.items()]}
CONNECT = {"type": "struct", "fields": [{"field": n, "type": t, "optional": False} for n, t in TYPES.items()]}
PARSED_AVRO = fastavro.parse_schema(AVRO)


def readings(event):
    return {name: event[name] for name in CHANNELS}


def nested(event):
    return {"device": {"id": event["machine"]}, "timestamp": event["timestamp"], "data": readings(event)}


def telegraf(event):
    tags = {"machine": event["machine"]}
    return {"fields": readings(event), "name": "pump", "tags": tags, "timestamp": event["timestamp"]}


def tags(event):
    common = {"machine": event["machine"], "timestamp": event["timestamp"], "quality": 192}
    return [common | {"tag": name, "value": event[name]} for name in CHANNELS]


def avro(event):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, PARSED_AVRO, event)
    return b"\0\0\0\0\1" + body.getvalue()


# name: (the messages for some events of one machine, the settings of `events`)
SHAPES = {
    "flat JSON": (list, NAMED),
    "flat JSON, 1% more malformed": (lambda events: [*events, b'{"machine":'], NAMED),
    "flat JSON, repartitioned": (list, NAMED),
    "nested JSON": (
        lambda events: map(nested, events),
        NAMED | {"key": "device.id", "channels": [f"data.{name}" for name in CHANNELS]},
    ),
    "Telegraf": (lambda events: map(telegraf, events), NAMED | {"match": {"name": "pump"}}),
    "Telegraf, batches of 100": (lambda events: [{"metrics": list(map(telegraf, events))}], NAMED),
    "Kafka Connect": (lambda events: ({"schema": CONNECT, "payload": event} for event in events), NAMED),
    "one tag a message": (
        lambda events: (message for event in events for message in tags(event)),
        NAMED | {"tags": {"quality": "quality"}},
    ),
    "Avro": (lambda events: map(avro, events), NAMED),
}


def fill(feed, shape, seconds):
    messages_of, _ = SHAPES[shape]
    for _ in range(seconds // 100):
        frame = feed.plant.take(100)
        frame = frame.with_columns(timestamp=frame["time"].dt.epoch("ms")).drop("time")
        for (machine,), events in frame.group_by("machine", maintain_order=True):
            messages = messages_of(events.to_dicts())
            values = [m if isinstance(m, bytes) else msgspec.json.encode(m) for m in messages]
            key = f"{machine}/{feed.plant.second}" if "repartitioned" in shape else machine
            feed.send([key] * len(values), values)
        feed.producer.flush()


def rate(site, client, shape, registry):
    """Time a backlog, once the worker has started up on the first few events."""
    site.topic = f"feed-{len(site.workers)}"
    feed = Feed(site, KEYS)
    fill(feed, shape, FIRST_SECONDS)
    source = {"client": client, "group_id": f"{site.topic}-group", "session_timeout": "15s"}
    source["schema_registry"] = {"url": registry}
    worker = site.worker(kafka=source, events=SHAPES[shape][1], detector=None).judge(KEYS * FIRST_SECONDS)
    fill(feed, shape, SECONDS)
    seconds, _ = timed(lambda: worker.until(lambda: worker.events == KEYS * feed.plant.second))
    worker.stop()
    return KEYS * SECONDS / seconds


def main():
    collect_garbage_seldom()
    logging.getLogger("monitor").setLevel(logging.ERROR)
    with benchmark_site() as site, web_server() as registry:
        registry.replies = {"/schemas/ids/1": {"schema": json.dumps(AVRO)}}
        heading(f"One worker, {KEYS} keys")
        for shape in SHAPES:
            for client in TARGETS:
                row(f"{shape}: {client}", rate(site, client, shape, registry.url), "events/s")


if __name__ == "__main__":
    main()
