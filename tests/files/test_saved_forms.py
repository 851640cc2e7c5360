"""A table gives the same events however it was saved, or a message that names what is ambiguous."""

import gzip
import json
import re
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.files import lines
from monitor.files.load import read_events
from tests.files.reading import read

HEADER = "time,machine,flow,temp\n"
BODY = """2026-01-12 23:00:00,p1,1200.5,-3.25
2026-01-13 00:00:00,p2,1201.25,4
2026-01-13 01:00:00,p1,1199,-0.5
"""
CLEAN = HEADER + BODY
EVENTS = [
    ("2026-01-12T23:00:00", "p1", 1200.5, -3.25),
    ("2026-01-13T00:00:00", "p2", 1201.25, 4.0),
    ("2026-01-13T01:00:00", "p1", 1199.0, -0.5),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = [dict(zip(["time", "machine", "flow", "temp"], event, strict=True)) for event in EVENTS]


def dates(spelling):
    return re.sub(r"(\d{4})-(\d\d)-(\d\d)", spelling, CLEAN)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted after a space": re.sub(r",([^,\n]+)", r', "\1"', CLEAN),
    "decimal commas": GERMAN,
    "thousands points": re.sub(r";1(\d{3})", r";1.\1", GERMAN),
    "thousands spaces": re.sub(r";1(\d{3})", ";1\u00a0\\1", GERMAN),
    "thousands commas": re.sub(r",1(\d{3}[.\d]*)", r',"1,\1"', CLEAN),
    "typographic minus": CLEAN.replace(",-", ",−"),
    "negatives in brackets": re.sub(r",-(.*)", r",(\1)", CLEAN),
    "title": "Pump report, January\n\n" + CLEAN,
    "padded details": "Site,Berlin,,\nRows,3,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "group names": "Info,Info,Readings,Readings\n" + CLEAN,
    "units": HEADER + "UTC,,m3/h,degC\n" + BODY,
    "empty rows": CLEAN.replace("4\n", "4\n\n,,,\n  \n") + "\n,,,\n",
    "totals": CLEAN + "Total,,3600.75,0.25\n",
    "upper-case header": HEADER.upper() + BODY,
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas in the data only": HEADER + BODY.replace("\n", ",\n"),
    "text column": HEADER.replace("\n", ",note\n") + BODY.replace("\n", ',"ok; fine,\nreally"\n'),
    "pandas index": "," + HEADER + "".join(f"{i},{row}\n" for i, row in enumerate(BODY.splitlines())),
    "day first": dates(r"\3/\2/\1"),
    "month first": dates(r"\2/\3/\1"),
    "dotted dates": dates(r"\3.\2.\1"),
    "month names": dates(r"\3 JAN \1"),
    "date and time apart": "date," + HEADER + BODY.replace(" ", ","),
    "JSON Lines": json_lines(RECORDS),
    "JSON with a byte-order mark": "\ufeff" + json_lines(RECORDS),
    "JSON numbers as text": json_lines([{**RECORDS[0], "flow": "1200.5"}, *RECORDS[1:]]),
    "JSON reordered": json_lines([*RECORDS[:2], dict(reversed(RECORDS[2].items()))]),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(save, form):
    assert read(save(FORMS[form])).events == EVENTS


def test_names_match_in_any_case_and_keep_the_configured_spelling(save):
    result = read(save(FORMS["upper-case header"]), key="machine", time="time", channels=["flow", "temp"])
    assert (result.events, list(result.columns.channels)) == (EVENTS, ["flow", "temp"])


def test_gzip(save):
    assert read(save(gzip.compress(GERMAN.encode()), "IN.CSV.GZ")).events == EVENTS


def test_parquet(tmp_path):
    pl.DataFrame(RECORDS).with_columns(pl.col("time").str.to_datetime()).write_parquet(
        tmp_path / "[1].parquet"
    )
    assert read(tmp_path / "[1].parquet").events == EVENTS


def test_parquet_with_columns_of_every_type(tmp_path):
    frame = pl.DataFrame(RECORDS).with_columns(pl.col("time").str.to_datetime())
    frame.with_columns(
        pl.col("time").dt.date(),
        pl.col("machine").cast(pl.Categorical),
        pl.col("flow").cast(pl.Decimal(10, 2)),
        clock=pl.col("time").dt.time(),
        ok=True,
        raw=b"\xff",
        spectrum=[1, 2],
        wait=pl.duration(seconds=1),
    ).write_parquet(tmp_path / "in.parquet")
    assert read(tmp_path / "in.parquet").events == EVENTS


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Confidential")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Pump report")
        sheet.write_row(3, 1, list(RECORDS[0]))
        for row, (time, *cells) in zip((4, 5, 7), EVENTS, strict=True):
            sheet.write_row(row, 1, [datetime.fromisoformat(time), *cells])
        sheet.write_row(8, 1, [None, "Total", 3600.75, 0.25])
    assert read(tmp_path / "in.xlsx").events == EVENTS
    assert "Reading 'Data'" in caplog.text
    assert "line 9: a blank is not a time" in caplog.text


def test_workbook_with_repeated_and_blank_names_and_durations(tmp_path):
    for top in (0, 2):
        with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(top, 0, ["a", "a", None, "b", "uptime"])
            sheet.write_row(top + 1, 0, [1, 2, 3])
            sheet.write(top + 1, 4, 1.5, book.add_format({"num_format": "[h]:mm:ss"}))
        result = read(tmp_path / "in.xlsx")
        assert list(result.columns.channels) == ["a", "a (2)", "b"]
        assert result.events == [(None, "default", 1, 2, None)]


def test_nested_json_is_named_by_path(save):
    record = {"tags": {"asset": "p1"}, "fields": {"temp": 71.2}, "timestamp": 1767225600}
    result = read(save(json_lines([record])))
    assert result.events == [("2026-01-01T00:00:00", "p1", 71.2)]
    assert list(result.columns.channels) == ["fields.temp"]


@pytest.mark.parametrize(
    ("text", "message", "setting", "event"),
    [
        (
            "time,x\n01/02/2026,1\n",
            "--time-format day-first",
            {"time_format": "day-first"},
            ("2026-02-01", 1),
        ),
        ("time,x\n01/02/2026,1\n", "month-first", {"time_format": "month-first"}, ("2026-01-02", 1)),
        ("time,x\n46023,1\n", "--time-format excel", {"time_format": "excel"}, ("2026-01-01", 1)),
        ("time;x\n2026-01-01;1,234\n", "--decimal comma", {"decimal": "comma"}, ("2026-01-01", 1.234)),
        ("time;x\n2026-01-01;1,234\n", "--decimal point", {"decimal": "point"}, ("2026-01-01", 1234)),
        (
            "time;x\n2026-01-01;1.002\n2026-01-01;998\n",
            "--decimal",
            {"decimal": "comma"},
            ("2026-01-01", 1002),
        ),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(save, text, message, setting, event):
    with pytest.raises(UserError, match=message):
        read(save(text))
    assert read(save(text), **setting).events[0] == (f"{event[0]}T00:00:00", "default", event[1])


def test_a_telling_date_may_come_much_later(save, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 4096)
    path = save("time,x\n" + "01/02/2026,1\n" * 1000 + "01/13/2026,1\n")
    assert read(path).events[0][0] == "2026-01-02T00:00:00"


def test_decimal_commas_may_first_appear_much_later(save, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 4096)
    assert read(save("x;y\n" + "0;0\n" * 3000 + "1,5;2\n")).events[-1] == (None, "default", 1.5, 2)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "in.csv", "no readable rows"),
        (HEADER, "in.csv", "no readable rows"),
        ("a,b\nx,y\n", "in.csv", "no column of numbers"),
        ("a,b\n1,2,3\n4,5,6\n", "in.csv", "rows have 3 fields"),
        (CLEAN.encode("utf-16"), "in.csv", "Save it as CSV UTF-8"),
        (json.dumps(RECORDS, indent=1), "in.json", "one object a line"),
        (gzip.compress(CLEAN.encode())[:-12], "in.csv.gz", "Cannot read"),
        (CLEAN, "in.parquet", "as Parquet"),
        (CLEAN, "in.xlsx", "as a workbook"),
        (b"x" * (9 << 20), "in.csv", "longer than 4 MB"),
        (",".join(f"c{i}" for i in range(1001)) + "\n" + "1," * 1000 + "1\n", "in.csv", "limit is 1,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_files_are_explained(save, content, name, message):
    with pytest.raises(UserError, match=message):
        read(save(content, name))


def test_a_whole_file_loads_with_its_row_numbers(save):
    columns, batch = read_events(save(CLEAN.replace("p2,", "")), EventsConfig())
    assert list(columns.channels) == ["flow", "temp"]
    assert (batch.values.tolist(), batch.rows.tolist()) == ([[1200.5, -3.25], [1199, -0.5]], [0, 2])
