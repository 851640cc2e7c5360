import pytest

from monitor.kafka import cluster, worker
from monitor.kafka.clients.base import problems
from tests.kafka.broker import missing_tools, running_broker
from tests.kafka.site import Site
from tests.servers import unavailable


@pytest.fixture(scope="session")
def broker():
    if missing_tools():
        unavailable(f"A real Kafka broker needs Java 17 and Maven. Not found: {', '.join(missing_tools())}.")
    with running_broker(secure=True) as running:
        yield running


@pytest.fixture(params=["kafka-python", "confluent-kafka"])
def client(request):
    return request.param


@pytest.fixture
def site(broker, client, tmp_path, monkeypatch):
    # Inline workers look around more often than usual, so that the tests wait less.
    monkeypatch.setattr(cluster, "_ENDS_EVERY_S", 0.1)
    monkeypatch.setattr(cluster, "_TOPICS_EVERY_S", 0.5)
    monkeypatch.setattr(worker, "_TICK_S", 0.05)
    monkeypatch.setattr(worker, "_SURVEY_WAIT_S", 0)
    problems._logged.clear()  # Or one test's trouble would use up the next one's share of the log.
    site = Site(broker, client, tmp_path)
    yield site
    site.close()
