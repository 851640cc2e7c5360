"""A real Prometheus scrapes the demo, under the shipped config, and answers the dashboards' queries."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import yaml
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from deploy.grafana.generate import FOLDER, dashboards
from monitor.metrics.collector import LoopCollector
from monitor.metrics.kafka import KafkaCollector
from monitor.pipeline.loop import Loop
from monitor.pipeline.rejections import Rejections
from monitor.sinks.base import Sinks
from tests.kafka.broker import free_port
from tests.pipeline.parts import ListSource, events, make_fleet
from tests.servers import fetch, program, wait_until

PROMETHEUS = Path(__file__).parents[2] / "deploy" / "prometheus"
BOARDS = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
QUERIES = {
    f"{name}: {panel['title']} {target['refId']}": target["expr"]
    for name, board in sorted(BOARDS.items())
    for panel in board["panels"]
    for target in panel["targets"]
}
VARIABLES = {"$job": "ratiowatch", "$key": "pump-2", "$__rate_interval": "10s", "$__range": "10m"}


def promtool(*arguments, text=None):
    done = subprocess.run([program("promtool"), *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def started(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(command, **options))
    stack.callback(process.kill)
    return process


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    folder, demo, server = tmp_path_factory.mktemp("prometheus"), *(f"127.0.0.1:{free_port()}" for _ in "ab")
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "250ms"
    config["scrape_configs"][0]["static_configs"] = [{"targets": [demo]}]
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    del config["alerting"]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    began = int(time.time())

    def ask(path, **query):
        status, text = fetch(f"http://{server}/api/v1/{path}?{urlencode(query)}")
        assert status in (0, 200, 503), text
        return json.loads(text)["data"] if status == 200 else {"result": []}

    def over_the_run(query):
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        return ask("query_range", query=query, start=began, end=time.time(), step=0.25)["result"]

    with ExitStack() as stack:
        command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        started(stack, [*command, f"--web.listen-address={server}"], cwd=folder)
        # The demo's first fault comes within seconds, so Prometheus must be listening by then.
        wait_until(lambda: over_the_run("up"))
        started(
            stack, [sys.executable, "-c", "from monitor.cli import main; main()", "demo", "--listen", demo]
        )
        url = f"http://{demo}/metrics"
        metrics = wait_until(lambda: "ratiowatch_key_alert_open{" in (text := fetch(url)[1]) and text)
        wait_until(lambda: over_the_run('count_over_time(ratiowatch_key_alert_open{key="$key"}[1m]) > 2'))
        yield SimpleNamespace(ask=ask, over_the_run=over_the_run, metrics=metrics)


def test_the_metrics_are_clean(scraped):
    assert "ratiowatch_key_channel_share_ratio{" in scraped.metrics
    assert promtool("check", "metrics", text=scraped.metrics) == ""


def test_odd_names_stay_labels():
    key, channel = '<script>"a"\\\n=1+1', 'x"} 1\nup{a="'
    loop = Loop(
        ListSource([events(key, 300), events(key, 30, 300, 20)]),
        make_fleet(channels=(channel, "b")),
        Sinks([]),
    )
    loop.run()
    text = generate_latest(LoopCollector(loop, Rejections(), 10)).decode()
    assert promtool("check", "metrics", text=text) == ""
    labels = [sample.labels for family in text_string_to_metric_families(text) for sample in family.samples]
    assert (key, channel) in [(found.get("key"), found.get("channel")) for found in labels]


@pytest.mark.parametrize("name", QUERIES)
def test_each_query_returns_data(scraped, name):
    values = [value for series in scraped.over_the_run(QUERIES[name]) for _, value in series["values"]]
    assert set(values) - {"NaN"}


def test_each_variable_has_choices(scraped):
    for variable in BOARDS["machine"]["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        assert VARIABLES[f"${label}"] in {found["metric"][label] for found in scraped.over_the_run(series)}


def test_every_metric_that_is_named_exists(scraped):
    """A query with a fallback returns data even if it misspells a metric."""
    no_broker = SimpleNamespace(worker=None, ready=False, shards=SimpleNamespace(held={}))
    known = set(re.findall(r"# TYPE (\w+)", scraped.metrics))
    known |= {f.name + "_total" * (f.type == "counter") for f in KafkaCollector(no_broker).collect()}
    text = " ".join([*QUERIES.values(), (PROMETHEUS / "rules.yml").read_text()])
    assert set(re.findall(r"\b(?:ratiowatch|process)_\w+", text)) - known == set()


def test_the_config_is_valid_and_the_rules_pass_their_cases():
    promtool("check", "config", PROMETHEUS / "prometheus.yml")
    assert "SUCCESS" in promtool("test", "rules", PROMETHEUS / "rules.test.yml")


# The classic format is the one that every Grafana can provision.
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_dashboards_are_as_generated():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == dashboards()
