import base64
import json
import subprocess
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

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


def permit(site, *grants):
    """Each grant is a kind of resource, its name or its prefix and a star, and some operations."""
    acls = []
    for kind, name, *operations in grants:
        match = ACLResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"]
        resource = ResourcePattern(ResourceType[kind], name.removesuffix("*"), match)
        acls += [
            ACL(f"User:{USER}", "*", ACLOperation[o], ACLPermissionType.ALLOW, resource) for o in operations
        ]
    with closing(KafkaAdminClient(bootstrap_servers=site.broker.servers)) as admin:
        assert not admin.create_acls(acls)["failed"]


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


def test_run_over_tls_with_scram_and_the_documented_permissions(site, broker, monkeypatch):
    monkeypatch.setenv("TEST_PASSWORD", PASSWORD)
    events = {"key": "machine", "time": "time", "channels": ["flow", "pressure"]}
    site.topic, alerts = f"in-{site.group}", f"out-{site.group}"
    simulate = ["simulate", "--config", site.config(events=events), "--duration", "1500s"]
    subprocess.run([*COMMAND, *simulate], check=True, cwd=ROOT)
    permit(
        site,
        ("TOPIC", site.topic, "READ", "DESCRIBE"),
        ("TOPIC", f"{site.group}-*", "READ", "WRITE", "DESCRIBE", "CREATE", "DESCRIBE_CONFIGS"),
        ("TOPIC", alerts, "WRITE", "DESCRIBE", "CREATE"),
        ("GROUP", site.group, "READ", "DESCRIBE"),
        ("TRANSACTIONAL_ID", f"{site.group}-state-*", "WRITE", "DESCRIBE"),
    )
    worker = site.process(kafka=scram(broker), events=events, sinks=[{"kafka": {"topic": alerts}}])
    wait_until(lambda: worker.total("events_total") == 9000)
    metrics = fetch(f"{worker.url}/metrics")[1]
    assert fetch(f"{worker.url}/readyz")[0] == 200
    worker.stop()
    sent = [json.loads(value) for _, value, _ in site.read(alerts)]
    assert ("pump-2", "firing") in {(alert["key"], alert["status"]) for alert in sent}
    assert "State is saved." in worker.log.read_text()
    assert PASSWORD not in metrics + worker.log.read_text()
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=metrics, text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stderr


def test_plain_and_oauth_log_in(site, broker, tmp_path):
    (secret := tmp_path / "secret").write_text(f"{PASSWORD}\n")
    (token := tmp_path / "token").write_text(unsigned_token())
    permit(site, ("TOPIC", site.topic, "WRITE", "DESCRIBE", "CREATE"))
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


def test_a_client_certificate_logs_in(site, broker, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_PASSWORD", PASSWORD)
    export = ["pkcs12", "-in", broker.key_store, "-passin", "pass:changeit", "-nocerts"]
    subprocess.run(
        [program("openssl"), *export, "-passout", "env:TEST_PASSWORD", "-out", tmp_path / "key"], check=True
    )
    files = {
        "ca_file": str(broker.ca_file),
        "cert_file": str(broker.ca_file),
        "key_file": str(tmp_path / "key"),
    }
    tls = files | {"key_password": {"env": "TEST_PASSWORD"}}
    write_one(site, {"bootstrap_servers": broker.mutual_servers, "tls": tls})
    assert len(site.read(site.topic)) == 1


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
