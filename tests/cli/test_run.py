import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest
import yaml

from tests.cli.pumps import pumps, read_alerts

COMMAND = [sys.executable, "-c", "from monitor.cli import main; main()"]


def write_config(path="in.csv", follow=False, **changes):
    config = {
        "source": {"file": {"path": path, "follow": follow}},
        "events": {"key": "pump", "time": "ts", "channels": ["flow", "temp"]},
        "detector": {"reference": 200},
        "sinks": [{"file": {"path": "live.jsonl"}}],
        "http": {"listen": "127.0.0.1:0"},
    }
    Path("c.yaml").write_text(yaml.safe_dump(config | changes))


@pytest.fixture
def recording(ratiowatch):
    """The bytes of a recording, and the alerts that `replay` finds in it."""
    write_config()
    pumps().write_csv("all.csv")
    ratiowatch("replay", "all.csv", "--config", "c.yaml", "--alerts", "all.jsonl")
    alerts = read_alerts("all.jsonl")
    assert {alert["status"] for alert in alerts} == {"firing", "resolved"}
    return Path("all.csv").read_bytes(), alerts


def test_restarts_continue_exactly(ratiowatch, recording):
    data, expected = recording
    lines = data.splitlines(keepends=True)
    for end in (2, 150, 403, 811, 811, 950, len(lines)):
        Path("in.csv").write_bytes(b"".join(lines[:end]))
        assert ratiowatch("run", "c.yaml").code == 0
    assert read_alerts("live.jsonl") == expected


def test_a_new_file_of_the_same_name_is_read_from_its_top(ratiowatch, recording):
    for part in (pumps()[:850], pumps()[850:]):
        part.write_csv("in.csv")
        result = ratiowatch("run", "c.yaml")
    assert "not the file that was being read" in result.err
    assert read_alerts("live.jsonl") == recording[1]


def test_a_finished_parquet_file_is_not_read_twice(ratiowatch, recording):
    write_config("in.parquet", follow=True)
    pumps().write_parquet("in.parquet")
    assert "after 1600 events" in ratiowatch("run", "c.yaml").err
    assert "after 0 events" in ratiowatch("run", "c.yaml").err
    assert read_alerts("live.jsonl") == recording[1]


def test_a_damaged_key_costs_only_that_key(ratiowatch, recording):
    pumps()[:700].write_csv("in.csv")
    ratiowatch("run", "c.yaml")
    with closing(sqlite3.connect("c.state.db")) as db, db:
        db.execute("UPDATE keys SET state = substr(state, 1, 100) WHERE key = 'a'")
    pumps().write_csv("in.csv")
    result = ratiowatch("run", "c.yaml")
    assert "'a' must learn again" in result.err
    found, expected = (
        [alert for alert in alerts if alert["key"] == "b"]
        for alerts in (read_alerts("live.jsonl"), recording[1])
    )
    assert found == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": None}, "source is missing"),
        ({"events": {}}, "channels"),
        ({"events": {"channels": ["flwo"]}}, "Did you mean 'flow'?"),
        ({"source": {"file": {"path": "absent.csv"}}}, "Cannot read absent.csv"),
        ({"state": {"path": "in.csv"}}, "is damaged"),
    ],
)
def test_mistakes_are_explained(ratiowatch, changes, message):
    pumps().write_csv("in.csv")
    write_config(**changes)
    result = ratiowatch("run", "c.yaml")
    assert result.code == 1
    assert message in result.err
    assert Path("in.csv").read_text() == pumps().write_csv()


@contextmanager
def daemon():
    with subprocess.Popen([*COMMAND, "run", "c.yaml"], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line.split()[-1] for line in process.stderr if "/metrics" in line)
        finally:
            process.kill()


def wait_for(url, text):
    deadline = time.monotonic() + 120
    while True:
        with urlopen(url) as reply:
            if text in reply.read().decode():
                return
        assert time.monotonic() < deadline, f"never saw {text}"
        time.sleep(0.05)


def test_follows_a_growing_file_through_a_kill_and_stops_cleanly(recording):
    data, expected = recording
    write_config(follow=True, state={"checkpoint_every": "100ms"})
    events_of_b = 'ratiowatch_key_events_total{equipment="default",key="b"} '
    cut = len(b"".join(data.splitlines(keepends=True)[:901])) + 9  # within the fault, and within a line
    with Path("in.csv").open("wb", buffering=0) as file:
        with daemon() as (_, url):
            file.write(data[:cut])
            wait_for(url, f"{events_of_b}450.0")
        with daemon() as (process, url):
            file.write(data[cut:])
            wait_for(url, f"{events_of_b}800.0")
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
    found = read_alerts("live.jsonl")
    assert [alert for index, alert in enumerate(found) if alert not in found[:index]] == expected


def test_reads_standard_input(recording):
    write_config("-")
    subprocess.run([*COMMAND, "run", "c.yaml"], input=recording[0], check=True, capture_output=True)
    assert read_alerts("live.jsonl") == recording[1]


def test_a_full_disk_is_explained_and_the_next_run_continues_from_the_last_state(ratiowatch, recording):
    pumps()[:100].write_csv("in.csv")
    ratiowatch("run", "c.yaml")
    before = Path("c.state.db").read_bytes()
    pumps().write_csv("in.csv")
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 8192},) * 2); "
    full = subprocess.run([*COMMAND[:2], limit + COMMAND[2], "run", "c.yaml"], capture_output=True, text=True)
    assert full.returncode == 1
    assert "Error: Cannot use the state file" in full.stderr and "the free space" in full.stderr
    assert "after 1500 events" in ratiowatch("run", "c.yaml").err
    assert read_alerts("live.jsonl") == recording[1] * 2
