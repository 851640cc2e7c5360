"""`ratiowatch replay` against the bare engine on the same events, its memory, and each type of file."""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.report import heading, row, timed
from monitor import Monitor
from monitor.plant import CHANNELS, Plant

MACHINES = 100
ROWS = 2_000_000
LONG_ROWS = 10_000_000
WORKBOOK_ROWS = 100_000
BATCH = 50_000

# The child reports its own peak: ru_maxrss would include what it inherited from this process.
_CHILD = """
import atexit, pathlib, sys
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text(), file=sys.stderr))
from monitor.cli import main
main()
"""


def command(*arguments: object) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of one run."""
    before = os.times()
    done = subprocess.run(
        [sys.executable, "-c", _CHILD, *map(str, arguments)],
        env=os.environ | {"POLARS_MAX_THREADS": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, int(done.stderr.partition("VmHWM:")[2].split()[0]) / 1024


def noise(rows: int) -> pl.DataFrame:
    """One key of white noise, on which the engine is fastest and reading therefore weighs most."""
    values = np.random.default_rng(0).normal(size=(rows, len(CHANNELS))).round(4)
    times = np.datetime64("2026-01-01", "us") + np.arange(rows).astype("m8[s]")
    return pl.DataFrame(values, schema=CHANNELS).with_columns(time=times)


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%SZ"))


def engine_rate(frame: pl.DataFrame) -> float:
    batches = [
        (
            part.select(CHANNELS).to_numpy(order="c"),
            part.get_column("machine", default=None),
            part["time"].to_numpy(),
        )
        for part in frame.iter_slices(BATCH)
    ]
    monitor = Monitor(CHANNELS)
    return len(frame) / timed(lambda: sum(len(monitor.update(*batch).alerts) for batch in batches))[0]


def against_engine(title: str, frame: pl.DataFrame, path: Path) -> None:
    heading(f"{title}: a CSV of {len(frame):,} rows, start-up included")
    as_text(frame[: len(frame) // 10]).write_csv(path)
    short_peak = command("replay", path)[1]
    as_text(frame).write_csv(path)
    engine = engine_rate(frame)
    seconds, peak = command("replay", path)
    row("Monitor.update", engine, "rows/s")
    row("replay", len(frame) / seconds, "rows/s", at_least=engine / 2)
    row("peak memory for a tenth of the rows", short_peak, "MB")
    row("peak memory", peak, "MB", at_most=1.1 * short_peak)


def file_types(folder: Path) -> None:
    frame = Plant(MACHINES).take(ROWS // MACHINES)
    text = as_text(frame)
    text.write_csv(folder / "plain.csv")
    text.write_csv(folder / "commas.csv", separator=";", decimal_comma=True)
    text.write_ndjson(folder / "plain.jsonl")
    frame.write_parquet(folder / "plain.parquet")
    (folder / "plain.csv.gz").write_bytes(gzip.compress((folder / "plain.csv").read_bytes(), 1))
    text[:WORKBOOK_ROWS].write_excel(folder / "plain.xlsx")
    with (folder / "dirty.csv").open("w") as file:
        for index, part in enumerate(text.iter_slices(1000)):
            file.write(part.write_csv(include_header=index == 0) + "a broken line\n")
    heading(f"Replay of {ROWS:,} rows, {MACHINES} keys, {len(CHANNELS)} channels, start-up included")
    for label, arguments in {
        "CSV": [folder / "plain.csv"],
        "CSV with --scores": [folder / "plain.csv", "--scores", folder / "scores.csv"],
        "CSV with decimal commas": [folder / "commas.csv"],
        "CSV with 0.1% broken lines": [folder / "dirty.csv"],
        "CSV, gzipped": [folder / "plain.csv.gz"],
        "JSON Lines": [folder / "plain.jsonl"],
        "Parquet": [folder / "plain.parquet"],
    }.items():
        row(label, ROWS / command("replay", *arguments)[0], "rows/s")
    row(
        f"Excel, {WORKBOOK_ROWS:,} rows",
        WORKBOOK_ROWS / command("replay", folder / "plain.xlsx")[0],
        "rows/s",
    )


def report(folder: Path) -> None:
    heading("A report on 1,000,000 rows, start-up included")
    for machines in (2, MACHINES):
        command(
            "simulate", folder / "long.csv", "--machines", machines, "--duration", f"{10**6 // machines}s"
        )
        plain = command("replay", folder / "long.csv")[0]
        seconds, peak = command("replay", folder / "long.csv", "--report", folder / "report.html")
        row(f"{machines} keys: replay alone", plain, "s")
        row(f"{machines} keys: with --report", seconds, "s", at_most=2 * plain)
        row(f"{machines} keys: peak memory", peak, "MB")
        row(f"{machines} keys: the file", (folder / "report.html").stat().st_size / 1e6, "MB")


def main(folder: Path) -> None:
    command("demo", "--fast")  # compiles, if need be
    engine_rate(noise(5000))
    against_engine("One key of white noise", noise(LONG_ROWS), folder / "long.csv")
    against_engine(f"{MACHINES} pumps", Plant(MACHINES).take(LONG_ROWS // MACHINES), folder / "long.csv")
    file_types(folder)
    report(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
