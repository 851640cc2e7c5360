"""Against a real Alertmanager."""

from contextlib import closing

from monitor.sinks.alertmanager import AlertmanagerSink
from monitor.sinks.config import AlertmanagerConfig
from tests.servers import wait_until
from tests.sinks.alertmanager import active, running_alertmanager
from tests.sinks.alerts import alert


def test_a_new_diagnosis_replaces_the_old_and_a_released_key_is_left_to_lapse(tmp_path):
    with running_alertmanager(tmp_path) as url:
        config = AlertmanagerConfig(url=url, resend_every="300ms", labels={"site": "north"})
        with closing(AlertmanagerSink("alertmanager", config)) as sink:
            sink.adopt([alert("1", kind="spike")])
            sink.send(
                [alert("1", severity="critical"), alert("2", key='"fan"\n', onset="2200-01-01T00:00:00Z")]
            )
            wait_until(lambda: not sink.waiting())
            assert sink.failures == 0
            wait_until(lambda: len(active(url)) == 2)
            assert {
                (a["labels"]["key"], a["labels"]["kind"], a["labels"]["severity"]) for a in active(url)
            } == {
                ("pump", "change", "critical"),
                ('"fan"\n', "change", "warning"),
            }
            sink.release({'"fan"\n'})
            wait_until(lambda: [a["labels"]["key"] for a in active(url)] == ["pump"])
            assert active(url)[0]["labels"]["site"] == "north"
