import pytest

from monitor.errors import UserError
from tests.files.reading import read


@pytest.mark.parametrize(
    ("text", "time", "key", "channels"),
    [
        ("x,when\n1,2026-01-01\n", "when", None, ["x"]),
        ("ts,x\n1767225600000,1\n", "ts", None, ["x"]),
        ("Time (s),x\n0,1\n0.5,2\n", "Time (s)", None, ["x"]),
        ("t,x\n0,1\n1,2\n", "t", None, ["x"]),
        ("created_at,x\n1767225600,1\n", "created_at", None, ["x"]),
        (
            "T,cycle_time,counter\n20,1,1767225600\n21,2,1767225601\n",
            None,
            None,
            ["T", "cycle_time", "counter"],
        ),
        ("installed,time,x\n2020-01-01,2026-01-01,1\n", "time", None, ["x"]),
        ("Asset ID,x\n7,1\n", None, "Asset ID", ["x"]),
        ("device,note,x\np1,fine,1\n", None, "device", ["x"]),
        ("x,late\n1,\n2,\n", None, None, ["x", "late"]),
        ("x,x\n1,2\n", None, None, ["x", "x (2)"]),
        ("time,101,102\n2026-01-01,1,2\n2026-01-02,1,2\n", "time", None, ["101", "102"]),
        ("0,1\n0.5,0.7\n", None, None, ["0", "1"]),
        ("0.1,0.2\n0.5,0.7\n", None, None, ["column 1", "column 2"]),
        ("x\n1,5\n2,5\n", None, None, ["x"]),
        ("Site,Berlin\n\ntime,x\n2026-01-01,1\n", "time", None, ["x"]),
        ('"a ""b""\nc",x\n1,2\n', None, None, ['a "b"\nc', "x"]),
        ("^a.*$,*,x\n1,2,3\n", None, None, ["^a.*$", "*", "x"]),
    ],
)
def test_chooses_columns(save, text, time, key, channels):
    result = read(save(text))
    assert (result.columns.time, result.columns.key, list(result.columns.channels)) == (time, key, channels)
    assert None not in result.events[0][2:3]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"key": "pmup"}, "no key column 'pmup'. Did you mean 'pump'"),
        ({"ignore": ["zzz"]}, "Choose from: pump, flow"),
        ({"time_format": "%d.%m.%Y"}, "no column fits the time format"),
        ({"time": "pump"}, "'p1' in the column 'pump' is not a time"),
    ],
)
def test_a_wrong_name_is_explained(save, setting, message):
    with pytest.raises(UserError, match=message):
        read(save("pump,flow\np1,1\n"), **setting)


def test_later_files_are_matched_by_name(save, caplog):
    paths = [save("a,b\n1,2\n", "1.csv"), save("B;new;A\n4;9;3\n", "2.csv"), save('{"b": 6}\n', "3.jsonl")]
    result = read(*paths)
    assert [event[2:] for event in result.events] == [(1, 2), (3, 4), (None, 6)]
    assert result.rows == [0, 1, 2]
    assert "3.jsonl has no column 'a'" in caplog.text
