"""What can be checked without a container engine, a cluster or a running systemd."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from monitor.config.loader import parse_config
from tests.servers import program

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_the_kubernetes_manifests_fit_their_schemas_and_each_other():
    documents = list(yaml.safe_load_all((DEPLOY / "kubernetes" / "ratiowatch.yaml").read_text()))
    for document in documents:
        kubernetes_validate.validate(document, "1.34", strict=True)
    config_map, deployment, service, _ = documents
    pod = deployment["spec"]["template"]
    config = parse_config(config_map["data"]["ratiowatch.yaml"].encode())
    [container] = pod["spec"]["containers"]
    assert config.http.address() == ("0.0.0.0", container["ports"][0]["containerPort"])
    assert config.http.token.env == container["env"][0]["name"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert f"USER {pod['spec']['securityContext']['runAsUser']}:" in (DEPLOY / "Dockerfile").read_text()


def test_the_compose_services_name_each_other_and_files_that_exist():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    config = parse_config((DEPLOY / "ratiowatch.yaml").read_bytes())
    assert {*config.source.kafka.topics, *config.source.kafka.servers()} <= set(
        services["simulator"]["command"]
    )
    prometheus = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    [target] = prometheus["scrape_configs"][0]["static_configs"][0]["targets"]
    assert target == f"monitor:{config.http.address()[1]}"
    mounts = [mount.split(":")[0] for service in services.values() for mount in service.get("volumes", ())]
    assert [mount for mount in mounts if mount.startswith(".") and not (DEPLOY / mount).exists()] == []


def test_compose_accepts_the_stack_and_publishes_only_to_this_machine():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed.")
    command = [*compose, "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    stack = json.loads(subprocess.check_output(command, env=os.environ | {"RATIOWATCH_TOKEN": "x" * 16}))
    ports = [port for service in stack["services"].values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_systemd_accepts_the_unit(tmp_path):
    text = (DEPLOY / "systemd" / "ratiowatch.service").read_text()
    unit = tmp_path / "ratiowatch.service"
    unit.write_text(text.replace("/opt/ratiowatch/bin/ratiowatch", sys.executable))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "ratiowatch.service" not in done.stderr
