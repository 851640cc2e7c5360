"""Saves this version's state for later versions to open: `python -m tests.released.save`.

Run it when a stored format changes. A folder that a release has shipped is never changed or removed.
"""

import shutil
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
import yaml

from monitor.config.loader import load_config
from monitor.control.commands import Command, Window
from monitor.control.desk import Desk
from monitor.pipeline.daemon import file_loop
from monitor.pipeline.rejections import Rejections
from tests.kafka.broker import running_broker
from tests.kafka.site import Site
from tests.servers import web_server

HERE = Path(__file__).parent
SAVED_AT = 330
"""The events that the key has had. Its fault began 30 earlier, and lasts 30 more."""
MUTE = Command("1", "mute", "pump", 1_767_225_600.0, Window(4e9, 4e9 + 3600, "overhaul"))


def readings():
    """Two faults: the one that is open in the saved state, and one to find afterwards."""
    values = np.random.default_rng(0).normal([32, 70], 0.3, (600, 2))
    values[300:360, 0] -= 6
    values[550:, 1] += 6
    return [(1_767_225_600 + second, *row) for second, row in enumerate(values.round(2).tolist())]


def tag_messages(csv):
    rows = [line.split(",") for line in csv.read_text().splitlines()[1:]]
    return [
        {"machine": key, "ts": int(ts), "tag": tag, "value": float(value)}
        for key, ts, *values in rows
        for tag, value in zip(("flow", "temp"), values, strict=True)
    ]


def settings(webhook, **events):
    return {
        "events": {"key": "machine", "time": "ts", "channels": ["flow", "temp"]} | events,
        "detector": {"reference": 200},
        "sinks": [{"webhook": {"url": webhook.url}}],
    }


def run_file(folder, webhook, commands=()):
    """Continue from `state.db` through `in.csv`, and return the loop."""
    source = {"file": {"path": str(folder / "in.csv"), "follow": False}}
    (folder / "c.yaml").write_text(yaml.safe_dump(settings(webhook) | {"source": source}))
    config = load_config(folder / "c.yaml")
    with file_loop(config, config.source.file, folder / "state.db", Rejections(), Desk()) as loop:
        while loop.step():
            pass
        loop.steward.obey(commands)
        loop.run()
    return loop


def main(scratch):
    folder = HERE / version("ratiowatch")
    folder.mkdir()
    lines = ["machine,ts,flow,temp\n", *("pump,{},{},{}\n".format(*row) for row in readings())]
    (folder / "in.csv").write_text("".join(lines))
    (scratch / "in.csv").write_text("".join(lines[: 1 + SAVED_AT]))
    with (
        web_server() as webhook,
        running_broker() as broker,
        closing(Site(broker, "kafka-python", scratch)) as site,
    ):
        webhook.status = 503  # So that an alert is still owed.
        run_file(scratch, webhook, [MUTE])
        shutil.copy(scratch / "state.db", folder)

        site.create(1)
        site.produce(tag_messages(folder / "in.csv")[: 2 * SAVED_AT + 1])  # So that a row is half built.
        worker = site.worker(**settings(webhook, tags={"every": "1s"})).judge(SAVED_AT)
        worker.loop.steward.obey([MUTE])
        worker.stop()
        records = {key: value for key, value, _ in site.read(f"{site.group}-state")}
        (folder / "state-topic.msgpack").write_bytes(msgspec.msgpack.encode(records))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
