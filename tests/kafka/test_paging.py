from datetime import datetime

from tests.kafka.site import events
from tests.sinks.alertmanager import RESOLVE_TIMEOUT_S, active, running_alertmanager


def test_an_incident_fires_in_alertmanager_outlasts_its_timeout_and_a_deploy_and_resolves(site, tmp_path):
    site.create(1)
    site.produce(events(0, 420, machines=1))  # The fault lasts from 400 to 425.
    with running_alertmanager(tmp_path) as url:
        worker = site.worker(sinks=[{"alertmanager": {"url": url, "resend_every": "300ms"}}]).judge(420)
        [first] = worker.until(lambda: active(url))
        assert first["labels"]["key"] == "m0" and first["annotations"]["channels"].startswith("flow")

        def age_s(entry):
            return (
                datetime.fromisoformat(entry["updatedAt"]) - datetime.fromisoformat(first["updatedAt"])
            ).seconds

        worker.until(lambda: any(age_s(entry) > RESOLVE_TIMEOUT_S + 1 for entry in active(url)))
        worker.stop()

        # From now on the entry lasts for hours, so that only a resolution can end it.
        worker = site.worker(sinks=[{"alertmanager": {"url": url, "resend_every": "1h"}}])
        [kept] = worker.until(
            lambda: [entry for entry in active(url) if entry["endsAt"][:13] != entry["updatedAt"][:13]]
        )
        assert kept["fingerprint"] == first["fingerprint"]
        site.produce(events(420, 590, machines=1))
        worker.until(lambda: not active(url))
