"""Each hot loop against its plain twin."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import norm

from estimators.loocv import loocv_scores
from monitor.engine import reference, tuning
from monitor.engine.compiled import maths
from monitor.engine.compiled.access import load, store
from monitor.engine.compiled.layout import LANES
from monitor.engine.compiled.stream import order_by_slot
from tests.engine import naive
from tests.engine.streams import monitor_for, noise

REFERENCE = 1000
NEVER = 10**15


class Trace:
    """One channel's view, fitted once, with the named fields recorded after each later event."""

    def __init__(self, values, *fields, **settings):
        settings = {"min_shift": 0, "false_alarm_every": NEVER, "pin_reference": True} | settings
        monitor = monitor_for(values[:, None], **settings)
        monitor.update(values[:REFERENCE])
        key = monitor._key("default")
        self.fitted = {name: key.groups[0][name][..., 0].astype(float) for name in (*fields, *FITTED)}
        self.reference = reference.residuals(key, np.array([0]))[0, 1:].astype(float)
        rows = []
        for value in values[REFERENCE:]:
            monitor.update([value])
            rows.append([key.groups[0][name][..., 0].astype(float) for name in fields])
        for name, column in zip(fields, zip(*rows, strict=True), strict=True):
            setattr(self, name, np.array(column))
        self.alerts = monitor.open_alerts()


FITTED = (
    *("centre", "scale", "coefficients", "intercept", "gain", "pull", "wanders", "tracking", "anchor"),
    *("normalisers", "threshold", "bandwidth", "ridge", "radii", "limits", "level_limits", "pair_limits"),
)


def wandering(rows):
    shocks = noise(rows, 2)
    return 50 + 0.15 * shocks[:, 0].cumsum() + shocks[:, 1]


@pytest.mark.parametrize(("values", "wanders"), [(noise(1200, 1, memory=0.3)[:, 0], 0), (wandering(1200), 1)])
def test_residuals_are_those_of_a_least_squares_forecast(values, wanders):
    trace = Trace(values, "residual")
    fitted = trace.fitted
    signal = (values - values[:REFERENCE].mean()) / values[:REFERENCE].std()
    design = naive.regressors(signal)
    forecast = fitted["intercept"] + design @ fitted["coefficients"]
    assert fitted["wanders"] == wanders
    assert_allclose(trace.residual, (signal - forecast)[REFERENCE:] * fitted["gain"], atol=1e-3)

    chosen = np.flatnonzero(fitted["coefficients"][wanders:]) + wanders
    base = design[:, :1] * wanders
    columns = np.column_stack([design[:, chosen] - base, np.ones(len(signal))])[1:REFERENCE]
    exact = np.linalg.lstsq(columns, (signal - base[:, 0])[1:REFERENCE])[0]
    assert_allclose(fitted["coefficients"][chosen], exact[:-1], atol=0.03)


def test_anchor_is_a_moving_average_of_a_wandering_view():
    trace = Trace(wandering(1300), "signal", "deviation")
    anchor = naive.moving_average(trace.signal, trace.fitted["tracking"], trace.fitted["anchor"])
    assert trace.fitted["tracking"] > 0
    assert_allclose(trace.deviation, trace.signal - anchor, atol=2e-3)


def test_kliep_evidence_is_the_sum_over_all_change_points():
    values = noise(1150, 1)[:, 0]
    values[1100:] += 0.8
    trace = Trace(values, "residual", "evidence", "log_ratio", "kliep")
    ratios = naive.kliep_basis(trace.residual) / np.exp(trace.fitted["normalisers"])
    assert_allclose(trace.evidence[:, 0], naive.fast_evidence(ratios), rtol=2e-3)
    assert_allclose(trace.log_ratio, naive.slow_log_ratios(ratios), atol=1e-3)
    assert_allclose(trace.kliep, np.log1p(trace.evidence.sum(axis=1)) / trace.fitted["threshold"], atol=1e-4)
    assert trace.evidence[-1, 0] > 100 * trace.evidence[99, 0]


@pytest.mark.parametrize("draw", ["standard_normal", "laplace", "exponential"])
def test_every_kliep_basis_function_has_reference_mean_at_most_one(draw):
    trace = Trace(getattr(np.random.default_rng(0), draw)(size=1001), "residual", false_alarm_every=1000)
    means = naive.kliep_basis(trace.reference).mean(axis=0) / np.exp(trace.fitted["normalisers"])
    assert (means < 1).all()
    assert means.max() > 0.95


def test_online_kliep_approaches_the_batch_objective():
    rng = np.random.default_rng(1)
    blend = rng.standard_normal(3000) + rng.choice([-2.3, 2.3], 3000, p=[0.3, 0.7])
    trace = Trace(
        np.r_[rng.standard_normal(REFERENCE), blend], "residual", "log_ratio", "relief", accept_after=None
    )
    ratios = naive.kliep_basis(trace.residual[200:]) / np.exp(trace.fitted["normalisers"] - trace.relief[-1])
    batch = -minimize(
        lambda weights: -np.log(ratios @ weights).mean(),
        np.full(7, 1 / 7),
        bounds=[(1e-9, 1)] * 7,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    ).fun
    assert batch > np.log(ratios).mean(axis=0).max() + 0.1  # no single basis function will do
    assert batch - 0.08 < trace.log_ratio[200:].mean() <= batch


def test_incremental_ulsif_equals_the_batch_solve():
    values = noise(1400, 1)[:, 0]
    values[1200:] = 0.3 + 1.2 * values[1200:]
    trace = Trace(values, "residual", "ulsif")
    fitted = trace.fitted
    past, current = (naive.ulsif_features(z, fitted["bandwidth"]) for z in (trace.reference, trace.residual))
    for end in range(128, 401, 8):
        scores = []
        for w, length in enumerate((16, 48, 128)):
            window = current[end - length : end]
            whole = naive.ulsif_divergence(window, past, fitted["ridge"])
            shape = naive.ulsif_divergence(window[:, :6], past[:, :6], fitted["ridge"])
            scores += [np.sqrt(shape) / fitted["radii"][0, w], np.sqrt(whole - shape) / fitted["radii"][1, w]]
        assert trace.ulsif[end - 1] == pytest.approx(max(scores), rel=1e-3)


def test_novelty_follows_its_definition():
    values = noise(1300, 1)[:, 0]
    values[1100:1130] *= 1.8
    trace = Trace(values, "residual", "deviation", "novelty")
    limits = [trace.fitted[name] for name in ("limits", "level_limits", "pair_limits")]
    expected = naive.novelty(trace.residual, trace.deviation, *limits)
    assert_allclose(trace.novelty, expected, atol=1e-4)


def test_runs_and_missing_rates_follow_their_definitions():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(0, 2, 200), np.where(rng.random(200) < 0.3, np.nan, 1)])
    monitor, runs, rates = monitor_for(values), [], []
    for row in values:
        monitor.update(row)
        channels = monitor._key("default").channels
        runs.append(channels["run"][0])
        rates.append(channels["missing_rate"][1])
    assert_array_equal(runs, naive.run_lengths(values[:, 0]))
    assert_allclose(rates[:-1], naive.moving_average(np.isnan(values[:, 1]), 1 / 64)[1:], atol=1e-5)


def test_tuning_minimises_the_library_loocv_on_the_streaming_basis():
    rng = np.random.default_rng(0)
    z = (rng.choice([-1, 1], 256) + 0.1 * rng.standard_normal(256)).astype(np.float32)
    losses = []
    for bandwidth in tuning.BANDWIDTHS:
        past, moved = (naive.ulsif_features(part, bandwidth)[:, :6] for part in (z[:128], z[128:] + 0.7))
        losses.append(
            loocv_scores(moved - past.mean(axis=0), past - past.mean(axis=0), tuning.RIDGES, clip=False)
        )
    best = np.unravel_index(np.argmin(losses), np.shape(losses))
    assert tuning.tune(z, 0.7) == (tuning.BANDWIDTHS[best[0]], tuning.RIDGES[best[1]])
    assert tuning.tune(z, 0.7)[0] < 1  # two sharp levels call for narrow kernels


@numba.njit
def by_lanes(function, values):
    table = values.copy().reshape(-1, LANES)
    for row in range(len(table)):
        store(table, row, function(load(table, row)))
    return table.ravel()


def test_fast_exp_and_log_are_accurate():
    x = np.linspace(-59, 40, 1000, dtype=np.float32)
    assert_allclose(by_lanes(maths.exp, x), np.exp(x.astype(float)), rtol=1e-5)
    assert_allclose(by_lanes(maths.log, np.exp(x)), x, atol=1e-5, rtol=0)


def test_gaussian_quantile():
    odds = np.logspace(1, 12, 8, dtype=np.float32)
    assert_allclose(
        by_lanes(maths.gaussian_quantile, odds), norm.isf(1 / odds.astype(float)), atol=0.03, rtol=0
    )


def test_order_by_slot_is_a_stable_sort():
    slots = np.random.default_rng(0).integers(0, 9, 500)
    assert_array_equal(order_by_slot(slots, 12), np.argsort(slots, kind="stable"))
