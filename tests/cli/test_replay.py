import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from monitor import Monitor
from monitor.files import lines
from tests.cli.pumps import FAULT, pumps, read_alerts

OPTIONS = ("--key", "pump", "--reference", 200)


def test_reports_the_fault(ratiowatch):
    pumps().with_columns(note=pl.lit("fine")).write_csv("in.csv")
    result = ratiowatch("replay", "in.csv", *OPTIONS, "--alerts", "a.jsonl")
    assert result.code == 0
    for line in (
        "Time      ts",
        "Channels  flow, temp",
        "Skipped   note (not numbers)",
        "Incident 1 on b",
        "began     2026-01-01 00:06:40",
        "channel   flow  32 -> 26",
        "1 incident, none still open",
    ):
        assert line in result.out
    alerts = read_alerts("a.jsonl")
    assert {(alert["key"], alert["channels"][0]["name"]) for alert in alerts} == {("b", "flow")}
    assert (alerts[0]["status"], alerts[-1]["status"]) == ("firing", "resolved")


def test_scores_are_the_engine_s_whatever_the_chunks(ratiowatch, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 9000)
    data = pumps()
    data.write_csv("in.csv")
    ratiowatch("replay", "in.csv", *OPTIONS, "--scores", "s.csv")
    expected = Monitor(["flow", "temp"], reference=200).update(data, data["pump"], data["ts"])
    scores = pl.read_csv("s.csv")
    assert scores.columns == ["key", "time", "state", "change_score", "novelty_score", "alarm"]
    assert scores.select("time", "key").rows() == data.select("ts", "pump").rows()
    assert set(scores["state"]) == {"learning", "normal", "incident"}
    np.testing.assert_array_equal(scores["alarm"], expected.alarm)
    np.testing.assert_allclose(scores["change_score"], expected.change_score, rtol=1e-6)
    np.testing.assert_allclose(scores["novelty_score"], expected.novelty_score, rtol=1e-6)


def test_unreadable_rows_keep_their_place_and_change_nothing(ratiowatch):
    header, *rows = pumps().write_csv().splitlines()
    Path("clean.csv").write_text("\n".join([header, *rows]))
    Path("dirty.csv").write_text("\n".join([header, "x", *rows[:700], "noon,a,1e9,1e9", *rows[700:], "y"]))
    ratiowatch("replay", "clean.csv", *OPTIONS, "--scores", "clean.out")
    result = ratiowatch("replay", "dirty.csv", *OPTIONS, "--scores", "dirty.out")
    assert "Skipped 3 unreadable rows" in result.out
    assert "dirty.csv, line 703" in result.err
    scores = pl.read_csv("dirty.out")
    assert (scores["state"] == "unreadable").arg_true().to_list() == [0, 701, 1602]
    assert scores.filter(pl.col("state") != "unreadable").equals(pl.read_csv("clean.out"))


def test_missing_and_infinite_values_hide_no_fault(ratiowatch):
    data = pumps()
    temp = data["temp"].clone().scatter([51, 601], float("inf")).scatter([99, 801], float("nan"))
    data.with_columns(temp).write_csv("in.csv")
    assert "channel   flow  32 -> 26" in ratiowatch("replay", "in.csv", *OPTIONS).out


def test_says_how_many_more_rows_it_needs(ratiowatch):
    pumps()[:300].write_csv("in.csv")
    result = ratiowatch("replay", "in.csv", *OPTIONS)
    assert result.code == 0
    assert "Still learning on a: needs 50 more rows" in result.out
    assert "No incidents" not in result.out


def test_an_open_incident_without_timestamps(ratiowatch):
    pumps(names=["a"])[: FAULT.start + 50].select("flow", "temp").write_csv("in.csv")
    out = ratiowatch("replay", "in.csv", "--reference", 200, "--scores", "s.csv").out
    assert f"began     event {FAULT.start + 1}" in out
    assert "1 incident, 1 still open" in out
    assert Path("s.csv").read_text().splitlines()[1].startswith("default,,learning,")


def test_a_long_list_is_cut_and_counted(ratiowatch):
    one = pumps(names=["a"])
    pl.concat([one.with_columns(pump=pl.lit(f"p{i}")) for i in range(25)]).write_parquet("in.parquet")
    out = ratiowatch("replay", "in.parquet", *OPTIONS).out
    assert (out.count("Incident "), "25 incidents" in out) == (20, True)


def test_several_files_continue_one_another_or_are_one_machine_each(ratiowatch):
    data = pumps(names=["a"]).drop("pump")
    data[:150].write_csv("1.csv")
    data[150:].write_ndjson("2.jsonl")
    assert "800 rows of 1 machine" in ratiowatch("replay", "1.csv", "2.jsonl", "--reference", 200).out
    assert (
        "Incident 1 on 2.jsonl"
        in ratiowatch("replay", "1.csv", "2.jsonl", "--reference", 200, "--key-per-file").out
    )


def test_a_baseline_catches_a_fault_that_is_there_from_the_start(ratiowatch):
    data = pumps(names=["a"])
    data[: FAULT.start].select("temp", "flow").write_csv("good.csv")
    data[FAULT.start : FAULT.stop].write_csv("in.csv")
    assert "channel   flow" in ratiowatch("replay", "in.csv", *OPTIONS, "--baseline", "good.csv").out


def test_rows_in_an_off_mode_raise_nothing(ratiowatch):
    modes = ["off" if row in FAULT else "on" for row in range(800)]
    pumps(names=["a"]).with_columns(status=pl.Series(modes)).write_csv("in.csv")
    assert "No incidents" in ratiowatch("replay", "in.csv", *OPTIONS, "--mode", "status").out


def test_options_override_the_config(ratiowatch):
    pumps()[:300].write_csv("in.csv")
    Path("c.yaml").write_text("events: {key: pump, channels: [flow]}\ndetector: {reference: 400}")
    assert "needs 250 more" in ratiowatch("replay", "in.csv", "--config", "c.yaml").out
    assert "needs 350 more" in ratiowatch("replay", "in.csv", "--config", "c.yaml", "--reference", 500).out


@pytest.mark.parametrize(
    "name", ["=1+1", "@SUM(A1)", "-2+3", "<script>[bold]", "^.*$", 'a "b"\nc', "\x1b[2Jx"]
)
def test_names_stay_text(ratiowatch, name):
    pumps(names=[name]).rename({"flow": name}).write_csv("in.csv")
    out = ratiowatch("replay", "in.csv", *OPTIONS, "--scores", "s.csv", "--alerts", "a.jsonl").out
    assert f"Incident 1 on {repr(name)[1:-1]}:" in out
    assert "\x1b" not in out
    alert = read_alerts("a.jsonl")[0]
    assert alert["key"] == alert["channels"][0]["name"] == name
    with Path("s.csv").open(newline="") as file:
        assert {row["key"] for row in csv.DictReader(file)} == {"'" + name if name[0] in "=@-" else name}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "Cannot read absent.csv"),
        (["."], "Cannot read ."),
        (["--reference", 5], "reference is 5, but must be"),
        (["--min-shift", -1], "min_shift is -1"),
        (["--false-alarm-every", "often"], "not a duration"),
        (["--false-alarm-every", "30d", "--ignore", "ts"], "no timestamps"),
        (["--config", "absent.yaml"], "Cannot read absent.yaml"),
        (["--config", "few.yaml", "--key", "pump"], "limit of 1 keys"),
        (["--scores", "in.csv"], "would overwrite in.csv"),
        (["--scores", "no/such/folder.csv"], "Cannot write scores"),
    ],
)
def test_mistakes_are_explained(ratiowatch, arguments, message):
    pumps().write_csv("in.csv")
    Path("few.yaml").write_text("keys: {limit: 1}")
    result = ratiowatch("replay", "in.csv", *arguments)
    assert result.code == 1
    assert message in result.err
    assert Path("in.csv").read_text() == pumps().write_csv()


def test_reads_standard_input():
    command = [
        sys.executable,
        "-c",
        "from monitor.cli import main; main()",
        "replay",
        "-",
        *map(str, OPTIONS),
    ]
    done = subprocess.run(command, input=pumps().write_ndjson(), capture_output=True, text=True, check=True)
    assert "1 incident," in done.stdout
