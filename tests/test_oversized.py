"""Input that is too large or too deep is refused in a process that may take little memory and time."""

import gzip
import json
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

from monitor.config.loader import parse_config
from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.files.load import read_events
from tests.messages.feed import decoder, records

MB = 1 << 20
SPARE_BYTES = 400 * MB
CPU_SECONDS = 60  # far more than it takes: this only ends a runaway

MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(60))
CONFIGS = [
    (MERGES.encode(), "aliases"),
    (b"a: [" + b"1," * 500_000 + b"]", "more than 50,000 values"),
    (b"{a: " * 200_000, "nested more than"),
]
MESSAGES = [
    (b"[" * (8 * MB), "too_deep"),
    (b"[" + b"{}," * (2 * MB) + b"{}]", "too_large"),
    (b" " * (9 * MB), "too_large"),
]


def json_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


FILES = [
    ("endless.csv.gz", gzip.compress(b"1" * MB) * 2000, "longer than 4 MB"),
    ("wide.csv", b"a," * 100_000 + b"\n" + b"1," * 100_000, "the limit is 5,000"),
    ("deep.jsonl", b'{"a":' * 500_000, "no readable rows"),
    ("new.jsonl", json_lines({f"f{i}": 1} for i in range(50_000)), "the limit is 5,000"),
    ("sparse.jsonl", json_lines({f"f{i % 1200}": 1} for i in range(100_000)), "the limit is 1,000"),
    ("long.jsonl", json_lines([{"a" * MB: dict.fromkeys(range(10_000), 1)}]), "no column of numbers"),
    ("blank.csv", b"\n \r\n" * (4 * MB), "no readable rows"),
    ("footer.parquet", b"PAR1" + b"\xff" * 103 + b"\x7fPAR1", "as Parquet"),
]


def workbook(folder, far_cell):
    with xlsxwriter.Workbook(folder / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["flow", 1, 2])
        sheet.write("XFD1048576", far_cell, book.add_format({"bold": True}))
    return folder / "far.xlsx"


def open_document(folder):
    """A column of numbers, and another number 80 columns along and a million rows down."""
    number = '<table:table-cell office:value-type="float" office:value="1"/>'
    rows = (
        f"<table:table-row>{number}</table:table-row>"
        '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>'
        f'<table:table-row><table:table-cell table:number-columns-repeated="80"/>{number}</table:table-row>'
    )
    with zipfile.ZipFile(folder / "far.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
    return folder / "far.ods"


def refuse_all(folder):
    (folder / "good.csv").write_text("a\n1\n")
    read_events(folder / "good.csv", EventsConfig())  # starts polars' threads, whose stacks count
    held = int(Path("/proc/self/status").read_text().partition("VmData:")[2].split()[0]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (held + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    with pytest.raises(MemoryError):
        bytearray(2 * SPARE_BYTES)

    for text, message in CONFIGS:
        with pytest.raises(UserError, match=message):
            parse_config(text)
    for message, reason in MESSAGES:
        assert decoder().decode(records(message)).problems[0].reason == reason
    for name, data, message in FILES:
        (folder / name).write_bytes(data)
        with pytest.raises(UserError, match=message):
            read_events(folder / name, EventsConfig())
    with pytest.raises(UserError, match="Clear any stray cell"):
        read_events(workbook(folder, "stray"), EventsConfig())
    assert read_events(workbook(folder, None), EventsConfig())[1].values.tolist() == [[1], [2]]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_is_refused_under_a_memory_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    subprocess.run(
        [sys.executable, "-m", "tests.test_oversized", tmp_path], check=True, cwd=Path(__file__).parents[1]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_a_workbook_s_reader_has_a_cap_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.files.workbook._BASE_BYTES", 512 * MB)
    with pytest.raises(UserError, match=r"more than the 0\.5 GB"):
        read_events(open_document(tmp_path), EventsConfig())


if __name__ == "__main__":
    refuse_all(Path(sys.argv[1]))
