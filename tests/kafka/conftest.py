import pytest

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
def site(broker, client, tmp_path):
    problems._logged.clear()  # Or one test's trouble would use up the next one's share of the log.
    site = Site(broker, client, tmp_path)
    yield site
    site.close()
