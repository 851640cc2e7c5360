from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.errors import UserError
from monitor.metrics.collector import LoopCollector
from monitor.metrics.server import serve
from monitor.pipeline.loop import Loop
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.state import KeyId
from monitor.sinks.base import Sinks
from tests.pipeline.parts import ListSink, ListSource, events, make_fleet

NASTY = '<script>"a"\\\n=1+1'


@pytest.fixture
def served():
    batches = [events("a", 10), events("b", 10), events(NASTY, 300), events(NASTY, 30, 300, shift=20)]
    loop, rejections = Loop(ListSource(batches), make_fleet(), Sinks([ListSink()])), Rejections()
    rejections.add("unreadable_row", "line 3", 7)
    with serve(("127.0.0.1", 0), loop, [LoopCollector(loop, rejections, 2)]) as url:
        yield loop, url


def get(url):
    try:
        with urlopen(url) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        with error:
            return error.code, ""


def scrape(url, name, label):
    families = text_string_to_metric_families(get(f"{url}/metrics")[1])
    samples = [sample for family in families for sample in family.samples]
    return {s.labels.get(label): s.value for s in samples if s.name == f"ratiowatch_{name}"}


def test_reports_the_fleet_and_its_incident(served):
    loop, url = served
    loop.run()
    assert scrape(url, "events_total", "equipment") == {"default": 350}
    assert scrape(url, "rejected_total", "reason") == {"unreadable_row": 7}
    assert scrape(url, "keys", "state") == {"learning": 2, "normal": 0, "incident": 1, "off": 0}
    assert scrape(url, "key_alert_open", "key") == {NASTY: 1}
    assert scrape(url, "key_channel_share_ratio", "channel")["flow"] > 0.5


def test_series_are_capped_with_trouble_first_and_leave_with_their_key(served):
    loop, url = served
    loop.run()
    assert scrape(url, "key_state", "key") == {NASTY: 2, "a": 0}
    assert scrape(url, "keys_without_series", None) == {None: 1}
    loop.fleet.release([KeyId("default", NASTY)])
    assert scrape(url, "key_state", "key") == {"a": 0, "b": 0}


def test_probes_follow_the_loop(served):
    loop, url = served

    def probes():
        return [get(f"{url}/{path}")[0] for path in ("healthz", "readyz", "other")]

    assert probes() == [200, 503, 404]
    loop.step()
    assert probes() == [200, 200, 404]
    loop.polled -= 1000
    assert probes() == [503, 503, 404]


def test_a_taken_port_is_explained(served):
    loop, url = served
    with pytest.raises(UserError, match=r"http\.listen"), serve(("127.0.0.1", urlsplit(url).port), loop, []):
        pass
