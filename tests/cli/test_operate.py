from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.cli.pumps import pumps, read_alerts
from tests.cli.test_run import daemon, wait_for, write_config
from tests.kafka.broker import free_port
from tests.web.live import TOKEN, request

NASTY = '=1+1\x1b[31m"[bold]'


def test_commands_outlive_a_kill(ratiowatch, monkeypatch):
    monkeypatch.setenv("RATIOWATCH_TOKEN", TOKEN)
    http = {"listen": "127.0.0.1:0", "token": {"env": "RATIOWATCH_TOKEN"}}
    write_config(follow=True, http=http, state={"checkpoint_every": "1h"})
    pumps(names=(NASTY, "b"))[:900].write_csv("in.csv")
    tomorrow = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    with daemon() as (_, metrics):
        wait_for(metrics, 'key_events_total{equipment="default",key="b"} 450')
        url = metrics.removesuffix("/metrics")
        monkeypatch.setenv("RATIOWATCH_URL", url)
        assert "b  flow" in ratiowatch("status").out.splitlines()[0]
        assert ratiowatch("accept", "b").code == 0
        assert ratiowatch("mute", "b", "--from", tomorrow.isoformat(), "--for", "2h").code == 0
        result = ratiowatch("mute", NASTY, "absent", "--for", "1h")
        assert result.code == 1 and "absent: There is no such key." in result.out
        Path("wrong").write_text("guess")
        assert "token is missing or wrong" in ratiowatch("relearn", "b", "--token-file", "wrong").err
    with daemon() as (_, metrics):
        wait_for(metrics, "ratiowatch_muted_keys 1.0")
        url = metrics.removesuffix("/metrics")
        listed = ratiowatch("status", "--url", url).out
        assert '=1+1\\x1b[31m"[bold] (muted)' in listed and "0 open incidents" in listed
        [window] = request(url, "/api/key?key=b")[1]["orders"]["windows"]
        assert (window["start"], window["end"]) == (tomorrow.timestamp(), tomorrow.timestamp() + 7200)
    assert read_alerts("live.jsonl")[-1]["status"] == "accepted"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mute", "a"], "--for"),
        (["mute", "a", "--until", "noon"], "not a time"),
        (["accept", "a"], "RATIOWATCH_TOKEN is not set"),
        (["status"], "Cannot reach a monitor"),
    ],
)
def test_mistakes_are_explained(ratiowatch, monkeypatch, arguments, message):
    monkeypatch.delenv("RATIOWATCH_TOKEN", raising=False)
    result = ratiowatch(*arguments, "--url", f"http://127.0.0.1:{free_port()}")
    assert result.code == 1 and message in result.err
