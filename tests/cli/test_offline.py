import io
import re

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter


def write(name, **columns):
    pl.DataFrame(columns).fill_nan(None).write_csv(name)
    return name


def noise(seed, n=400):
    return np.random.default_rng(seed).normal(size=n)


def test_compare_names_the_column_and_the_size_whatever_the_column_order(ratiowatch):
    a = write("a.csv", flow=32 + noise(0, 1000), temp=noise(1, 1000), extra=noise(4, 1000))
    b = write("b.csv", temp=noise(2, 1000), flow=30 + noise(3, 1000))
    code, out, err = ratiowatch("compare", a, b)
    assert code == 0 and "They differ (p < 0.001)" in out
    # Gaussians two standard deviations apart have a total variation distance of 68%.
    assert int(re.search(r"About (\d+)%", out)[1]) == pytest.approx(68, abs=5)
    assert re.search(r"flow: 3[12]\.\d+ ± \S+ -> (29|30)\.", out) and "temp:" not in out
    assert "Left out column extra" in err


def test_compare_sees_a_change_of_correlation_alone(ratiowatch):
    a = write("a.csv", x=noise(0), y=noise(0) + 0.3 * noise(1))
    b = write("b.csv", x=noise(2), y=-noise(2) + 0.3 * noise(3))
    out = ratiowatch("compare", a, b).out
    assert "They differ" in out and "how they move together" in out


@pytest.mark.parametrize("seed", range(4))
def test_compare_is_not_fooled_by_autocorrelation(ratiowatch, seed):
    a, b = np.split(lfilter([1], [1, -0.95], noise(seed, 2400)), 2)
    out = ratiowatch("compare", write("a.csv", x=a, on=0 * a), write("b.csv", x=b, on=0 * b)).out
    assert "No significant difference" in out


def test_weights_line_up_with_the_rows_and_move_the_mean(ratiowatch):
    load = noise(0, 600)
    load[[5, 599]] = np.nan
    source = write("source.csv", load=load, temp=noise(1, 600))
    code, out, err = ratiowatch("weights", source, write("target.csv", load=0.7 + noise(2), temp=noise(3)))
    table = pl.read_csv(io.StringIO(out))
    assert code == 0 and table["row"].to_list() == list(range(1, 601))
    assert table["weight"].is_null().arg_true().to_list() == [5, 599]
    assert np.nanmean(table["weight"].to_numpy() * load) == pytest.approx(0.7, abs=0.15)
    assert "Left out 2 rows" in err and "Effective sample size" in err


def test_weights_warn_when_the_files_barely_overlap(ratiowatch):
    result = ratiowatch("weights", write("a.csv", x=noise(0)), write("b.csv", x=20 + noise(1)))
    assert "barely overlap" in result.err


def test_outliers_keep_their_row_numbers_after_an_unreadable_row(ratiowatch):
    normal = write("normal.csv", flow=noise(0, 1000), temp=noise(1, 1000))
    temp, stamps = noise(3, 50), [f"2026-01-01 00:00:{second:02}" for second in range(50)]
    temp[29], stamps[10] = 12, "garbled"
    batch = write("batch.csv", time=stamps, flow=noise(2, 50), temp=temp)
    out = ratiowatch("outliers", normal, batch).out
    assert "1 of 49 rows" in out and "row 30 (2026-01-01 00:00:29 UTC): temp is 12," in out
    table = pl.read_csv(io.StringIO(ratiowatch("outliers", normal, batch, "--csv").out))
    assert len(table) == 50 and table.filter(outlier=1)["row"].to_list() == [30]


def test_segment_splits_each_machine_and_prints_names_as_text(ratiowatch):
    flow = noise(0, 820)
    flow[400:800:2] += 5
    machines = ["[red]pump\x1b", "fan"] * 400 + ["new"] * 20
    out = ratiowatch("segment", write("plant.csv", machine=machines, flow=flow, temp=noise(1, 820))).out
    assert "[red]pump\\x1b: 1 change in 400 rows" in out and "fan: 0 changes" in out and "new: skipped" in out
    assert int(re.search(r"row (\d+): flow ", out)[1]) == pytest.approx(401, abs=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("compare a.csv missing.csv", "missing.csv"),
        ("compare a.csv other.csv", "No column of numbers is filled"),
        ("weights a.csv short.csv", "short.csv has 3 complete rows"),
        ("outliers a.csv a.csv --ignore flwo", "flow"),
        ("segment a.csv --window 300", "Lower --window"),
    ],
)
def test_user_errors_name_their_cause(ratiowatch, arguments, cause):
    write("a.csv", flow=noise(0))
    write("other.csv", temp=noise(0))
    write("short.csv", flow=noise(0, 3))
    code, out, err = ratiowatch(*arguments.split())
    assert code == 1 and not out and cause in err.splitlines()[-1]
