import base64
import json
import subprocess
import time
from contextlib import closing

import pytest

from monitor.config.loader import parse_config
from monitor.errors import UserError
from monitor.kafka.clients import kafka_python, librdkafka, open_client
from monitor.kafka.clients.base import KafkaFailure, Message
from monitor.kafka.config import Connection
from monitor.kafka.publisher import Publisher
from monitor.validation import convert
from tests.kafka.broker import PASSWORD, USER
from tests.kafka.site import COMMAND, ROOT
from tests.servers import fetch, program, wait_until, web_server


def secured(broker, **sasl):
    return {"bootstrap_servers": broker.secure_servers, "tls": {"ca_file": str(broker.ca_file)}, "sasl": sasl}


def scram(broker):
    return secured(broker, mechanism="SCRAM-SHA-512", username=USER, password={"env": "TEST_PASSWORD"})


def write_one(site, settings):
    with closing(
        Publisher(open_client(convert(site.connection | settings, Connection)), site.topic)
    ) as publisher:
        publisher.write([Message(site.topic, None, b"in")])


def unsigned_token():
    parts = [{"alg": "none"}, {"sub": USER, "iat": int(time.time()) - 5, "exp": int(time.time()) + 3600}]
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().strip("=") + "." for part in parts
    )


def test_simulate_and_run_over_tls_with_scram(site, broker, monkeypatch):
    monkeypatch.setenv("TEST_PASSWORD", PASSWORD)
    events = {"key": "machine", "time": "time", "channels": ["flow", "pressure"]}
    worker = site.process(kafka=scram(broker), events=events)
    simulate = ["simulate", "--config", worker.log.with_suffix(".yaml"), "--duration", "1500s"]
    subprocess.run([*COMMAND, *simulate], check=True, cwd=ROOT)
    wait_until(lambda: worker.total("events_total") == 9000)
    metrics = fetch(f"{worker.url}/metrics")[1]
    assert fetch(f"{worker.url}/readyz")[0] == 200
    worker.stop()
    assert ("pump-2", "firing") in {(alert["key"], alert["status"]) for alert in site.alerts()}
    assert PASSWORD not in metrics + worker.log.read_text()
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=metrics, text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stderr


def test_plain_and_oauth_log_in(site, broker, tmp_path):
    (secret := tmp_path / "secret").write_text(f"{PASSWORD}\n")
    (token := tmp_path / "token").write_text(unsigned_token())
    password = {"username": USER, "password": {"file": str(secret)}}
    write_one(site, secured(broker, mechanism="PLAIN", **password))
    write_one(site, secured(broker, mechanism="OAUTHBEARER", token={"file": str(token)}))
    with web_server() as issuer:
        issuer.replies["/token"] = {"access_token": unsigned_token(), "expires_in": 3600}
        oauth = {"url": f"{issuer.url}/token", "scope": "kafka", **password}
        write_one(site, secured(broker, mechanism="OAUTHBEARER", oauth=oauth))
    _, headers, body = issuer.requests[0]
    assert body == b"grant_type=client_credentials&scope=kafka"
    assert base64.b64decode(headers["Authorization"].split()[1]).decode() == f"{USER}:{PASSWORD}"
    assert len(site.read(site.topic)) == 3


@pytest.mark.parametrize(
    ("fault", "cause"), [("password", "authentication failed"), ("issuer", "certificate")]
)
def test_a_refused_login_names_its_cause_and_not_the_password(
    site, broker, monkeypatch, caplog, fault, cause
):
    monkeypatch.setattr(kafka_python, "_TIMEOUT_MS", 1500)
    monkeypatch.setattr(librdkafka, "TIMEOUT_S", 1.5)
    monkeypatch.setenv("TEST_PASSWORD", PASSWORD + "-not" * (fault == "password"))

    def refused():
        with pytest.raises(KafkaFailure) as failure:
            write_one(site, scram(broker) | ({"tls": True} if fault == "issuer" else {}))
        assert PASSWORD not in caplog.text + str(failure.value)
        return cause in caplog.text.lower()

    wait_until(refused)


def test_a_password_written_into_the_config_is_refused_without_being_shown():
    sasl = "{mechanism: PLAIN, username: u, password: hunter2}"
    text = "source: {kafka: {bootstrap_servers: b, topics: [t], sasl: " + sasl + "}}"
    with pytest.raises(UserError, match=r"sasl\.password.*env") as error:
        parse_config(text.encode())
    assert "hunter2" not in str(error.value)
