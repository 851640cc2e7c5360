"""Kernel Bayes methods beside exact answers, simpler methods and hyppo."""

import warnings
from itertools import product

import numpy as np

from benchmarks.report import heading, peak_bytes, row, timed
from estimators.bayes import KernelBayesFilter, KernelBayesRule, KernelMonteCarloFilter, hsic_test, mmd_test
from examples import _building as building
from tests.estimators.bayes.naive import bayes_weights, kalman, linear_step, linear_system, rmse

RUNS = 20
PERMUTATIONS = 200


def large_rule() -> None:
    heading("Kernel Bayes' rule: 20,000 examples in 5 dimensions, fit and one posterior")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 5))
    y, draws, observation = rng.normal(x, 0.5), rng.normal(0.4, 0.5, size=(1000, 5)), np.full(5, 0.8)
    rule = KernelBayesRule()
    seconds, posterior = timed(lambda: rule.fit(x, y).posterior(observation, draws))
    peak = peak_bytes()
    row("low rank, tuning included", seconds, "s")
    row("peak memory of the whole process", peak / 1e6, "MB", at_most=1000)

    exact, weights = timed(lambda: bayes_weights(x[:4000], y[:4000], draws, observation, **rule.best_params_))
    row("exact form on 4,000, given the settings", exact, "s")
    row("speed-up over the exact form, extrapolated by n^3", exact * 5**3 / seconds, "x", at_least=20)
    row("error of the posterior mean, low rank on 20,000", rmse(posterior.mean(), 0.6))
    row("error of the posterior mean, exact on 4,000", rmse(weights @ x[:4000], 0.6))


def linear_filters() -> None:
    heading(f"x' = 0.9x + noise, y = x + noise: 1,000 examples, {RUNS} runs of 200 steps")
    for model in (KernelBayesFilter(), KernelMonteCarloFilter(linear_step)):
        name, ratios = type(model).__name__, []
        for rng in map(np.random.default_rng, range(1000, 1000 + RUNS)):
            model.fit(*linear_system(1000, rng))
            states, observations = linear_system(200, rng)
            ratios.append(rmse(model.predict(observations), states) / rmse(kalman(observations)[0], states))
        row(f"{name}: RMSE / Kalman's, mean", np.mean(ratios), "x", at_most=1.15)
        row(f"{name}: RMSE / Kalman's, worst run", max(ratios), "x")
        for n in (1000, 20_000):
            model.fit(*linear_system(n, rng))
            seconds, _ = timed(lambda model=model, y=observations[:50]: model.predict(y))
            row(f"{name}: one step with {n:,} examples", seconds / 50 * 1000, "ms")


def localisation(n: int) -> None:
    heading(f"Localisation in a simulated building: {n} examples, RMSE over {RUNS} runs of 100 steps")
    rngs = map(np.random.default_rng, range(1000, 1000 + RUNS))
    drives = [(building.drive(n, rng), building.drive(100, rng)) for rng in rngs]

    def errors(method, *settings) -> np.ndarray:
        return np.array([building.error(method(train, test, *settings), test) for train, test in drives])

    def report(label: str, values: np.ndarray, **target: float) -> None:
        row(label, values.mean(), f"± {values.std(ddof=1) / np.sqrt(RUNS):.2f} m", **target)

    results = {name: errors(method) for name, method in building.METHODS.items()}
    # The particle filter alone gets its best settings in hindsight, on these same runs.
    tried = [errors(building.knn_particle_filter, *setting) for setting in product([15, 30], [1.8, 2.7, 4.0])]
    results["k-NN particle filter"] = min(tried, key=np.mean)
    for name, values in results.items():
        report(name, values)
    for name in ("nearest example", "k-NN particle filter"):
        report(
            f"Monte Carlo filter's lead over {name}",
            results[name] - results["kernel Monte Carlo filter"],
            at_least=0,
        )


def permutation_tests() -> None:
    from hyppo.independence import Hsic
    from hyppo.ksample import MMD

    heading(f"Permutation tests: n = 2,000 in 10 dimensions, {PERMUTATIONS} permutations")
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 2000, 10))
    for ours, theirs, count in ((hsic_test, Hsic, 100), (mmd_test, MMD, 15)):

        def peer_seconds(rows: int, permutations: int, theirs=theirs) -> float:
            return timed(lambda: theirs().test(x[:rows], y[:rows], reps=permutations, auto=False))[0]

        # Neither side is charged for compiling, and hyppo's set-up is counted once.
        peer_seconds(50, 2)
        one, several = peer_seconds(2000, 1), peer_seconds(2000, count)
        peer = one + (several - one) * (PERMUTATIONS - 1) / (count - 1)
        seconds, _ = timed(lambda ours=ours: ours(x, y, n_permutations=PERMUTATIONS), repeats=2)
        row(ours.__name__, seconds, "s")
        row(f"hyppo, extrapolated from 1 and {count} permutations", peer, "s")
        row("speed-up", peer / seconds, "x", at_least=20)
        null = [
            ours(*rng.normal(size=(2, 100, 3)), n_permutations=PERMUTATIONS, random_state=rng).p_value <= 0.05
            for _ in range(2000)
        ]
        row("rejections at 5% in 2,000 null samples of 100", 100 * np.mean(null), "%", at_least=3, at_most=7)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The number of replications is low|The prior lies outside")
    large_rule()  # First, so that the process's peak memory is its own.
    linear_filters()
    for examples in (100, 200, 400, 800):
        localisation(examples)
    permutation_tests()
