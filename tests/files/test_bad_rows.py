import re
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.files import jsonlines, lines
from monitor.files.source import FileSource
from monitor.pipeline.rejections import Rejections
from tests.files.reading import events_of, read

HEADER, GOOD = b"time,machine,a,b\n", b"1767225600,p1,1,2\n"
GOOD_JSON = b'{"time": 1767225600, "machine": "p1", "a": 1, "b": 2}\n'
EVENT = ("2026-01-01T00:00:00", "p1", 1, 2)
seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture(params=[3, 600], ids=["in the first chunk", "in a later chunk"])
def before(request, monkeypatch):
    """How many good rows come first."""
    monkeypatch.setattr(lines, "CHUNK_BYTES", 4096)
    return request.param


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        (b"1767225600,p1,1", "3 fields, not 4"),
        (b"1767225600,p1,1,2,3", "5 fields, not 4"),
        (b'1767225600,"p1,1,2', "quotes do not pair up"),
        (b"\0\0\xff\xfe", "fields, not 4"),
        (b"noon,p1,1,2", "'noon' is not a time"),
        (b"1767225600,,1,2", "is blank"),
        (b"1767225600,p\xfc,1,2", "not UTF-8"),
        (b"1767225600,p1,x,y", "none of its values"),
        (HEADER.strip(), "'time' is not a time"),
    ],
)
def test_an_unreadable_row_is_reported_and_costs_only_itself(save, caplog, before, row, fault):
    result = read(save(HEADER + GOOD * before + b"\n" + row + b"\n" + GOOD * 30))
    assert result.events == [EVENT] * (before + 30)
    assert result.rows == [*range(before), *range(before + 1, before + 31)]
    assert result.rejected == {"unreadable_row": 1}
    assert re.search(f"line {before + 3}: .*{fault}", caplog.text)


@pytest.mark.parametrize(
    "row", [b'{"a": 1', b"[1]", b"null", b'{"a": "\xff"}', rb'{"\ud800": NaN}', b'{"a":' * 100_000], ids=len
)
def test_an_unreadable_json_line_is_reported(save, caplog, before, row):
    result = read(save(GOOD_JSON * before + row + b"\n" + GOOD_JSON))
    assert (result.events, result.rejected) == ([EVENT] * (before + 1), {"unreadable_row": 1})
    assert f"line {before + 1}: it is not a JSON object" in caplog.text


@pytest.mark.parametrize(
    ("cell", "reported"), [("", 0), ("NaN", 0), ("n/a", 0), ("#DIV/0!", 1), ("12 bar", 1)]
)
def test_a_bad_cell_is_missing_for_its_channel_only(save, caplog, before, cell, reported):
    result = read(save(HEADER + GOOD * before + f"1767225600,p1,{cell},2\n".encode()))
    assert result.events[-2:] == [EVENT, (*EVENT[:2], None, 2)]
    assert result.rejected.get("unreadable_value", 0) == reported
    assert caplog.text.count(f"line {before + 2}: {cell!r} in a is not a number") == reported


@pytest.mark.parametrize("cell", [b"null", b"NaN", b'"broken"', b"[1]", b"{}"])
def test_a_bad_json_value_is_missing_for_its_channel_only(save, before, cell):
    result = read(save(GOOD_JSON * before + GOOD_JSON.replace(b" 1,", cell + b",")))
    assert result.events[-2:] == [EVENT, (*EVENT[:2], None, 2)]


def test_a_new_json_field_is_reported_once(save, caplog, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 4096)
    assert len(read(save(GOOD_JSON * 400 + GOOD_JSON.replace(b"}", b', "c": 3}') * 400)).events) == 800
    assert caplog.text.count("'c' is new") == 1


NESTED = b'{"machine": 7, "f": {"a": 1, "b": 2.5}, "note": "x"}\n'
JSON_PIECES = [
    *[NESTED] * 5,
    NESTED.strip(),
    NESTED.replace(b"7", b'"p"'),
    NESTED.replace(b"2.5", b'"3"'),
    NESTED.replace(b"1,", b"true,"),
    NESTED.replace(b"}, ", b"}\n, "),
    b'{"f": {"b": 9007199254740993}, "machine": 7.0}\n',
    b'{"machine": 8}\n',
    b'{"machine": 8, "f": null}\n',
    b'{"machine": 8, "f.a": 4}\n',
    b"\n",
]


@seeded
@given(st.lists(st.sampled_from(JSON_PIECES), max_size=12), st.sampled_from([4, 1000]))
def test_json_lines_give_the_same_events_in_chunks_of_any_size(save, pieces, cells):
    """A whole file at once takes the general path. Later chunks try the quick one."""
    path = save(NESTED * 2 + b"".join(pieces))
    whole = read(path, channels=["f.a", "f.b"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "CHUNK_BYTES", 110)
        patch.setattr("monitor.files.text.HEAD_LINES", 2)
        patch.setattr(jsonlines, "CHUNK_CELLS", cells)
        chunked = read(path, channels=["f.a", "f.b"])
    assert (chunked.events, chunked.rows, chunked.rejected) == (whole.events, whole.rows, whole.rejected)


def test_many_bad_rows_are_all_counted(save):
    assert read(save(HEADER + (GOOD * 2 + b"x,p1,1,2\n") * 100)).rejected == {"unreadable_row": 100}


PIECES = [
    GOOD,
    GOOD,
    b'1767225601,"p\n2",3,4\r\n',
    b'"',
    b"\n",
    b"\r",
    b",",
    b"x",
    b"1",
    b" ",
    b"\xff",
    b"\0",
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(1, 60))
def test_a_file_read_as_it_grows_with_restarts_gives_the_whole_file_s_events(save, pieces, step):
    start = HEADER + GOOD * 50
    data = start + b"".join(pieces) + b"\n" + GOOD * 20
    events = EventsConfig(channels=["a", "b"])
    batches, position = [], b""
    for end in [*range(len(start), len(data) - 300, step)[:12], len(data)]:
        path = save(data[:end])
        with closing(
            FileSource([path], events, Rejections(), live=True, follow=True, position=position)
        ) as source:
            for _ in range(3):
                batches += source.poll(0)
            position = source.position()
    assert events_of(batches) == read(path, channels=["a", "b"]).events


@seeded
@given(
    st.lists(st.sampled_from([*PIECES, HEADER, GOOD_JSON, b";", b"\t", b"{", b"}"]) | st.binary(max_size=4))
)
def test_any_bytes_give_events_or_a_clear_error(save, pieces):
    with suppress(UserError):
        result = read(save(b"".join(pieces)))
        assert result.rows == sorted(set(result.rows))


@pytest.mark.parametrize("rotate", ["rename", "truncate"])
def test_following_moves_on_to_a_rotated_file(save, rotate):
    path = save("a,b\n1,2\n3,4\n")
    with closing(FileSource([path], EventsConfig(), Rejections(), live=True, follow=True)) as source:
        batches = source.poll(0)
        if rotate == "rename":
            path.rename(path.with_suffix(".old"))
        save("b,a\n6,5\n")
        for _ in range(4):
            batches += source.poll(0)
    assert [event[2:] for event in events_of(batches)] == [(1, 2), (3, 4), (5, 6)]
