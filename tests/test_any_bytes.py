"""Whatever bytes a decoder or a state reader is given, it returns a result or a clear error."""

import json
import zlib
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from monitor.config.loader import parse_config
from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.files.source import FileSource
from monitor.kafka.formats import Damaged, pack, unpack
from monitor.kafka.statelog import SavedKey
from monitor.messages.decoder import Decoder
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.sqlite import SqliteStore
from tests.messages.feed import CONFIGS, records
from tests.messages.test_avro import UNIT, framed, schema
from tests.pipeline.parts import events, make_fleet, unsaved
from tests.servers import web_server

seeded = settings(derandomize=True, deadline=None, max_examples=250, suppress_health_check=list(HealthCheck))
EDITS = st.lists(
    st.tuples(st.integers(-900, 900), st.integers(0, 2), st.binary(max_size=2)), min_size=1, max_size=3
)
"""Each is a place near either end, where the fields are; how many bytes to remove; and what to put there."""


def edited(data, edits):
    for place, removed, inserted in edits:
        place %= len(data) + 1
        data = data[:place] + inserted + data[place + removed :]
    return data


@pytest.fixture(scope="module")
def saved():
    """A key in an incident, and its alerts."""
    fleet = make_fleet()
    fleet.update(events("a", 300))
    alerts = fleet.update(events("a", 30, 300, shift=20))[1].alerts
    return unsaved(fleet)[0], {"webhook": alerts}


@pytest.fixture(scope="module")
def avro_or_json():
    with web_server() as registry:
        registry.replies = {"/schemas/ids/7": {"schema": json.dumps(schema(UNIT))}}
        text = (CONFIGS / "kafka-avro.yaml").read_text().replace("http://127.0.0.1:8081", registry.url)
        yield Decoder(parse_config(text.encode()))


@pytest.mark.parametrize(
    "good",
    [framed(7), b'{"machine": "p", "ts": 1767225600, "flow": 32.1, "pressure": 4}'],
    ids=["avro", "json"],
)
@seeded
@given(EDITS)
def test_a_message(avro_or_json, good, edits):
    [rows], problems, _ = avro_or_json.decode(records(good, edited(good, edits), good))
    assert {*rows.messages.tolist(), *problems} == {0, 1, 2} and problems.keys() <= {1}
    assert rows.values[[0, -1]].tolist() == [[32.1, 4]] * 2


@seeded
@given(EDITS)
def test_a_key_s_state(saved, edits):
    state, fleet = saved[0], make_fleet()
    fleet.restore([state._replace(blob=edited(state.blob, edits))])
    assert fleet.monitors["default"].status().events.tolist() in ([], [330])
    fleet.update(events("a", 5, 330))


@seeded
@given(EDITS)
@example([(1, 9999, b"\x81\xa1x" + b"\x91" * 100_000)])
def test_a_kafka_record_even_with_a_right_checksum(saved, edits):
    body = edited(pack(SavedKey("default", {"sensors": 1}, b"state", None, saved[1]))[4:], edits)
    with suppress(Damaged, UserError):
        assert isinstance(unpack(zlib.crc32(body).to_bytes(4) + body, SavedKey), SavedKey)


@pytest.fixture(scope="module")
def state_file(saved, tmp_path_factory):
    path = tmp_path_factory.mktemp("state") / "state.db"
    path.with_name("in.csv").write_text("flow\n1\n")
    with closing(SqliteStore(path)) as store:
        store.save([saved[0]], b'{"offset": 1, "line": 2, "fingerprint": 3}', saved[1])
    return path, path.read_bytes()


@seeded
@given(st.randoms(use_true_random=True))
def test_a_state_file(state_file, random):
    path, data = state_file[0], bytearray(state_file[1])
    tables = [place for place, byte in enumerate(data[: 4 * 4096]) if byte]
    for place in random.sample(tables, 5):
        data[place] = random.randrange(256)
    path.write_bytes(data)
    fleet = make_fleet()
    with suppress(UserError), closing(SqliteStore(path)) as store:
        position = store.progress()[0]
        FileSource([path.with_name("in.csv")], EventsConfig(), Rejections(), position=position).close()
        fleet.restore(store.load())
    assert fleet.monitors["default"].status().events.tolist() in ([], [330])
