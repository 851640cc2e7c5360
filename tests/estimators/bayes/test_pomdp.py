import numpy as np
import pytest

from estimators.bayes import KernelPOMDP
from estimators.bayes.planning import FiniteModel


def tiger_step(side, action, rng):
    listening = action == "listen"
    side_after = np.where(listening, side, rng.integers(2, size=len(side)))
    heard = np.where(rng.random(len(side)) < np.where(listening, 0.85, 0.5), side_after, 1 - side_after)
    return np.where(listening, -1, np.where((action == "right") == side, -100, 10)), side_after, heard


def tiger_values(policy=None):
    """Solve the true problem, whose belief is a function of (times heard right − times heard left)."""
    right = 1 / (1 + (0.15 / 0.85) ** np.arange(-8, 9))
    hear_right = 0.85 * right + 0.15 * (1 - right)
    values = np.zeros(17)
    for _ in range(600):
        padded = np.pad(values, 1, mode="edge")
        options = {
            "listen": -1 + 0.95 * (hear_right * padded[2:] + (1 - hear_right) * padded[:-2]),
            "left": 10 - 110 * (1 - right) + 0.95 * values[8],
            "right": 10 - 110 * right + 0.95 * values[8],
        }
        best = np.max(list(options.values()), axis=0)
        values = best if policy is None else np.array([options[a][i] for i, a in enumerate(policy)])
    return values[8]


def test_the_planner_solves_the_true_tiger_model():
    reset, hearing = np.full((2, 2), 0.5), [[0.85, 0.15], [0.15, 0.85]]
    rewards = np.array([[-1.0, -1], [-100, 10], [10, -100]])
    model = FiniteModel(np.array([np.eye(2), reset, reset]), np.array([hearing, reset, reset]), rewards, 0.95)
    plans = model.solve(model.explore(reset[0], 200, np.random.default_rng(0)))
    assert (plans @ reset[0]).max() == pytest.approx(tiger_values(), abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_the_learned_tiger_policy_earns_the_exact_return(seed):
    rng = np.random.default_rng(seed)
    side, action = rng.integers(2, size=15_000), rng.choice(["listen", "left", "right"], 15_000)
    model = KernelPOMDP().fit(side, action, *tiger_step(side, action, rng))
    beliefs = [[0, 1]]
    for _ in range(8):
        beliefs = [model.update(beliefs[0], "listen", 0), *beliefs, model.update(beliefs[-1], "listen", 1)]
    assert tiger_values([model.act(belief) for belief in beliefs]) == pytest.approx(tiger_values(), rel=0.01)
    assert beliefs[9].mean() == pytest.approx(0.85, abs=0.04)
    assert model.update(beliefs[-1], "left", None).mean() == pytest.approx(0.5, abs=0.05)


def machine_step(wear, service, rng):
    """Output falls with wear. Servicing costs 2 and removes it. The sensor is very noisy."""
    wear_after = np.minimum(np.where(service, 0, wear) + rng.exponential(0.06, wear.shape), 1)
    return np.where(service, -2, 1 - 4 * wear**3), wear_after, rng.normal(wear_after, 0.25)


def mean_reward(policy, *settings):
    """Run 30 machines for 60 steps. A policy is a generator that is sent readings and yields actions."""
    rng, decisions = np.random.default_rng(1), policy(*settings)
    wear, service, rewards = rng.random(30), next(decisions), []
    for _ in range(60):
        reward, wear, readings = machine_step(wear, service, rng)
        rewards.append(reward)
        service = decisions.send(readings)
    return np.mean(rewards)


def test_servicing_a_machine_with_continuous_hidden_wear():
    rng = np.random.default_rng(0)
    wear, service = rng.random(1500), rng.random(1500) < 0.5
    model = KernelPOMDP().fit(wear, service, *machine_step(wear, service, rng))

    def learned():
        beliefs = [wear] * 30
        while True:
            actions = [model.act(belief) for belief in beliefs]
            beliefs = list(map(model.update, beliefs, actions, (yield np.array(actions))))

    def last_reading(limit):
        readings = np.zeros(30)
        while True:
            readings = yield readings > limit

    def true_model(limit):
        particles = rng.random((30, 300))
        while True:
            actions = (particles**3).mean(axis=1) > limit
            readings = yield actions
            particles = machine_step(particles, actions[:, None], rng)[1]
            likelihoods = np.exp(-8 * (particles - readings[:, None]) ** 2)
            particles = np.array(
                [rng.choice(row, 300, p=p / p.sum()) for row, p in zip(particles, likelihoods, strict=True)]
            )

    reward = mean_reward(learned)
    assert reward > max(mean_reward(last_reading, limit) for limit in np.arange(0.4, 1, 0.05))
    assert reward > 0.95 * max(mean_reward(true_model, limit) for limit in (0.06, 0.09, 0.12, 0.15))
