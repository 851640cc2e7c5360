import json
import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from monitor.config.loader import load_config
from monitor.messages.assembly import Assembler
from monitor.messages.decoder import Decoder
from monitor.messages.fields import MAX_MESSAGE_BYTES
from tests.messages.feed import CONFIGS, NEW_YEAR, decoder, records

GOOD = {"id": "p", "ts": 1_767_225_600, "a": 1, "b": 2}


@pytest.mark.parametrize("shape", ["", "-nested", "-telegraf", "-connect", "-tags", "-production"])
def test_each_example_reads_the_message_in_its_comment(shape):
    path = CONFIGS / f"kafka{shape}.yaml"
    messages = [line.partition(b": ")[2] for line in path.read_bytes().splitlines() if b"# message:" in line]
    config = load_config(path)
    [rows], problems, bad_values = Decoder(config).decode(records(*messages))
    if config.events.tags:
        rows = Assembler(config.events.channels, config.events.tags).assemble(rows)
    assert not problems and not bad_values
    assert list(rows.keys) == ["pump/pump-1" if config.equipment else "pump-1"]
    assert_array_equal(rows.times, [NEW_YEAR])
    assert rows.values[0, :2].tolist() == [32.1, 4.2]


def test_a_telegraf_batch_is_shared_among_kinds_and_other_measurements_are_passed_over():
    def metric(name, **fields):
        return {"name": name, "tags": {"asset": 7}, "fields": fields, "timestamp": 1_767_225_600}

    batch = {"metrics": [metric("pump", flow=1), metric("cpu", idle=9), metric("blower", speed=3)]}
    found = Decoder(load_config(CONFIGS / "kafka-telegraf.yaml")).decode(
        records(batch, metric("fan", speed=4), b"?")
    )
    pumps, fans = found.rows
    assert (list(pumps.keys), list(fans.keys), fans.messages.tolist()) == (["pump/7"], ["fan/7"] * 2, [0, 1])
    assert_array_equal(pumps.values, [[1, np.nan]])
    assert_array_equal(fans.values, [[3], [4]])
    assert list(found.problems) == [2]


def test_values_are_matched_by_name_and_a_bad_one_is_missing_for_its_channel_alone():
    spellings = ["3.5", True, None, "", "N/A", [1], float("nan"), 10**400]
    messages = [{"b": 2, "a": a, "ts": 1, "id": "p"} for a in spellings] + [{"id": "p", "ts": 1, "b": 2}]
    [rows], problems, bad_values = decoder().decode(records(*messages))
    assert_array_equal(rows.values, [[a, 2] for a in [3.5, 1] + [np.nan] * 7])
    assert not problems and len(bad_values) == 3


def test_a_dotted_name_is_a_path_or_a_field_and_an_array_is_a_batch():
    shapes = [{"m": {"x": 1}}, {"m.x": 2}, {"m": None}, {"m": 5}, {"fields": {"m.x": 3}}]
    [rows], problems, _ = decoder(channels=["m.x", "b"]).decode(records([GOOD | shape for shape in shapes]))
    assert_array_equal(rows.values[:, 0], [1, 2, np.nan, np.nan, 3])
    assert not problems


def test_times_in_every_spelling_can_share_a_batch():
    seconds = 1_767_225_600
    spellings = [seconds * 10**digits for digits in (0, 3, 6, 9)] + [str(seconds), float(seconds)]
    spellings += ["2026-01-01T00:00:00.000000000Z", "2026-01-01T01:00:00+01:00", "2026-01-01 00:00:00"]
    [rows], _, _ = decoder().decode(records(*(GOOD | {"ts": ts} for ts in spellings)))
    assert_array_equal(rows.times, [NEW_YEAR] * len(spellings))


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b"\xff\xfe\xfd", "undecodable"),
        (b"42", "undecodable"),
        (b"[42]", "undecodable"),
        (b'{"id": "\\ud800", "ts": 1, "a": 1}', "undecodable"),
        (b"\0\0\0\0\1avro", "undecodable"),
        (b'{"x":' * 50_000, "too_deep"),
        (json.dumps(GOOD).encode() + b" " * MAX_MESSAGE_BYTES, "too_large"),
        (GOOD | {"id": None}, "bad_key"),
        (GOOD | {"id": {"a": 1}}, "bad_key"),
        (GOOD | {"id": "x" * 1001}, "bad_key"),
        (GOOD | {"ts": "yesterday"}, "bad_time"),
        (GOOD | {"ts": None}, "bad_time"),
        ({"id": "p", "ts": 1, "other": 1}, "no_channels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_message_has_a_reason_and_spares_its_neighbours(message, reason):
    [rows], problems, _ = decoder().decode(records(GOOD, message, GOOD | {"a": 3}))
    assert {index: problem.reason for index, problem in problems.items()} == {1: reason}
    assert (rows.messages.tolist(), rows.values.tolist()) == ([0, 2], [[1, 2], [3, 2]])


def test_a_new_field_is_reported_once(caplog):
    reading = decoder(ignore=["c"])
    with caplog.at_level(logging.INFO, "monitor"):
        for _ in range(3):
            reading.decode(records(GOOD | {"c": 1, "motor": {"d": 1}, "note": "text"}))
    assert caplog.messages == ["The field 'motor.d' is not watched. To watch it, add it to events.channels."]


NAMES = st.sampled_from(["id", "ts", "a", "b", "tag", "value", "fields", "tags", "payload", "metrics"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from("ab")
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner))


@pytest.mark.parametrize("tags", [None, {"quality": "b"}])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(JSON | st.dictionaries(NAMES, JSON).map(lambda odd: GOOD | odd), min_size=1, max_size=5))
def test_a_message_reads_the_same_alone_as_among_any_others(tags, messages):
    def summary(*batch):
        found = decoder(tags=tags).decode(records(*(json.dumps(message).encode() for message in batch)))
        rows = [repr(row) for r in found.rows for row in zip(r.keys, r.times, r.values, strict=True)]
        return rows, [problem.reason for problem in found.problems.values()]

    alone = [summary(message) for message in messages]
    assert summary(*messages) == tuple([item for one in alone for item in one[part]] for part in (0, 1))
