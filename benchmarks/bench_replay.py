"""`ratiowatch replay` against the bare engine on the same events, its memory, and its start-up."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.report import heading, row, timed
from monitor import Monitor
from monitor.plant import CHANNELS, Plant

MACHINES = 100
ROWS = 2_000_000
BATCH = 40_000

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


def engine_rate(frame: pl.DataFrame) -> float:
    batches = [
        (part.select(CHANNELS).to_numpy(order="c"), part["machine"], part["time"].to_numpy())
        for part in frame.iter_slices(BATCH)
    ]
    monitor = Monitor(CHANNELS)
    return len(frame) / timed(lambda: sum(len(monitor.update(*batch).alerts) for batch in batches))[0]


def main(folder: Path) -> None:
    small = Plant(1).take(1000)
    small.write_csv(folder / "small.csv")
    command("replay", folder / "small.csv", "--reference", 200)  # compiles, if need be
    Monitor(CHANNELS, reference=200).update(small)
    heading("Start-up")
    row("--help", command("--help")[0], "s", at_most=0.3)
    row(
        "replay of 1,000 rows", command("replay", folder / "small.csv", "--reference", 200)[0], "s", at_most=2
    )

    frame = Plant(MACHINES).take(ROWS // MACHINES)
    text = frame.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
    text.write_csv(folder / "plain.csv")
    text.write_csv(folder / "commas.csv", separator=";", decimal_comma=True)
    text.write_ndjson(folder / "plain.jsonl")
    frame.write_parquet(folder / "plain.parquet")
    with (folder / "dirty.csv").open("w") as file:
        for index, part in enumerate(text.iter_slices(1000)):
            file.write(part.write_csv(include_header=index == 0) + "a broken line\n")
    heading(f"Replay of {ROWS:,} rows, {MACHINES} keys, {len(CHANNELS)} channels, start-up included")
    engine = engine_rate(frame)
    row("Monitor.update", engine, "rows/s")
    for label, arguments in {
        "CSV": [folder / "plain.csv"],
        "CSV with --scores": [folder / "plain.csv", "--scores", folder / "scores.csv"],
        "CSV with decimal commas": [folder / "commas.csv"],
        "CSV with 0.1% broken lines": [folder / "dirty.csv"],
        "JSON Lines": [folder / "plain.jsonl"],
        "Parquet": [folder / "plain.parquet"],
    }.items():
        row(
            label,
            ROWS / command("replay", *arguments)[0],
            "rows/s",
            at_least=engine / 2 if label == "CSV" else None,
        )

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

    heading("Peak memory of a CSV replay")
    for rows in (1_000_000, 10_000_000):
        command("simulate", folder / "long.csv", "--machines", MACHINES, "--duration", f"{rows // MACHINES}s")
        row(f"{rows:,} rows", command("replay", folder / "long.csv")[1], "MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
