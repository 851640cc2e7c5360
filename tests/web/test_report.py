from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from monitor.replay import report
from tests.cli.pumps import FAULT, pumps, read_alerts
from tests.web.browser import NASTY_CHANNEL, NASTY_KEY


@pytest.fixture
def open_report(ratiowatch, page):
    def replay(frame, *options):
        frame.write_parquet("<i>.parquet")
        outputs = ("--report", "r.html", "--alerts", "alerts.jsonl")
        result = ratiowatch("replay", "<i>.parquet", "--key", "pump", "--reference", 200, *outputs, *options)
        assert result.code == 0, result.err
        page.goto(Path("r.html").resolve().as_uri())
        page.wait_for_selector("#chart .scatterlayer .trace", state="attached")

    return replay


def test_shows_what_changed_and_zooms(open_report, page):
    frame = pumps()
    labelled = [second in (FAULT if pump else range(600, 650)) for second in range(800) for pump in (0, 1)]
    open_report(frame.with_columns(fault=pl.Series(labelled)), "--labels", "fault")

    expect(page.locator("#keys b")).to_have_text(["b", "a"])
    expect(page.locator("#story h3")).to_contain_text(read_alerts("alerts.jsonl")[-1]["summary"])
    expect(page.locator("#story")).to_contain_text("2026-01-01 00:06:40")
    expect(page.locator("#names b")).to_have_text(["flow", "temp", "scores"])
    expect(page.locator("#labels")).to_contain_text("1 of 2 labelled faults")
    expect(page.locator("#faults")).to_contain_text("hit")
    assert page.evaluate("chart.data[0].y") == frame.filter(pump="b")["flow"].to_list()
    assert page.evaluate("chart.layout.shapes[0].x0") == "2026-01-01 00:06:40.000"
    assert page.evaluate("Math.max(...chart.data.at(-1).y)") > 1
    bars = page.locator("figure > div").first.evaluate(
        "plot => plot.data.map(bar => [bar.x, bar.customdata])"
    )
    before, during = (x[np.argmax(shares)] for x, shares in bars)
    assert abs(before - 32) < 0.5 and abs(during - 26) < 0.5

    box = page.locator("#chart .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 8, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20, steps=3)
    page.mouse.up()
    expect(page.locator("#zoom-out")).to_be_enabled()
    assert page.evaluate("chart.layout.xaxis.range[0]").startswith(
        ("2026-01-01 00:01:3", "2026-01-01 00:01:4")
    )
    assert page.evaluate("chart.layout.yaxis.range[0]") > 30

    page.get_by_text("1 missed").click()
    expect(page.locator("#key")).to_have_text("a")
    expect(page.locator("#faults")).to_contain_text("miss")
    expect(page.locator("#incident")).to_be_hidden()


def test_names_stay_text_and_rows_need_no_times(open_report, page):
    open_report(pumps(names=("=1+1", NASTY_KEY)).drop("ts").rename({"flow": NASTY_CHANNEL}))
    assert page.locator("#keys b").all_text_contents() == [NASTY_KEY, "=1+1"]
    page.get_by_text("=1+1").click()
    expect(page.locator("#key")).to_have_text("=1+1")
    page.locator("#keys a").first.click()
    expect(page.locator("#story")).to_contain_text("event 401")
    assert page.text_content("#key") == NASTY_KEY
    assert page.text_content("#names b") == page.text_content("figcaption b") == NASTY_CHANNEL
    assert page.text_content("h1") == "<i>.parquet"
    assert page.locator("img").count() == 0


def test_a_thinned_report_keeps_a_spike_and_lists_keys_without_charts(open_report, page, monkeypatch):
    monkeypatch.setattr(report, "_POINTS", 4000)
    frame = pumps(10_000, ("a", "b", "c"))
    open_report(frame.with_columns(frame["temp"].scatter(3 * 7777 + 2, 99.5)))
    temp = page.evaluate("chart.data.map(line => line.y).find(y => y[0] > 60)")
    assert max(temp) == 99.5 and len(temp) < 1000
    page.locator("#keys a").last.click()
    expect(page.locator("#absent")).to_contain_text("Only the most troubled machines")


@pytest.mark.parametrize(
    ("name", "message"), [("no/r.html", "Cannot write the report"), ("in.csv", "overwrite")]
)
def test_a_bad_place_for_the_report_is_refused_at_once(ratiowatch, name, message):
    pumps().write_csv("in.csv")
    result = ratiowatch("replay", "in.csv", "--report", name)
    assert (result.code, result.out) == (1, "") and message in result.err
