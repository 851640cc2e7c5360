"""`ratiowatch run` on a real broker: throughput, alert latency, memory, and two workers against one.

The feed is the simulated plant as JSON, 8 channels. The detector and the checkpoints are at their defaults.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import confluent_kafka
import kafka
import numpy as np

from monitor.kafka.clients.base import POLL_RECORDS
from monitor.kafka.clients.kafka_python import FETCHING
from monitor.plant import CHANNELS, START, Plant
from tests.kafka.broker import missing_tools, running_broker
from tests.kafka.site import Site
from tests.servers import wait_until

TARGETS = {"kafka-python": 0.60, "confluent-kafka": 0.25}
KEYS, MANY_KEYS, PARTITIONS = 1000, 10_000, 8
LEARNED = 1100
"""Seconds of the plant by which every key has learned."""
BACKLOG = 12_000
TIMED_S = 33
"""Longer than the checkpoint interval."""
SETTINGS = {"events": {"key": "machine", "time": "time", "channels": CHANNELS}, "detector": None}


@contextmanager
def benchmark_site():
    """Topics on a new broker. Without the means for one, the benchmark ends."""
    if missing_tools() or sys.platform != "linux":
        print("Skipped: this benchmark needs Linux, Java 17 and Maven.")
        sys.exit()
    with (
        running_broker(heap="1g") as broker,
        tempfile.TemporaryDirectory() as folder,
        closing(Site(broker, "confluent-kafka", Path(folder))) as site,
    ):
        yield site


def messages(plant, seconds):
    """Yield the keys and the values of each hundred thousand events or so."""
    step = max(1, 100_000 // len(plant.names))
    for start in range(0, seconds, step):
        frame = plant.take(min(step, seconds - start))
        frame = frame.with_columns(frame["time"].dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
        yield frame["machine"].to_list(), frame.write_ndjson().encode().splitlines()


class Feed:
    def __init__(self, site, keys):
        self.site, self.plant, self.count = site, Plant(keys), 0
        site.create(PARTITIONS)
        self.producer = confluent_kafka.Producer(
            {"bootstrap.servers": site.broker.servers, "queue.buffering.max.messages": 0}
        )

    def send(self, keys, values):
        produce, topic = self.producer.produce, self.site.topic
        for key, value in zip(keys, values, strict=True):
            produce(topic, value, key)
        self.producer.poll(0)
        self.count += len(keys)

    def add(self, seconds):
        for keys, values in messages(self.plant, seconds):
            self.send(keys, values)
            self.producer.flush()


def start(feed, client, group):
    source = {"client": client, "group_id": f"{feed.site.group}-{group}", "session_timeout": "15s"}
    sinks = [{"kafka": {"topic": f"{feed.site.group}-alerts"}}]
    # Without series for each key, or our own frequent scrapes would be timed.
    return feed.site.process(kafka=source, sinks=sinks, http={"metric_keys": 0}, **SETTINGS)


def cpu_s(worker):
    fields = Path(f"/proc/{worker.popen.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def judged(workers):
    return sum(worker.total("events_total") for worker in workers)


def wait_for(worker, count):
    wait_until(lambda: judged([worker]) >= count, lambda: time.sleep(0.25))


def catch_up(worker):
    wait_until(lambda: worker.total("caught_up"), lambda: time.sleep(0.5), timeout_s=900)


def bare_rate(servers, topic, client, count):
    """Messages per CPU-second of a consumer that does nothing with them, tuned for speed."""
    if client == "kafka-python":
        consumer = kafka.KafkaConsumer(bootstrap_servers=servers, metrics_enabled=False, **FETCHING)
        consumer.assign([kafka.TopicPartition(topic, number) for number in range(PARTITIONS)])
        consumer.seek_to_beginning()

        def poll():
            return sum(map(len, consumer.poll(100).values()))
    else:
        settings = {"group.id": "bare", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        consumer = confluent_kafka.Consumer({"bootstrap.servers": servers} | settings)
        consumer.assign([confluent_kafka.TopicPartition(topic, number, 0) for number in range(PARTITIONS)])

        def poll():
            return len(consumer.consume(POLL_RECORDS, 0.1))

    began, read = time.process_time(), 0
    while read < count:
        read += poll()
    return read / (time.process_time() - began)


def measure_bare(feed, client):
    """In a fresh process, and with the daemon's garbage collection, so that neither side is favoured."""
    call = f"bare_rate({feed.site.broker.servers!r}, {feed.site.topic!r}, {client!r}, 2_000_000)"
    code = (
        f"import gc; from benchmarks.bench_daemon import bare_rate; gc.set_threshold(100_000); print({call})"
    )
    return float(subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout)


def throughput(feed, client, count, seconds):
    """Return events per CPU-second and per second, while `count` workers drain a backlog."""
    workers = [start(feed, client, f"{client}-{count}") for _ in range(count)]
    for worker in workers:
        worker.wait_for_shards(PARTITIONS // count)

    def learned():
        return sum(s.value for w in workers for s in w.samples("keys") if s.labels["state"] != "learning")

    wait_until(lambda: learned() == KEYS, lambda: time.sleep(0.25), timeout_s=900)
    before, began, cpu = judged(workers), time.monotonic(), sum(map(cpu_s, workers))
    wait_until(
        lambda: time.monotonic() > began + seconds or judged(workers) >= feed.count, lambda: time.sleep(0.5)
    )
    events = judged(workers) - before
    rates = events / (sum(map(cpu_s, workers)) - cpu), events / (time.monotonic() - began)
    for worker in workers:
        worker.stop()
    return rates


def latencies_ms(feed, worker, rate):
    """From handing the deciding event to the producer, to reading its alert from the alert topic."""
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": feed.site.broker.servers, "group.id": "latency", "fetch.wait.max.ms": 100}
    )
    topic = f"{feed.site.group}-alerts"
    ends = feed.site.admin.offsets(feed.site.partitions(topic), end=True)
    consumer.assign([confluent_kafka.TopicPartition(*partition, end) for partition, end in ends.items()])
    first_second, sent_at, received = feed.plant.second, [], []
    chunks = list(messages(feed.plant, int(rate * TIMED_S / KEYS)))
    goal = judged([worker]) + sum(len(keys) for keys, _ in chunks)
    done = threading.Event()
    gc.freeze()  # Or a search of those millions of messages would hold up the listener.

    def listen():
        while not done.is_set():
            received.extend((time.monotonic(), message.value()) for message in consumer.consume(1000, 0.005))

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    began = time.monotonic()
    for keys, values in chunks:
        for at in range(0, len(keys), KEYS):
            time.sleep(max(0, began + len(sent_at) * KEYS / rate - time.monotonic()))
            sent_at.append(time.monotonic())
            feed.send(keys[at : at + KEYS], values[at : at + KEYS])
    feed.producer.flush()
    achieved = len(sent_at) * KEYS / (time.monotonic() - began)
    wait_for(worker, goal)
    time.sleep(1)
    done.set()
    listener.join()
    consumer.close()
    seconds = [
        (at, (datetime.fromisoformat(json.loads(value)["time"]) - START).total_seconds())
        for at, value in received
    ]
    return np.array(
        [at - sent_at[int(s) - first_second] for at, s in seconds if s >= first_second]
    ) * 1000, achieved


def speed(site):
    feed = Feed(site, KEYS)
    feed.add(BACKLOG)
    half_loads = {}
    for client, target in TARGETS.items():
        bare = measure_bare(feed, client)
        one_cpu, one = throughput(feed, client, 1, TIMED_S)
        bare = (bare + measure_bare(feed, client)) / 2  # A shared machine's speed drifts.
        two_cpu, two = throughput(feed, client, 2, TIMED_S / 3)
        half_loads[client] = one_cpu / 2
        share = f"{one_cpu / bare:.1%} of bare (target {target:.0%})"
        print(f"{client}, {KEYS:,} keys: per CPU-second, and per second")
        print(f"  bare consumer {bare:>10,.0f}")
        print(f"  one worker    {one_cpu:>10,.0f} {one:>10,.0f}  {share}")
        print(f"  two workers   {two_cpu:>10,.0f} {two:>10,.0f}  {two / one:.2f} times one worker")
    for client in reversed(TARGETS):
        # Both carry on from the state that has least of the backlog left to read.
        worker = start(feed, client, "confluent-kafka-1")
        catch_up(worker)
        delays, load = latencies_ms(feed, worker, half_loads[client])
        worker.stop()
        median, high = np.percentile(delays, [50, 99])
        print(f"{client}, at {load:,.0f} events a second, {len(delays):,} alerts")
        print(f"  half leave within {median:.0f} ms, and 99% within {high:.0f} ms (target 250)")


def peak_kb(feed, client):
    """Start, catch up, change every key, save and stop. Return the peak memory and the time to catch up."""
    began = time.monotonic()
    worker = start(feed, client, f"memory-{len(feed.plant.names)}")
    catch_up(worker)
    seconds = time.monotonic() - began
    goal = judged([worker]) + len(feed.plant.names)
    feed.add(1)
    wait_for(worker, goal)
    # Read until it exits. The figure that wait4 gives would count this process, from which it was forked.
    status, peak = Path(f"/proc/{worker.popen.pid}/status"), 0
    worker.popen.terminate()
    while line := status.read_text().partition("VmHWM:")[2]:
        peak = int(line.split()[0])
        time.sleep(0.02)
    worker.stop()
    return peak, seconds


def memory(site):
    small = Feed(site, PARTITIONS)
    small.add(LEARNED)
    base = min(peak_kb(small, client)[0] for client in TARGETS)
    site.topic += "-many"
    feed = Feed(site, MANY_KEYS)
    feed.add(LEARNED)
    print(f"{MANY_KEYS:,} keys: peak memory above the {base / 1024:.0f} MB of a worker with a few")
    for client, what in [("confluent-kafka", "learns"), *((client, "loads") for client in TARGETS)]:
        peak, seconds = peak_kb(feed, client)
        print(f"  {(peak - base) / MANY_KEYS:.0f} KB a key (target 100): {client} {what} in {seconds:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "memory"])
    only = parser.parse_args().only
    for part in (speed, memory):
        if only in (None, part.__name__):
            with benchmark_site() as site:
                part(site)


if __name__ == "__main__":
    main()
