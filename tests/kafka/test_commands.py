"""Operators' commands reach the worker that owns the key, and last."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor.control import desk
from monitor.control.commands import Command, Request
from monitor.kafka.clients.base import Message
from monitor.kafka.directory import Posted
from monitor.kafka.formats import pack
from tests.kafka.site import events
from tests.servers import wait_until
from tests.web.live import AUTHORISED, TOKEN, request

KEYS = [f"m{number}" for number in range(6)]


def to_learn(worker):
    status = worker.loop.fleet.monitors["default"].status()
    return dict(zip(status.keys, status.events_to_learn.tolist(), strict=True))


@pytest.mark.parametrize("client", ["kafka-python"])
def test_one_worker_takes_commands_for_all_and_they_outlive_a_kill(site, monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    settings = {"http": {"token": {"env": "TOKEN"}}, "state": {"checkpoint_every": "1h"}}
    site.create(2)
    site.produce(events(0, 240), partition=lambda event: int(event["machine"][1]) % 2)
    first, second = site.process(**settings), site.process(**settings)
    for worker in (first, second):
        worker.wait_for_shards(1)
    wait_until(lambda: [worker.total("key_events_total") for worker in (first, second)] == [720, 720])
    assert "1 of 2 shards" in request(first.url, "/api/fleet")[1]["scope"]

    body = {"action": "mute", "keys": KEYS, "duration": "1h"}
    outcomes = request(first.url, "/api/commands", body, AUTHORISED)[1]["outcomes"]
    assert "failed" not in [outcome["result"] for outcome in outcomes]
    wait_until(lambda: second.total("muted_keys") == 3)

    second.popen.kill()
    site.produce(events(240, 500), partition=lambda event: int(event["machine"][1]) % 2)
    wait_until(lambda: first.total("key_events_total") == 3000)
    assert first.total("muted_keys") == 6
    assert request(first.url, "/api/fleet")[1]["fleet"]["totals"]["incidents"] >= 6
    assert [alert for alert in site.alerts() if alert["severity"] != "info"] == []


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_a_command_waits_for_its_owner_and_is_obeyed_once_unless_stale(site):
    site.create(1)
    site.produce(events(0, 100))
    site.worker().judge(600).stop()
    site.produce(events(100, 240))
    control = f"{site.group}-control"

    def post(name, key, age_s):
        letter = Posted(Command(name, "relearn", key, issued - age_s))
        site.publisher.write([Message(control, f"command/{name}".encode(), pack(letter), 0)])

    def answered():
        latest = {key: value for key, value, _ in site.read(control)}
        return not any(value for key, value in latest.items() if key.startswith(b"command/"))

    issued = time.time()
    post("1", "m0", 0)
    post("2", "m1", 7200)
    worker = site.worker().judge(840)
    worker.until(answered)
    assert to_learn(worker) == dict.fromkeys(KEYS, 0) | {"m0": 200}
    worker.stop()

    post("1", "m0", 0)  # as if its owner had died between saving and answering
    site.produce(events(240, 245))
    worker = site.worker().judge(30)
    worker.until(answered)
    assert to_learn(worker)["m0"] == 195


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_command_finds_its_key_in_a_feed_that_is_repartitioned(site, monkeypatch):
    monkeypatch.setattr(desk, "_WAIT_S", 120)
    site.create(2)
    site.produce(events(0, 240), partition=lambda event: event["ts"] % 2)
    worker = site.worker().judge(1440)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(
            worker.source.desk.submit, Request(action="relearn", keys=[*KEYS, "absent"]).commands()
        )
        worker.until(reply.done)
    assert [outcome.result for outcome in reply.result()] == ["done"] * 6 + ["failed"]
    assert to_learn(worker) == dict.fromkeys(KEYS, 200)
