import msgspec

from monitor.kafka.clients.base import Message
from tests.released.checks import assert_continued, each_release
from tests.released.save import SAVED_AT, settings, tag_messages
from tests.servers import web_server


@each_release
def test_a_release_s_state_topic_opens_whole_and_judging_goes_on(release, site, caplog):
    state = f"{site.group}-state"
    site.create(1)
    site.create(1, state, **{"cleanup.policy": "compact"})
    records = msgspec.msgpack.decode((release / "state-topic.msgpack").read_bytes())
    site.publisher.write(Message(state, name, value, 0) for name, value in records.items())
    site.produce(tag_messages(release / "in.csv")[2 * SAVED_AT + 1 :])
    with web_server() as webhook:
        worker = site.worker(**settings(webhook, tags={"every": "1s"})).judge(600 - SAVED_AT)
        worker.loop.sinks.close()
        assert_continued(worker.loop, webhook)
    assert "learn again" not in caplog.text and "damaged" not in caplog.text
