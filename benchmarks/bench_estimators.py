"""Time and memory of every public estimator, function and offline command, with default settings.

Arguments choose cases by the start of their name: `python -m benchmarks.bench_estimators KLIEP segment`.
"""

import os
import resource
import subprocess
import sys
import warnings
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import Ridge

import estimators as e
from benchmarks.report import heading, peak_bytes

SHAPES = [(300, 3), (300, 40), (30_000, 3), (30_000, 40)]
STEPS = 50
# Not timed on their own: a base class, a result and a warning.
NOTHING_TO_RUN = {"RatioEstimator", "PermutationResult", "OverlapWarning"}


class Data:
    """Skewed, correlated columns in unlike units. `y` depends on two of them, and `p` is `X` shifted."""

    def __init__(self, rows, columns):
        rng = np.random.default_rng(rows + columns)
        mixing = (np.eye(columns) + rng.normal(0, 0.3 / columns**0.5, (columns, columns))) * np.geomspace(
            1, 1000, columns
        )
        sources, shifted = rng.gamma(4, 0.5, (2, rows, columns))
        shifted[:, 0] = 0.8 * shifted[:, 0] + 0.9
        self.X, self.p = sources @ mixing, shifted @ mixing
        self.y = np.sin(sources[:, 0]) + sources[:, 1] ** 2 / 8 + rng.normal(0, 0.2, rows)
        self.labels = np.digitize(self.y, np.quantile(self.y, [0.3, 0.6]))
        self.weights = rng.exponential(size=rows)
        self.series = np.vstack([self.X[: rows // 2], 2 * self.p[rows // 2 :]])
        self.states = sources[:, :2]


def command(*arguments):
    def run(d):
        program = Path(sys.executable).with_name("ratiowatch")
        subprocess.run([program, *arguments], check=True, capture_output=True)

    return (run,)


def ratio(model, rows=None):
    return lambda d: model.fit(d.p, d.X[:rows]), lambda fit, d: fit.ratio(d.p)


def supervised(model, target, method):
    return lambda d: model.fit(d.X, getattr(d, target)), lambda fit, d: getattr(fit, method)(d.X)


def tracker(model):
    return lambda d: model.fit(d.states, d.X), lambda fit, d: fit.predict(d.X[:STEPS])


def outliers(method):
    return lambda d: e.RatioOutlierDetector(method=method).fit(d.X), lambda fit, d: fit.predict(d.p)


def act(policy, d):
    belief = d.states
    for observation in d.X[:STEPS]:
        belief = policy.update(belief, policy.act(belief), observation)


# Each case is a fit or a call, then any use of its result. A name starts with the public name it covers.
CASES = {
    "DensityRatio": ratio(e.DensityRatio()),
    "LogisticRatio": ratio(e.LogisticRatio()),
    "LogisticRatio kernel": ratio(e.LogisticRatio(basis="kernel")),
    "ULSIF": ratio(e.ULSIF()),
    "RuLSIF": ratio(e.RuLSIF()),
    "KLIEP": ratio(e.KLIEP()),
    "LSIF": ratio(e.LSIF()),
    "SubspaceRatio": ratio(e.SubspaceRatio()),
    "KDERatio": ratio(e.KDERatio()),
    "KMM (10,000 rows of q)": ratio(e.KMM(), 10_000),
    "ImportanceWeighted": (
        lambda d: e.ImportanceWeighted(Ridge()).fit(d.X, d.y, d.p),
        lambda fit, d: fit.predict(d.p),
    ),
    "MultiTaskWeighted": (
        lambda d: e.MultiTaskWeighted(Ridge()).fit(d.X, d.y, np.arange(len(d.y)) % 8),
        lambda fit, d: fit.predict(d.X, np.arange(len(d.y)) % 8),
    ),
    "importance_weighted_aic": (lambda d: e.importance_weighted_aic(d.X, d.y, d.weights),),
    "select_queries": (lambda d: e.select_queries(d.X, 100),),
    "LSCDE": (lambda d: e.LSCDE().fit(d.X, d.y), lambda fit, d: fit.score(d.X, d.y)),
    "LSPC": supervised(e.LSPC(), "labels", "predict"),
    "RatioOutlierDetector": outliers("ulsif"),
    "RatioOutlierDetector kliep": outliers("kliep"),
    "RatioOutlierDetector novelty": outliers("novelty"),
    "change_scores": (lambda d: e.change_scores(d.series),),
    "change_points": (lambda d: e.change_points(d.series),),
    "mutual_information": (lambda d: e.mutual_information(d.X, d.y),),
    "mutual_information lsmi": (lambda d: e.mutual_information(d.X, d.y, method="lsmi"),),
    "SMIFeatureSelector": supervised(e.SMIFeatureSelector(), "y", "transform"),
    "LSDR": supervised(e.LSDR(), "y", "transform"),
    "LICA (10 components)": (
        lambda d: e.LICA(min(10, d.X.shape[1])).fit(d.X),
        lambda fit, d: fit.transform(d.X),
    ),
    "causal_direction": (lambda d: e.causal_direction(d.X[:, 1], d.y),),
    "mmd_test": (lambda d: e.mmd_test(d.p, d.X),),
    "hsic_test": (lambda d: e.hsic_test(d.X, d.y),),
    "KernelMean": (
        lambda d: e.KernelMean(d.X, d.weights),
        lambda mean, d: (mean.sample(100), mean.point_estimate()),
    ),
    "ConditionalMean": supervised(e.ConditionalMean(), "y", "predict"),
    "KernelFDA": supervised(e.KernelFDA(), "labels", "predict"),
    "kernel_abc": (lambda d: e.kernel_abc(d.states, d.X, d.X.mean(axis=0)),),
    "KernelBayesRule": (lambda d: e.KernelBayesRule().fit(d.states, d.X), lambda fit, d: fit.predict(d.p)),
    "KernelBayesFilter": tracker(e.KernelBayesFilter()),
    "KernelMonteCarloFilter": tracker(e.KernelMonteCarloFilter(lambda x, _, rng: rng.normal(1 + x / 2, 0.7))),
    "KernelPOMDP": (
        lambda d: e.KernelPOMDP().fit(d.states[:-1], d.labels[1:] % 2, d.y[:-1], d.states[1:], d.X[1:]),
        act,
    ),
    "gaussian_kernel (100 centres)": (lambda d: e.gaussian_kernel(d.X, d.X[:100], 1000.0),),
    "median_distance": (lambda d: e.median_distance(d.p, d.X),),
    "loocv_scores": (lambda d: e.loocv_scores(d.p, d.X, np.logspace(-3, 1, 9)),),
    "effective_sample_size": (lambda d: e.effective_sample_size(d.weights),),
    "compare": command("compare", "X.csv", "p.csv"),
    "weights": command("weights", "X.csv", "p.csv"),
    "outliers": command("outliers", "X.csv", "p.csv"),
    "segment": command("segment", "series.csv"),
}


def usage():
    """Return the CPU seconds and the peak megabytes of this process and its children."""
    both = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    seconds = sum(one.ru_utime + one.ru_stime for one in map(resource.getrusage, both))
    return seconds, max(map(peak_bytes, both)) / 1e6


def measure(name, shape, folder):
    """Return the case's cell: the CPU seconds of each step, and the peak memory."""
    os.chdir(folder)
    data, results, seconds = Data(*shape), [], []
    for step in CASES[name]:
        start = usage()[0]
        results = [step(*results, data)]
        seconds.append(f"{usage()[0] - start:.3f}")
    return " + ".join(seconds) + (f" {usage()[1]:5.0f} MB" if shape[0] > 1000 else "")


def write_files(shape, folder):
    data, header = Data(*shape), ",".join(f"sensor{k}" for k in range(shape[1]))
    for name in ("X", "p", "series"):
        np.savetxt(folder / f"{name}.csv", getattr(data, name), "%.6g", ",", header=header, comments="")


def main(wanted):
    if missing := set(e.__all__) - NOTHING_TO_RUN - {name.split()[0] for name in CASES}:
        sys.exit(f"No case times {', '.join(sorted(missing))}. Add one to CASES.")
    heading("CPU seconds to fit + to use, and the whole process's peak memory, by rows x columns")
    print(" " * 30, *(f"{rows:,} x {columns}".rjust(24) for rows, columns in SHAPES))
    # Each cell is forked afresh, so that its peak is its own and the imports are not in its time.
    with TemporaryDirectory() as scratch, get_context("fork").Pool(1, maxtasksperchild=1) as fresh:
        folders = {shape: Path(scratch, str(shape)) for shape in SHAPES}
        for shape, folder in folders.items():
            folder.mkdir()
            fresh.apply(write_files, (shape, folder))
        for name in CASES:
            if name.startswith(wanted):
                cells = [fresh.apply(measure, (name, *place)) for place in folders.items()]
                print(name.ljust(30), *(cell.rjust(24) for cell in cells), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(tuple(sys.argv[1:]) or "")
