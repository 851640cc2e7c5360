"""One test's topics, its workers, and the answer that `replay` gives for the same events."""

import io
import json
import subprocess
import sys
import uuid
from contextlib import closing, redirect_stdout
from pathlib import Path

import numpy as np
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from monitor.cli import main
from monitor.config.loader import load_config
from monitor.kafka.clients import open_client
from monitor.kafka.clients.base import Message, Partition
from monitor.kafka.config import Connection
from monitor.kafka.publisher import Publisher
from monitor.pipeline.daemon import kafka_loop
from monitor.pipeline.rejections import Rejections
from tests.kafka.broker import free_port
from tests.servers import fetch, wait_until

COMMAND = [sys.executable, "-c", "from monitor.cli import main; main()"]
ROOT = Path(__file__).parents[2]


def events(start, stop, machines=6):
    """One event a second from each machine. Once they have learned, they take turns to have a plain fault."""
    made = []
    for second in range(start, stop):
        noise = np.random.default_rng(second).normal(size=(machines, 2)).round(3).tolist()
        for number, (flow, temp) in enumerate(noise):
            faulty = second >= 250 and (second + 30 * number) % 200 < 25
            flow += 30 - 12 * faulty
            made.append(
                {"machine": f"m{number}", "ts": 1_767_225_600 + second, "flow": flow, "temp": 70 + temp}
            )
    return made


def distinct(alerts):
    return {json.dumps(alert, sort_keys=True) for alert in alerts if alert["kind"] != "silent"}


class Site:
    def __init__(self, broker, client, folder):
        self.broker, self.folder = broker, folder
        self.group = f"g{uuid.uuid4().hex[:8]}"
        self.topic = f"{self.group}-sensors"
        self.connection = {"bootstrap_servers": broker.servers, "client": client}
        self.client = open_client(Connection(**self.connection))
        self.admin = self.client.admin()
        self.publisher = Publisher(self.client)
        self.workers = []

    def create(self, partitions=2, topic=None, **settings):
        self.admin.create(topic := topic or self.topic, partitions, settings)
        wait_until(lambda: self.admin.describe([topic]))

    def produce(
        self, items, topic=None, partition=lambda item: None, key=lambda item: item["machine"].encode()
    ):
        topic = topic or self.topic
        self.publisher.write(Message(topic, key(i), json.dumps(i).encode(), partition(i)) for i in items)

    def partitions(self, topic):
        info = self.admin.describe([topic]).get(topic)
        return [Partition(topic, number) for number in range(info.partitions if info else 0)]

    def read(self, topic):
        """Return the key and the value of every record, and the record itself."""
        partitions, found = self.partitions(topic), []
        starts, ends = (self.admin.offsets(partitions, end=end) for end in (False, True))
        if starts == ends:
            return found
        with closing(self.client.reader(self.group)) as reader:

            def step():
                records = reader.poll(0.05)
                found.extend(zip(records.keys(), records.values, records.raw, strict=True))

            reader.assign(starts)
            wait_until(lambda: all(reader.positions().get(p, starts[p]) >= ends[p] for p in ends), step)
        return found

    def config(self, kafka=None, **sections):
        source = {"topics": [self.topic], "group_id": self.group, "session_timeout": "4s"}
        settings = {
            "source": {"kafka": self.connection | source | (kafka or {})},
            "events": {"key": "machine", "time": "ts", "channels": ["flow", "temp"]},
            "detector": {"reference": 200},
            "sinks": [{"file": {"path": str(self.folder / "alerts.jsonl")}}],
        } | sections
        settings["http"] = {"listen": f"127.0.0.1:{free_port()}"} | sections.get("http", {})
        path = self.folder / f"worker-{len(self.workers)}.yaml"
        path.write_text(yaml.safe_dump({name: value for name, value in settings.items() if value}))
        return path

    def worker(self, **settings):
        self.workers.append(Inline(self.config(**settings)))
        return self.workers[-1]

    def process(self, **settings):
        self.workers.append(Process(self.config(**settings)))
        return self.workers[-1]

    def alerts(self):
        return [json.loads(line) for line in (self.folder / "alerts.jsonl").read_text().splitlines()]

    def replayed(self, items):
        data, output = self.folder / "events.jsonl", self.folder / "replayed.jsonl"
        data.write_text("".join(f"{json.dumps(item)}\n" for item in items))
        with pytest.raises(SystemExit, match="0"), redirect_stdout(io.StringIO()):
            main(["replay", str(data), "--config", str(self.config()), "--alerts", str(output)])
        alerts = distinct(map(json.loads, output.read_text().splitlines()))
        assert len(alerts) >= 6
        return alerts

    def close(self):
        for worker in self.workers:
            worker.end()
        self.publisher.close()
        self.admin.close()


class Inline:
    """A worker whose loop the test turns itself."""

    def __init__(self, path):
        config = load_config(path)
        self.rejections = Rejections()
        self.loop, self.source = kafka_loop(config, config.source.kafka, self.rejections)
        self.stopped = False

    def until(self, condition):
        return wait_until(condition, self.loop.step)

    def judge(self, count):
        """Run until `count` events are judged and nothing is left to read."""
        self.until(lambda: self.events >= count and self.source.caught_up)
        assert self.events == count
        return self

    @property
    def events(self):
        return sum(self.loop.events.values())

    def stop(self):
        self.stopped = True
        self.loop.sinks.close()
        assert self.source.close()

    def crash(self):
        """Leave the group without saving."""
        self.stopped = True
        self.loop.sinks.close()
        self.source.worker._connections.close()

    def end(self):
        if not self.stopped:
            self.loop.sinks.close()
            self.source.close()


class Process:
    """`ratiowatch run`, as a process of its own."""

    def __init__(self, path):
        self.url = f"http://{load_config(path).http.listen}"
        self.log = path.with_suffix(".log")
        with self.log.open("w") as output:
            self.popen = subprocess.Popen([*COMMAND, "run", path], stderr=output, cwd=ROOT)

    def samples(self, name):
        assert self.popen.poll() is None, self.log.read_text()
        families = text_string_to_metric_families(fetch(f"{self.url}/metrics")[1])
        return [s for family in families for s in family.samples if s.name == f"ratiowatch_{name}"]

    def total(self, name):
        return sum(sample.value for sample in self.samples(name))

    def wait_for_shards(self, count):
        wait_until(lambda: self.total("kafka_shards") == count and self.total("kafka_ready"))

    def stop(self):
        self.popen.terminate()
        assert self.popen.wait(60) == 0, self.log.read_text()

    def end(self):
        if self.popen.poll() != 0:
            print(f"--- {self.log.name}\n{self.log.read_text()}")
        self.popen.kill()
        self.popen.wait()
