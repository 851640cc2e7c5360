"""Accuracy, speed and memory of the density-ratio estimators, beside densratio, skada and scikit-learn."""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy.signal import lfilter

from benchmarks.report import heading, peak_bytes, row, timed
from estimators import (
    KLIEP,
    KMM,
    LSPC,
    ULSIF,
    DensityRatio,
    LogisticRatio,
    change_points,
    gaussian_kernel,
    median_distance,
)

SEEDS = 30


def problem(kind, n_p, n_q, d, seed):
    """Return p, q = N(0, I) and the true ratio at q. The densities differ in the first column."""
    rng = np.random.default_rng(seed)
    p, q = rng.normal(size=(n_p, d)), rng.normal(size=(n_q, d))
    means, sd = {"shift": ([1], 1), "variance": ([0], 0.5), "mixture": ([-1, 1], 0.4)}[kind]
    p[:, 0] = rng.choice(means, n_p) + sd * p[:, 0]
    return p, q, np.mean(np.exp((q[:, :1] ** 2 - ((q[:, :1] - means) / sd) ** 2) / 2), axis=1) / sd


def peer_ulsif(p, q, **grids):
    from densratio import densratio

    np.random.seed(0)  # noqa: NPY002 - densratio draws its centres from the global generator.
    return densratio(p, q, method="uLSIF", verbose=False, **grids)


def fit_skada(adapter, p, q):
    return adapter.fit(np.vstack([q, p]), sample_domain=np.repeat([1, -2], [len(q), len(p)]))


def accuracy():
    heading(f"Weights at q's points: mean squared error x 1e5, n_p = 1,000, n_q = 100, {SEEDS} seeds")
    cases = [("shift", d) for d in (1, 5, 10, 20)] + [
        (kind, d) for kind in ("variance", "mixture") for d in (1, 5)
    ]
    for kind, d in cases:
        errors = []
        for seed in range(SEEDS):
            p, q, truth = problem(kind, 1000, 100, d, seed)
            fits = [
                np.ones(len(q)),
                peer_ulsif(p, q).compute_density_ratio(q),
                DensityRatio().fit(p, q).weights_,
            ]
            errors.append([1e5 * np.mean((w / w.sum() - truth / truth.sum()) ** 2) for w in fits])
        uniform, peer, ours = np.mean(errors, axis=0)
        row(f"{kind}, d = {d}: uniform weights", uniform)
        row(f"{kind}, d = {d}: densratio", peer)
        row(
            f"{kind}, d = {d}: DensityRatio",
            ours,
            at_most=peer if kind != "shift" else 11 if d == 20 else peer / 2,
        )


def compare_speed(name, ours, peer, **target):
    row(f"{name}: peer", peer, "s")
    row(f"{name}: ours", ours, "s")
    row(f"{name}: times faster", peer / ours, "x", **target)


def ulsif_speed():
    heading("uLSIF against densratio: d = 10, a 9 x 9 grid, 100 centres")
    grid = np.logspace(-3, 1, 9)
    peer_ulsif(*problem("shift", 50, 50, 10, 0)[:2])
    for n, target in ((2000, 5), (10_000, 25)):
        p, q, _ = problem("shift", n, n, 10, 0)
        peer, _ = timed(partial(peer_ulsif, p, q, sigma=grid, lambda_=grid))
        ours, _ = timed(partial(ULSIF(bandwidth=grid, ridge=grid, standardize=False).fit, p, q), 3)
        compare_speed(f"n = {n:,}", ours, peer, at_least=target)


def kmm_speed():
    from skada import KMMReweightAdapter

    heading("KMM against skada: d = 10, n = 2,000, the same kernel, bounds and slack")
    p, q, _ = problem("shift", 2000, 2000, 10, 0)
    for label, width in (
        ("skada's width", np.sqrt(5)),
        ("the median width", median_distance(p, q)),
    ):
        adapter = KMMReweightAdapter(gamma=0.5 / width**2, eps=0.02)
        peer, _ = timed(partial(fit_skada, adapter, p, q), 3)
        ours, model = timed(partial(KMM(bandwidth=width, slack=0.02, standardize=False).fit, p, q), 3)
        compare_speed(label, ours, peer, at_least=2)
        gram, cross, own = (gaussian_kernel(a, b, width) for a, b in ((q, q), (q, p), (p, p)))
        # The objective, plus the constant that makes it a squared distance between kernel means.
        theirs, mine = (
            1e6 * (w @ gram @ w - 2 * w @ cross.mean(axis=1) + own.mean())
            for w in (adapter.source_weights_ / len(q), model.weights_ / len(q))
        )
        row(f"{label}: peer's objective x 1e6", theirs)
        row(f"{label}: our objective x 1e6", mine, at_most=theirs)


def kliep_speed():
    from skada import KLIEPReweightAdapter

    heading("KLIEP against skada: d = 10, n = 2,000, 6 widths, 5 folds, 100 centres")
    p, q, _ = problem("shift", 2000, 2000, 10, 0)
    widths = np.geomspace(1, 8, 6)
    adapter = KLIEPReweightAdapter(list(0.5 / widths**2), random_state=0)
    peer, _ = timed(partial(fit_skada, adapter, p, q), 3)
    ours, model = timed(partial(KLIEP(bandwidth=widths, standardize=False).fit, p, q), 3)
    compare_speed("with the search", ours, peer, at_least=1 / 3)
    at_p, at_q = (gaussian_kernel(x, model.centers_, model.bandwidth_) for x in (p, q))
    gap = np.log(np.max((1 / model.ratio(p)) @ at_p / len(p) / at_q.mean(axis=0)))
    row("our distance from the optimum, at most, x 1e6", 1e6 * gap, at_most=1)
    same_width = fit_skada(KLIEPReweightAdapter(0.5 / model.bandwidth_**2, random_state=0), p, q)
    for label, fit in (("its own width", adapter), ("our width", same_width)):
        ratios = gaussian_kernel(p, fit.centers_, np.sqrt(0.5 / fit.best_gamma_)) @ fit.alpha_
        row(f"peer's objective, mean log ratio, at {label}", np.log(ratios).mean())
    row("our objective", np.log(model.ratio(p)).mean())


def lspc_speed():
    from sklearn.datasets import load_digits
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    heading("LSPC against kernel logistic regression: digits, 1,000 centres, each with its own search")
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    logistic = make_pipeline(
        StandardScaler(), Nystroem(n_components=1000, random_state=0), LogisticRegression()
    )
    search = GridSearchCV(
        logistic, {"nystroem__gamma": [0.003, 0.01, 0.03], "logisticregression__C": [10, 1000]}
    )
    peer, _ = timed(partial(search.fit, X, y))
    ours, model = timed(partial(LSPC().fit, X, y))
    compare_speed("fit", ours, peer)
    row("peer's accuracy", search.score(X_test, y_test))
    row("our accuracy", model.score(X_test, y_test))


def steady(memory, count, n):
    """Return AR(1) series, past their start-up, with unit innovations."""
    return lfilter([1], [1, -memory], np.random.default_rng(n).normal(size=(count, 200 + n)))[:, 200:]


def changes():
    heading("change_points at significance 0.01: the share of steady series with any change")
    for n, count in ((400, 200), (2000, 100)):
        noise, walks = steady(0, count, n), steady(1, count, n)
        for label, series in (
            ("white noise", noise),
            ("AR(0.9)", steady(0.9, count, n)),
            ("random walk", walks),
            ("random walk under noise", 0.3 * walks + noise[::-1]),
        ):
            found = [change_points(x).size > 0 for x in series]
            row(f"{label}, {count} series of {n:,} rows", 100 * np.mean(found), "%")
    heading("The share of 100 series of 400 rows in which a change at row 200 is found, within 25 rows")
    after = np.arange(400) >= 200
    for label, series in (
        ("white noise, a step of 1 sd", steady(0, 100, 400) + after),
        ("white noise, 3 times the spread", steady(0, 100, 400) * (1 + 2 * after)),
        ("AR(0.6), a step of 2 sd", steady(0.6, 100, 400) + 2.5 * after),
        ("AR(0.9), a step of 3 sd", steady(0.9, 100, 400) + 6.9 * after),
    ):
        row(label, 100 * np.mean([np.any(abs(change_points(x) - 200) <= 25) for x in series]), "%")


def fit_large(model, n):
    p, q, _ = problem("shift", n, n, 10, 0)
    seconds, _ = timed(partial(model.fit, p, q), 2)
    return seconds, peak_bytes() / 1e9


def scaling():
    heading("Long samples: d = 10, default settings, n rows in each sample, memory of the whole process")
    for model in (ULSIF(), KLIEP(), LogisticRatio(), LogisticRatio(basis="kernel")):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            (quarter, _), (whole, memory) = fresh.map(partial(fit_large, model), (250_000, 1_000_000))
        row(f"{model}: 1,000,000 rows", whole, "s")
        row(f"{model}: time over that for 250,000", whole / quarter, "x", at_most=4.4)
        row(f"{model}: peak memory", memory, "GB", at_most=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # Scaling goes first: a child process inherits its parent's peak memory figure.
    parts = [scaling, accuracy, ulsif_speed, kmm_speed, kliep_speed, lspc_speed, changes]
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
