from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.timestamps import parse_times

SPELLINGS = {
    "2026-01-31T14:05:06Z": "2026-01-31T14:05:06",
    "2026-01-31t14:05:06z": "2026-01-31T14:05:06",
    "2026-01-31T14:05:06.1234567Z": "2026-01-31T14:05:06.123456",
    "2026-01-31T14:05:06.012Z": "2026-01-31T14:05:06.012",
    "2026-01-31T14:05:06.12Z": "2026-01-31T14:05:06.12",
    "2026-01-31T14:05:06.123456789Z": "2026-01-31T14:05:06.123456",
    "2026-01-31 14:05:06+01:00": "2026-01-31T13:05:06",
    "2026-01-31 14:05:06 -0130": "2026-01-31T15:35:06",
    "2026-01-31 14:05:06 UTC": "2026-01-31T14:05:06",
    " 2026-01-31 14:05:06,250 ": "2026-01-31T14:05:06.25",
    "2026/1/31 4:05": "2026-01-31T04:05",
    "2026-01-31": "2026-01-31",
    "20260131T140506Z": "2026-01-31T14:05:06",
    "01.02.2026 14:05": "2026-02-01T14:05",
    "01.02.26 14:05": "2026-02-01T14:05",
    "31-JAN-26 14:05:06": "2026-01-31T14:05:06",
    "January 31, 2026 2:05:06 PM": "2026-01-31T14:05:06",
    "1769868306": "2026-01-31T14:05:06",
    "1769868306.5": "2026-01-31T14:05:06.5",
    "1769868306250": "2026-01-31T14:05:06.25",
    "1769868306250001": "2026-01-31T14:05:06.250001",
    "1769868306250001000": "2026-01-31T14:05:06.250001",
    **dict.fromkeys([None, "", "noon", "nan", "1e400", "2026-02-30", "01/02/2026", "01/02/03"], "NaT"),
}


def check(column, expected, *options):
    np.testing.assert_array_equal(parse_times(column, *options), np.array(expected, "M8[us]"))


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_spelling_means_the_same_whatever_comes_first(text):
    texts = [text, *SPELLINGS]
    check(pl.Series(texts), [SPELLINGS[each] for each in texts])


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_epoch_numbers_by_size(scale):
    check(pl.Series([1769868306 * scale, None]), ["2026-01-31T14:05:06", "NaT"])


def test_a_stated_unit_or_pattern_wins():
    check(pl.Series([1500]), ["1970-01-01T00:00:01.5"], "ms")
    check(pl.Series([20260131140506]), ["2026-01-31T14:05:06"], "%Y%m%d%H%M%S")


def test_a_time_zone_applies_only_to_times_that_name_none():
    texts = ["2026-07-01 12:00:00", "2026-01-01 12:00:00", "2026-07-01T12:00:00Z", "1782907200"]
    expected = ["2026-07-01T10:00", "2026-01-01T11:00", "2026-07-01T12:00", "2026-07-01T12:00"]
    check(pl.Series(texts), expected, "auto", "Europe/Berlin")
    check(pl.Series([datetime(2026, 7, 1, 12)]), expected[:1], "auto", "Europe/Berlin")
    check(pl.Series([datetime(2026, 7, 1, 12, tzinfo=UTC)]), expected[2:3], "auto", "Europe/Berlin")


@settings(derandomize=True, deadline=None)
@given(st.datetimes(datetime(1901, 1, 1), datetime(2200, 1, 1)))
def test_reads_what_python_writes(moment):
    check(pl.Series([moment.isoformat(), str(moment.replace(tzinfo=UTC))]), [moment, moment])
