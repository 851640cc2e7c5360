"""However a feed is laid out over topics and partitions, each key's events reach one state, in order."""

from contextlib import closing

import numpy as np
import pytest
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition

from monitor.kafka.clients.base import Message
from tests.kafka.site import distinct, events
from tests.servers import wait_until


def operator(site):
    return closing(KafkaAdminClient(bootstrap_servers=site.broker.servers))


def produce_scattered(site, items, **placement):
    """A little at a time, as a live feed comes, so that the records' timestamps follow the events."""
    for start in range(0, len(items), 600):
        site.produce(items[start : start + 600], key=lambda _: None, **placement)


def test_a_feed_partitioned_by_machine_is_read_directly_whatever_its_partitioner(site):
    site.create(3)
    site.produce(sent := events(0, 600), key=lambda _: None, partition=lambda e: int(e["machine"][1]) % 3)
    worker = site.worker().judge(len(sent))
    assert not worker.source.worker.directory.scattered
    assert distinct(site.alerts()) == site.replayed(sent)


@pytest.mark.parametrize("scattered", [False, True])
def test_keys_that_fall_due_together_are_fitted_over_several_polls(site, monkeypatch, scattered):
    monkeypatch.setattr("monitor.kafka.worker._FITTING_S", 0.0005)
    site.create(6)
    sent = events(0, 400)
    placement = {"partition": lambda event: event["ts"] % 6 if scattered else int(event["machine"][1])}
    produce_scattered(site, sent[:1194], **placement)
    worker = site.worker().judge(1194)
    produce_scattered(site, sent[1194:], **placement)
    fitted, [monitor] = [0], worker.loop.fleet.monitors.values()
    worker.until(lambda: fitted.append((monitor.status().events_to_learn == 0).sum()) or fitted[-1] == 6)
    # Repartitioned events come in parcels for one shard, which are taken whole.
    shards = worker.source.shards
    assert max(np.diff(fitted)) <= max(len(shards.keys_of(shard)) for shard in shards.held.values()) < 6
    worker.judge(len(sent))
    assert worker.source.worker.directory.scattered == scattered
    assert distinct(site.alerts()) == site.replayed(sent)


def test_an_unkeyed_feed_is_repartitioned_for_two_workers_and_survives_a_restart(site, caplog):
    site.create(3)
    sent = events(0, 900)
    produce_scattered(site, sent[:2400], partition=lambda event: event["ts"] % 3)
    site.worker().judge(2400).stop()
    assert "reads its feed through the repartition topic" in caplog.text

    # Offsets that are set back make the router repeat itself, as a crash would.
    with operator(site) as admin:
        zero = {
            TopicPartition(*partition): OffsetAndMetadata(0, "", -1)
            for partition in site.partitions(site.topic)
        }
        admin.alter_group_offsets(site.group, zero)
    first, second = site.worker(), site.worker()

    def both(condition):
        first.until(lambda: second.loop.step() and condition())

    both(lambda: all(worker.source.caught_up and worker.source.shards.held for worker in (first, second)))
    produce_scattered(site, sent[2400:], partition=lambda event: event["ts"] % 3)
    both(lambda: first.events + second.events >= 3000)
    assert first.events and second.events and first.events + second.events == 3000
    assert distinct(site.alerts()) == site.replayed(sent)


def test_one_tag_messages_keyed_by_tag_become_the_rows_they_came_from(site):
    site.create(2)
    sent = events(0, 600)
    readings = [
        {"machine": e["machine"], "ts": e["ts"], "tag": tag, "value": e[tag]}
        for e in sent
        for tag in ("flow", "temp")
    ]
    settings = {"events": {"key": "machine", "time": "ts", "channels": ["flow", "temp"], "tags": {}}}
    by_tag = {"partition": lambda reading: int(reading["tag"] == "temp")}
    produce_scattered(site, readings[:3601], **by_tag)
    worker = site.worker(**settings).judge(1800)
    worker.until(
        lambda: any(not row.sent for row in worker.source.shards._assemblers["default"].open.values())
    )
    worker.stop()  # With half a row in hand.
    produce_scattered(site, readings[3601:], **by_tag)
    site.worker(**settings).judge(1800)
    assert distinct(site.alerts()) == site.replayed(sent)


def test_keys_keep_their_state_when_added_partitions_move_them(site):
    site.create(2)
    sent = events(0, 600)
    site.produce(sent[:1800], partition=lambda event: int(event["machine"][1]) % 2)
    worker = site.worker().judge(1800)
    with operator(site) as admin:
        admin.create_partitions({site.topic: 3})
    worker.until(lambda: len(site.partitions(site.topic)) == 3)
    site.publisher.close()  # It would go on with the partitions that it knew.
    site.produce(sent[1800:], partition=lambda event: int(event["machine"][1]) % 3)
    worker.judge(3600)
    assert distinct(site.alerts()) == site.replayed(sent)


def test_several_topics_hold_several_kinds_of_equipment(site):
    site.create(2)
    site.create(3, fans := f"{site.group}-fans")
    site.produce(sent := events(0, 450))
    site.produce([{"machine": e["machine"], "ts": e["ts"], "speed": e["temp"]} for e in sent], fans)
    common = {"key": "machine", "time": "ts"}
    equipment = {
        "pump": {
            "events": common | {"channels": ["flow", "temp"], "topics": [site.topic]},
            "detector": {"reference": 200},
        },
        "fan": {"events": common | {"channels": ["speed"], "topics": [fans]}},
    }
    worker = site.worker(
        kafka={"topics": [site.topic, fans]}, equipment=equipment, events=None, detector=None
    )
    assert worker.judge(5400).loop.events == {"pump": 2700, "fan": 2700}
    assert not worker.source.worker.directory.scattered
    assert {alert["key"] for alert in site.alerts()} == {f"pump/m{number}" for number in range(6)}
    assert worker.loop.fleet.monitors["fan"].status().events_to_learn.tolist() == [550] * 6


def test_records_lost_to_retention_and_a_topic_made_again_leave_state_whole(site, caplog):
    site.create(1)
    site.produce(events(0, 100))
    site.worker().judge(600).stop()
    site.produce(events(100, 200))
    with operator(site) as admin:
        admin.delete_records({TopicPartition(site.topic, 0): 900})
        worker = site.worker().judge(300)
        assert worker.source.worker.cursor.lost == 300
        assert "300 records of" in caplog.text
        worker.stop()

        admin.delete_topics([site.topic])
    wait_until(lambda: not site.partitions(site.topic))
    site.create(1)
    site.publisher.close()
    site.produce(events(200, 450))  # Past the offset that was saved for the old topic.
    worker = site.worker().judge(1500)
    assert worker.loop.fleet.monitors["default"].status().events.tolist() == [400] * 6


def test_start_latest_skips_only_what_came_before_the_first_start(site):
    site.create(2)
    site.produce(events(0, 10))
    site.worker(kafka={"start": "latest"}).judge(0).stop()
    site.produce(events(10, 30))
    site.worker(kafka={"start": "latest"}).judge(120)


def test_bad_messages_are_counted_and_dead_lettered_and_block_nothing(site, caplog):
    site.create(1)
    bad = [b"{not json"] * 50 + [None, b"[" * 100_000, b'{"machine": "m0", "ts": "soon", "flow": 1}']
    site.publisher.write(Message(site.topic, b"m0", value) for value in bad)
    site.produce(events(0, 10, machines=4))
    letters = f"{site.group}-dead"
    worker = site.worker(kafka={"dead_letter_topic": letters}, keys={"limit": 3}).judge(30)
    counts = {"undecodable": 50, "empty": 1, "too_deep": 1, "bad_time": 1, "too_many_keys": 10}
    assert worker.rejections.counts == counts
    assert caplog.text.count("it is not JSON") == 5
    found = site.read(letters)
    assert [value or None for _, value, _ in found] == bad
    headers = found[-1][2].headers
    headers = dict(headers() if callable(headers) else headers)
    assert (headers["ratiowatch.reason"], headers["ratiowatch.offset"]) == (b"bad_time", b"52")
