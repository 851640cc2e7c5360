"""Input that is too large or too deep is refused in a process that may take little memory and time."""

import gzip
import resource
import subprocess
import sys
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
FILES = [
    ("endless.csv.gz", gzip.compress(b"1" * MB) * 2000, "longer than 4 MB"),
    ("wide.csv", b"a," * 100_000 + b"\n" + b"1," * 100_000, "the limit is 5,000"),
    ("deep.jsonl", b'{"a":' * 500_000, "no readable rows"),
    ("blank.csv", b"\n \r\n" * (4 * MB), "no readable rows"),
    ("footer.parquet", b"PAR1" + b"\xff" * 103 + b"\x7fPAR1", "as Parquet"),
]


def workbook(folder, far_cell):
    with xlsxwriter.Workbook(folder / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["flow", 1, 2])
        sheet.write("XFD1048576", far_cell, book.add_format({"bold": True}))
    return folder / "far.xlsx"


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
    with pytest.raises(UserError, match="1,048,576 rows and 16,384 columns"):
        read_events(workbook(folder, "stray"), EventsConfig())
    assert read_events(workbook(folder, None), EventsConfig())[1].values.tolist() == [[1], [2]]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_is_refused_under_a_memory_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    subprocess.run(
        [sys.executable, "-m", "tests.test_oversized", tmp_path], check=True, cwd=Path(__file__).parents[1]
    )


if __name__ == "__main__":
    refuse_all(Path(sys.argv[1]))
