"""Two daemons judge one long feed, in which keys come and go and 1% of the lines are malformed.

One is never interrupted, and its memory is watched. The other is killed again and again. They must end with
the same alerts and the same state. Run it as `python -m tests.soak [EVENTS]`.
"""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import yaml
from prometheus_client.parser import text_string_to_metric_families

from monitor.plant import CHANNELS, Plant
from tests.kafka.broker import free_port
from tests.kafka.site import COMMAND, ROOT
from tests.servers import fetch, wait_until

HEADER = ",".join(["time", "machine", *CHANNELS]).encode() + b"\n"
MALFORMED = [
    "2026-01-01T00:00:00Z,pump-1,3",
    "never,pump-1" + ",1" * len(CHANNELS),
    "2026-01-01T00:00:00Z," + ",1" * len(CHANNELS),
    "2026-01-01T00:00:00Z,pump-1" + ",#N/V" * len(CHANNELS),
    "\0\x1b[2Jÿ{",
]
PARTS = 40
"""Each round is written in this many parts."""
MAX_GROWTH_MB = 8
"""From rounds 3 to 5 to rounds 8 to 10. Readings vary by a few MB; the first two rounds fill the status
page's journal and make room for the keys that overlap."""


class Feed:
    """Six keys stay throughout. The others are replaced in each round."""

    def __init__(self, keys, seconds):
        self.plant, self.seconds, self.rng = Plant(keys), seconds, np.random.default_rng(0)
        self.events = self.malformed = 0

    def round(self, number):
        self.plant.names[6:] = [f"pump-{i}-{number}" for i in range(7, len(self.plant.names) + 1)]
        for _ in range(PARTS):
            frame = self.plant.take(self.seconds // PARTS)
            text = frame.write_csv(include_header=False, datetime_format="%Y-%m-%dT%H:%M:%SZ")
            lines = pl.Series([text]).str.split("\n").explode()[:-1]
            places = np.flatnonzero(self.rng.random(len(lines)) < 0.01)
            junk = pl.Series(MALFORMED).gather(self.rng.integers(len(MALFORMED), size=len(places)))
            lines.scatter(places, lines.gather(places) + "\n" + junk)
            self.events, self.malformed = self.events + len(frame), self.malformed + len(places)
            yield lines.str.join("\n").item().encode() + b"\n"


class Daemon:
    def __init__(self, folder, source, **settings):
        folder.mkdir()
        self.folder, self.port, self.process = folder, free_port(), None
        settings |= {
            "source": {"file": source},
            "events": {"key": "machine", "time": "time", "channels": CHANNELS},
            "sinks": [{"file": {"path": str(folder / "alerts.jsonl")}}],
            "http": {"listen": f"127.0.0.1:{self.port}", "metric_keys": 0},
        }
        (folder / "c.yaml").write_text(yaml.safe_dump(settings))

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = [*COMMAND, "run", self.folder / "c.yaml"]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log, cwd=ROOT)

    def metric(self, name):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
        families = text_string_to_metric_families(fetch(f"http://127.0.0.1:{self.port}/metrics")[1])
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def end(self, how):
        self.process.send_signal(how)
        self.process.stdin.close()
        return self.process.wait(120)

    def close(self):
        if self.process:
            self.end(signal.SIGKILL)

    def alerts(self):
        """Each key's alerts in order, without repeats, lines cut by a kill, and the effects of expiry."""
        found = {}
        for line in dict.fromkeys((self.folder / "alerts.jsonl").read_text().splitlines()):
            if line.endswith("]}") and "no longer watched" not in line:
                found.setdefault(json.loads(line)["key"], []).append(line)
        return found

    def states(self):
        with closing(sqlite3.connect(self.folder / "c.state.db")) as db:
            rows = db.execute("SELECT key, state FROM keys").fetchall()
        return {key: msgspec.msgpack.decode(blob)["engine"] for key, blob in rows}


def trickle_until_expiry(daemon, part, keys):
    """Keys expire only while the daemon is caught up. Those that stay must hear something meanwhile."""
    lines, pipe = part.splitlines(keepends=True), daemon.process.stdin
    for start in range(0, len(lines), keys):
        pipe.write(b"".join(lines[start : start + keys]))
        pipe.flush()
        time.sleep(0.3)
        if start > keys and daemon.metric("ratiowatch_keys") == keys:
            break
    pipe.write(b"".join(lines[start + keys :]))


def run_steadily(daemon, feed, rounds):
    """Return the megabytes held after each round."""
    daemon.start()
    pipe, megabytes = daemon.process.stdin, []
    pipe.write(HEADER)
    for number in range(rounds):
        parts = feed.round(number)
        if number:
            trickle_until_expiry(daemon, next(parts), len(feed.plant.names))
        pipe.writelines(parts)
        pipe.flush()
        wait_until(lambda: daemon.metric("ratiowatch_events_total") == feed.events)
        megabytes.append(daemon.metric("process_resident_memory_bytes") / 1e6)
    assert daemon.metric("ratiowatch_rejected_total") == feed.malformed
    assert daemon.end(signal.SIGTERM) == 0
    return megabytes


def run_with_kills(daemon, feed, rounds, kills):
    """Each round is a file of its own, which grows while it is read."""
    chance = random.Random(0)
    for number in range(rounds):
        doomed = chance.sample(range(PARTS), kills)
        with (daemon.folder / "in.csv").open("wb", buffering=0) as file:
            file.write(HEADER)
            daemon.start()
            for index, part in enumerate(feed.round(number)):
                file.write(part)
                if index in doomed:
                    wait_until(lambda: daemon.metric("ratiowatch_events_total"))
                    time.sleep(chance.random() * min(2, feed.seconds / 20_000))
                    assert daemon.end(signal.SIGKILL) == -signal.SIGKILL
                    daemon.start()
        # Only a poll that began after the last write can vouch for the whole file.
        for _ in range(2):
            time.sleep(0.2)
            wait_until(lambda: daemon.metric("ratiowatch_caught_up"), timeout_s=600)
        assert daemon.end(signal.SIGTERM) == 0


def soak(folder, *, keys, seconds, rounds, kills, checkpoint_every):
    """Return the number of alerts, and the steady daemon's megabytes after each round."""
    followed = {"path": str(folder / "killed" / "in.csv"), "follow": True}
    with (
        closing(Daemon(folder / "steady", {"path": "-"}, keys={"expire_after": "3s"})) as steady,
        closing(Daemon(folder / "killed", followed, state={"checkpoint_every": checkpoint_every})) as killed,
        ThreadPoolExecutor() as pool,
    ):
        killing = pool.submit(run_with_kills, killed, Feed(keys, seconds), rounds, kills)
        megabytes = run_steadily(steady, Feed(keys, seconds), rounds)
        killing.result()
    expected, found = steady.states(), killed.states()
    assert (len(expected), len(found)) == (keys, 6 + rounds * (keys - 6))
    assert [key for key, state in expected.items() if found[key] != state] == []
    assert killed.alerts() == steady.alerts()
    return sum(map(len, steady.alerts().values())), megabytes


def main(events=100_000_000, keys=100, rounds=10, kills=5):
    os.environ["POLARS_MAX_THREADS"] = "1"
    seconds, began = events // keys // rounds, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        alerts, megabytes = soak(
            Path(folder), keys=keys, seconds=seconds, rounds=rounds, kills=kills, checkpoint_every="500ms"
        )
    print(f"{events:,} events and {rounds * kills} kills in {time.monotonic() - began:.0f} s")
    print(f"Both daemons gave the same {alerts:,} alerts, and the same state for the last {keys} keys.")
    print("MB after each round:", *map(round, megabytes))
    growth = np.mean(megabytes[-3:]) - np.mean(megabytes[2:5])
    print(f"Growth between rounds 3 to 5 and the last three: {growth:.1f} MB (at most {MAX_GROWTH_MB})")
    assert growth <= MAX_GROWTH_MB, "Memory grew."


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
