"""What is kept in the state topic, and what happens to it."""

import json

import numpy as np
import pytest

from monitor.errors import UserError
from monitor.kafka.clients.base import KafkaFailure, Message
from monitor.kafka.config import KafkaSourceConfig
from monitor.kafka.statelog import Progress, StateLog
from tests.kafka.site import distinct, events
from tests.servers import web_server


def event_counts(worker):
    status = worker.loop.fleet.monitors["default"].status()
    return dict(zip(status.keys, status.events.tolist(), strict=True))


def test_keys_saved_ahead_of_their_shard_skip_what_they_hold(site):
    site.create(1)
    sent, state = events(0, 600), f"{site.group}-state"
    site.produce(sent[:900])
    site.worker().judge(900).stop()
    early = {key: value for key, value, _ in site.read(state)}
    site.produce(sent[900:2400])
    site.worker().judge(1500).stop()
    # As after a crash in the middle of a checkpoint: some keys are saved, but two and the progress are not.
    site.publisher.write(Message(state, name, early[name], 0) for name in (b"progress", b"0/m1", b"0/m4"))
    site.produce(sent[2400:])
    worker = site.worker().judge(1200 + 2 * 250)
    assert set(event_counts(worker).values()) == {600}
    assert distinct(site.alerts()) == site.replayed(sent)


def test_an_old_owner_cannot_roll_state_back(site):
    config = KafkaSourceConfig(**site.connection, topics=[site.topic], group_id=site.group)
    site.create(1, config.state_topic)
    old = StateLog(site.client, config, 0, 0)
    new = StateLog(site.client, config, 0, 0)
    new.write([new.progress_message(Progress({"stream": 9}, 1))])
    with pytest.raises(KafkaFailure, match=r"(?i)fenced|epoch"):
        old.write([old.progress_message(Progress({"stream": 1}, 1))])
    newest = StateLog(site.client, config, 0, 0)
    assert newest.progress().positions == {"stream": 9}
    for log in (old, new, newest):
        log.close()


def test_a_damaged_record_costs_only_its_key_and_a_changed_config_only_what_it_must(site, caplog):
    site.create(1)
    site.produce(events(0, 240))
    site.worker().judge(1440).stop()
    state = f"{site.group}-state"
    saved = {key: value for key, value, _ in site.read(state)}[b"0/m2"]
    site.publisher.write([Message(state, b"0/m2", saved[:500] + b"oops" + saved[504:], 0)])
    site.produce(events(240, 245))

    worker = site.worker(detector={"reference": 200, "min_shift": 2}).judge(30)
    assert event_counts(worker) == {f"m{number}": 5 if number == 2 else 245 for number in range(6)}
    assert caplog.text.count("must learn again") == 1
    assert "'m2' must learn again: its saved state is damaged" in caplog.text
    worker.stop()

    site.worker(events={"key": "machine", "time": "ts", "channels": ["flow", "speed"]}).judge(0)
    assert "'m0' must learn again" in caplog.text


def test_a_wide_key_spans_records_which_all_go_when_it_expires(site):
    site.create(1)
    channels = [f"c{number}" for number in range(300)]
    rows = np.random.default_rng(0).normal(size=(900, 300)).round(2).tolist()
    site.produce([{"machine": "wide", **dict(zip(channels, row, strict=True))} for row in rows])
    settings = {"events": {"channels": channels}, "detector": {"reference": 1000}}
    site.worker(**settings).judge(900).stop()

    def stored(topic):
        latest = {key: value for key, value, _ in site.read(f"{site.group}-{topic}")}
        return [key for key, value in latest.items() if value and b"/" in key]

    assert len(stored("state")) > 1 and len(stored("control")) == 1
    worker = site.worker(**settings, keys={"expire_after": "2s"})
    assert worker.until(lambda: event_counts(worker)) == {"wide": 900}
    worker.until(lambda: not event_counts(worker))
    worker.stop()
    assert stored("state") == stored("control") == []


def test_alerts_owed_to_a_dead_webhook_outlive_the_worker(site):
    site.create(2)
    site.produce(sent := events(0, 500))
    with web_server() as webhook:
        webhook.status = 503
        sinks = [{"webhook": {"url": webhook.url}}]
        site.worker(sinks=sinks).judge(len(sent)).stop()
        assert webhook.attempts and not webhook.requests

        webhook.status = 200
        worker = site.worker(sinks=sinks).judge(0)
        worker.until(lambda: not worker.loop.sinks.members[0].waiting())
        worker.stop()
        site.worker(sinks=sinks).judge(0).stop()
    delivered = [json.loads(body) for _, _, body in webhook.requests]
    assert distinct(delivered) == site.replayed(sent)
    assert len(delivered) == len(distinct(delivered))


def test_only_the_key_that_stops_is_silent_and_it_resolves_after_a_crash(site):
    site.create(1)
    quick = [
        event | {"ts": 1_767_225_600 + index // 2 / 100} for index, event in enumerate(events(0, 240, 2))
    ]
    site.produce(quick)
    worker = site.worker(keys={"silent_after": "3s"}).judge(480)
    worker.until(lambda: site.produce(quick[-2:-1]) or worker.loop.fleet.silences)
    assert [(a["key"], a["status"]) for a in site.alerts() if a["kind"] == "silent"] == [("m1", "firing")]
    worker.crash()

    site.produce(quick[-1:])
    worker = site.worker(keys={"silent_after": "1s"})
    worker.until(lambda: worker.source.ready and not worker.loop.fleet.silences)
    firing, repeat, resolved = [alert for alert in site.alerts() if alert["kind"] == "silent"][:3]
    assert repeat == firing
    assert (resolved["id"], resolved["status"]) == (firing["id"], "resolved")


def test_a_state_topic_that_is_not_compacted_is_refused(site):
    site.create(1)
    site.create(1, f"{site.group}-state")
    with pytest.raises(UserError, match=r"cleanup\.policy=delete"):
        site.worker().judge(0)
