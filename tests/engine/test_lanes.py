"""Lanes against NumPy, and a group's views against the same views fitted alone."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from monitor.engine.compiled.access import consecutive, load, store
from monitor.engine.compiled.lanes import any_lane, clip, larger, nearest, smaller, sqrt, where, wide
from monitor.engine.compiled.layout import LANES
from monitor.engine.compiled.moments import channel_moments
from tests.engine.streams import monitor_for, noise


@numba.njit
def worked_out(table):
    a, b = load(table, 0), load(table, 1)
    results = (
        2 * a - b / 4 + (a > b),
        where((a <= b) | ~(a == a), -a, 7),
        (a != b) * 1 + ((a >= 0) & (b < 0)) * 2,
        clip(a, -1, 1) + sqrt(abs(b)) + nearest(b),
        larger(a, b) - smaller(a, b),
        consecutive(table[1], 5) * any_lane(a > 100) + consecutive(table[1], 5) * any_lane(a > 2),
    )
    out = np.empty((len(results) + 1, LANES), np.float32)
    for row, lanes in enumerate(results):
        store(out, row, lanes)
    store(out, len(results), wide(b) + 1e9 - 1e9)
    return out


def test_lanes_follow_numpy():
    a, b = table = np.float32([[0, 1, -2, 3, np.nan, 0.5, 2, -1], [0, -1.2, 4, 3, 1, -0.3, 2.7, -9]])
    expected = [
        2 * a - b / 4 + (a > b),
        np.where((a <= b) | np.isnan(a), -a, 7),
        (a != b) + 2 * ((a >= 0) & (b < 0)),
        np.nan_to_num(a, nan=-1).clip(-1, 1) + np.sqrt(abs(b)) + np.rint(b),
        np.nan_to_num(abs(a - b)),
        b[[5, 6, 7, 7, 7, 7, 7, 7]],
        b,
    ]
    assert_allclose(worked_out(table), expected, rtol=1e-6)


def test_moments_leave_out_gaps_and_glitches_in_each_column():
    clean = noise(1000, 11).astype(np.float32)
    clean[::3, 2] = clean[5, 9] = np.nan
    rows = clean.copy()
    rows[5, 9] = 1e4
    assert_allclose(channel_moments(rows), [np.nanmean(clean, axis=0), np.nanstd(clean, axis=0)], atol=1e-5)


@pytest.mark.parametrize("channel", range(4))
def test_a_channel_is_fitted_as_if_alone_whatever_its_neighbours_lack(channel):
    values = noise(1000, 4, memory=0.5)
    values[:, 1] = values[:, 1].cumsum()
    values[::4, 2] = values[20:, 3] = np.nan

    def fitted(columns, lane):
        monitor = monitor_for(columns, retune=False)
        monitor.update(columns)
        group = monitor._key("default").groups[0]
        names = ("watched", "coefficients", "gain", "anchor", "feature_means", "whitener", "level_extremes")
        return np.concatenate([group[name][..., lane].ravel() for name in names])

    together, alone = fitted(values, channel), fitted(values[:, [channel]], 0)
    assert_array_equal(together[0], channel != 3)
    assert_allclose(together, alone, rtol=1e-3, atol=1e-4)
