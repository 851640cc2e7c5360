"""Real processes, and everything that can happen to them."""

import json
import random
import signal
import threading
import time
from contextlib import contextmanager, suppress

from monitor.kafka.clients.base import KafkaFailure
from tests.kafka.site import distinct, events
from tests.servers import fetch, wait_until


@contextmanager
def steady_feed(site):
    """Keep events coming, through an outage too."""
    stopping = threading.Event()

    def feed():
        second = 0
        while not stopping.wait(0.1):
            with suppress(KafkaFailure):
                made = events(second, second + 10, machines=12)
                site.produce(event | {"ts": event["ts"] / 100} for event in made)
            second += 10

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        stopping.set()
        feeder.join()


def test_alerts_equal_replay_after_kills_rebalances_a_freeze_and_a_broker_restart(site, broker):
    site.replayed(events(0, 600))  # Compiles the engine once, for every process.
    site.create(4)
    alerts_topic = f"{site.group}-alerts"
    settings = {
        "sinks": [{"kafka": {"topic": alerts_topic}}],
        "state": {"checkpoint_every": "1s"},
        "keys": {"silent_after": "6s"},
    }
    moments = random.Random(site.client.name)

    def wait_for_work(worker):
        before = worker.total("events_total")
        wait_until(lambda: worker.total("events_total") > before)

    with steady_feed(site):
        for _ in range(2):
            victim = site.process(**settings)
            wait_for_work(victim)
            time.sleep(moments.uniform(0, 2))
            victim.popen.kill()

        first = site.process(**settings)
        first.wait_for_shards(4)
        second = site.process(**settings)
        second.wait_for_shards(2)
        first.wait_for_shards(2)
        keys = [
            {sample.labels["key"] for sample in worker.samples("key_state")} for worker in (first, second)
        ]
        assert keys[0].isdisjoint(keys[1]) and len(keys[0] | keys[1]) == 12

        first.popen.send_signal(signal.SIGSTOP)
        second.wait_for_shards(4)
        wait_for_work(second)
        first.popen.send_signal(signal.SIGCONT)
        second.wait_for_shards(2)
        first.wait_for_shards(2)

        second.stop()
        first.wait_for_shards(4)

        wait_for_work(first)
        broker.kill()
        try:
            time.sleep(7)  # An outage longer than silent_after.
            wait_until(lambda: fetch(f"{first.url}/readyz")[0] == 503)
            assert fetch(f"{first.url}/healthz")[0] == 200
            assert first.total("caught_up") == 0
            assert "silent" not in {sample.labels["kind"] for sample in first.samples("alerts_total")}
        finally:
            broker.start()
        first.wait_for_shards(4)
        wait_for_work(first)

    sent = [json.loads(value) for _, value, _ in site.read(site.topic)]
    # Each key's count lives in its state, so this shows that none lost, repeated or relearned anything.
    wait_until(
        lambda: first.total("key_events_total") >= len(sent) and not first.total("sink_waiting_alerts")
    )
    assert first.total("key_events_total") == len(sent)
    first.stop()
    assert distinct(json.loads(value) for _, value, _ in site.read(alerts_topic)) == site.replayed(sent)
    ends = site.admin.offsets(site.partitions(site.topic), end=True)
    assert ends.items() <= site.admin.committed(site.group).items()
