import json
import subprocess
from pathlib import Path

import yaml
from msgspec.structs import replace

from monitor.engine.alerts import Alert
from monitor.sinks.alertmanager import AlertmanagerSink
from monitor.sinks.config import AlertmanagerConfig
from tests.kafka.broker import free_port
from tests.servers import fetch, program, wait_until, web_server

FOLDER = Path(__file__).parents[2] / "deploy" / "alertmanager"
ALERT = Alert(
    id="", status="firing", kind="change", severity="warning", key="", time=None, onset=None,
    event=2, onset_event=1, score=2.0, summary="flow fell.", channels=[],
)  # fmt: skip


def test_the_config_is_valid():
    subprocess.run([program("amtool"), "check-config", FOLDER / "alertmanager.yml"], check=True)


def test_a_trip_of_500_machines_is_one_short_page(tmp_path):
    diagnoses = [("change", "critical"), ("stuck", "warning"), ("silent", "warning"), ("spike", "warning")]
    alerts = [
        replace(ALERT, id=str(n), key=f"pump-{n}", kind=diagnoses[n % 4][0], severity=diagnoses[n % 4][1])
        for n in range(500)
    ]
    alerts.append(replace(ALERT, id="notice", key="fan", kind="drift", severity="info"))
    address = f"127.0.0.1:{free_port()}"
    with web_server() as pager:
        config = yaml.safe_load((FOLDER / "alertmanager.yml").read_text())
        config["templates"] = [str(FOLDER / name) for name in config["templates"]]
        config["route"]["group_wait"] = "4s"
        config["receivers"][0]["pagerduty_configs"] = [
            {
                "url": pager.url,
                "routing_key": "test",
                "description": '{{ template "ratiowatch.title" . }}',
                "details": {"firing": '{{ template "ratiowatch.text" . }}'},
            }
        ]
        (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
        command = [program("prometheus-alertmanager", "alertmanager"), "--config.file=config.yml"]
        command += ["--storage.path=.", "--cluster.listen-address=", f"--web.listen-address={address}"]
        with subprocess.Popen(command, cwd=tmp_path) as process:
            sink = AlertmanagerSink(
                "am", AlertmanagerConfig(url=f"http://{address}", labels={"site": "north"})
            )
            try:
                wait_until(lambda: fetch(f"http://{address}/-/ready")[0] == 200)
                sink.send(alerts)
                wait_until(lambda: pager.requests)
                groups = json.loads(fetch(f"http://{address}/api/v2/alerts/groups")[1])
            finally:
                sink.close()
                process.kill()
    assert sorted((group["receiver"]["name"], len(group["alerts"])) for group in groups) == [
        ("notices", 1),
        ("pager", 500),
    ]
    [page] = [json.loads(body)["payload"] for _, _, body in pager.requests]
    assert page["summary"].startswith("north: 500 alerts, such as pump-")
    assert len(page["custom_details"]["firing"].splitlines()) == 11
