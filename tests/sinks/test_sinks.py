import json
import logging
from contextlib import closing

import pytest

from monitor.errors import UserError
from monitor.sinks import remote
from monitor.sinks.build import open_sinks
from monitor.sinks.config import SinkConfig
from monitor.validation import convert
from tests.servers import wait_until, web_server
from tests.sinks.alerts import alert


def sinks_of(*entries):
    return closing(open_sinks(convert(list(entries), list[SinkConfig])))


def delivered(server):
    return [json.loads(body)["id"] for _, _, body in server.requests]


def test_the_log_gets_one_line_of_json_for_each_alert(caplog):
    with sinks_of({"log": {}}) as sinks:
        sinks.send([alert(key="two\nlines")])
    [record] = caplog.records
    assert record.levelno == logging.WARNING and "\n" not in record.message
    assert json.loads(record.message)["key"] == "two\nlines"


def test_a_file_keeps_what_it_cannot_write_and_mends_a_line_cut_short(tmp_path):
    path = tmp_path / "alerts.jsonl"
    with sinks_of({"file": {"path": str(path)}}) as sinks:
        path.unlink()
        path.mkdir()
        sinks.send([alert("1")])
        assert sinks.flush() == {"file": [alert("1")]}
        path.rmdir()
        path.write_text('{"id": "cut')
        sinks.send([alert("2")])
        assert sinks.flush() == {}
    assert [json.loads(line)["id"] for line in path.read_text().splitlines()[1:]] == ["1", "2"]


@pytest.mark.parametrize("status", [503, 404, 302])
def test_a_failing_webhook_gets_everything_later_in_order_and_its_secrets_stay_out_of_the_log(
    status, monkeypatch, caplog
):
    with web_server() as server:
        server.status = status
        monkeypatch.setenv("HOOK", f"{server.url}/s3cret")
        with sinks_of(
            {"webhook": {"url": {"env": "HOOK"}, "headers": {"X-Token": {"env": "HOOK"}}}}
        ) as sinks:
            sinks.send(sent := [alert(name) for name in "123"])
            wait_until(lambda: sinks.members[0].failures >= 2)
            assert sinks.flush() == {"webhook": sent}
            server.status = 200
            wait_until(lambda: not sinks.flush())
    assert delivered(server) == ["1", "2", "3"]
    assert server.requests[0][1]["X-Token"].endswith("/s3cret")
    assert f"HTTP status {status}" in caplog.text and "s3cret" not in caplog.text


def test_an_alert_that_is_refused_for_good_holds_up_no_other():
    with web_server() as server, sinks_of({"webhook": {"url": server.url}}) as sinks:
        server.status = 400
        sinks.send([alert("1")])
        wait_until(lambda: sinks.members[0].dropped == 1)
        server.status = 200
        sinks.send([alert("2")])
        assert wait_until(lambda: delivered(server)) == ["2"]


def test_the_queue_is_bounded_and_lets_go_of_keys_that_moved(monkeypatch):
    monkeypatch.setattr(remote, "MAX_WAITING", 2)
    with web_server() as server, sinks_of({"webhook": {"url": server.url}}) as sinks:
        server.status = 503
        sinks.send([alert("1"), alert("2", key="fan"), alert("3")])
        sinks.release({"fan"})
        assert (sinks.flush(), sinks.members[0].dropped) == ({"webhook": [alert("3")]}, 1)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "exactly one of"),
        ({"webhook": {"url": "file:///alerts"}}, "http://"),
        ({"webhook": {"url": {"env": "NO_SUCH_VARIABLE"}}}, "NO_SUCH_VARIABLE is not set"),
        ({"kafka": {"topic": "alerts"}}, "needs `connection"),
    ],
)
def test_a_sink_that_cannot_work_is_refused_at_the_start(entry, message):
    with pytest.raises(UserError, match=message):
        sinks_of(entry)
