"""Per-channel checks that need no model: stuck values, missing values and hard limits."""

import numpy as np

from monitor.engine.compiled.access import load
from monitor.engine.compiled.jit import f32, step, sweep
from monitor.engine.compiled.lanes import Lanes, narrow, where
from monitor.engine.compiled.layout import Record, Table

MISSING_RATE = f32(1 / 64)
# A breach ends after 300 events close to the limit, or 10 well inside it, so that a noisy crossing is one
# incident.
BREACH_HOLD, CLEAR_STEP = 300, 30
SHORTEST_STUCK = 8
NEVER = 2**31 - 1


@step
def check(channel: Record, rule: Record, value: float, known: bool, held: bool) -> bool:
    """Take in a reading; return whether the channel became, or stopped being, stuck or missing."""
    was_stuck, was_missing = channel.stuck, channel.missing
    if known:
        if value == channel.last:
            channel.run = min(channel.run + (not held), NEVER - 1)
        else:
            # A channel that does rest at times earns patience, step by step, by resting and recovering.
            credible = channel.run if not was_stuck else 2 * channel.longest_run * (channel.longest_run > 2)
            channel.longest_run = max(channel.longest_run, min(channel.run, credible))
            channel.run = 1
            channel.last = value
        channel.stuck = channel.run >= channel.run_limit or (was_stuck and channel.run > 1)
        outside = value < rule.low or value > rule.high
        if outside:
            channel.breach = BREACH_HOLD
        elif channel.breach:
            margin = min(value - rule.low, rule.high - value)
            channel.breach = max(channel.breach - (1 if margin < 3 * channel.spread else CLEAR_STEP), 0)
        # The floor keeps the rate from decaying into slow subnormal numbers.
        channel.missing_rate = max(channel.missing_rate * (f32(1) - MISSING_RATE), f32(1e-6))
    else:
        rate = channel.missing_rate + MISSING_RATE * (f32(1) - channel.missing_rate)
        channel.missing_rate = min(rate, channel.missing_limit + f32(0.1))
    recovered = channel.usual_missing + f32(0.3) * (channel.missing_limit - channel.usual_missing)
    channel.missing = channel.missing_rate > (recovered if was_missing else channel.missing_limit)
    return bool(channel.stuck != was_stuck or channel.missing != was_missing)


@sweep
def count_repeats(series: Table) -> Lanes:
    """How many values of each column equal the one before, passing over NaN."""
    repeats, previous = narrow(0), narrow(np.nan)
    for t in range(len(series)):
        value = load(series, t)
        repeats += value == previous
        previous = where(value == value, value, previous)
    return repeats


@sweep
def fit_quality(channel: Record, known: float, repeats: float, rows: int, odds: float) -> None:
    """Learn how long a run and how many gaps are unusual, from `rows` healthy rows."""
    if not channel.missing:
        usual = 1 - known / rows
        error = np.sqrt(usual * (1 - usual) * (MISSING_RATE / 2 + 1 / rows))
        channel.usual_missing = usual
        channel.missing_limit = usual + max(0.2 * (1 - usual), 1.2 * np.sqrt(2 * np.log(odds)) * error)
    share = (repeats + 1) / (known + 1)
    if share > 0.9:  # a set point or a switch: staying put is what it does
        channel.run_limit = NEVER
    else:
        by_chance = 2 * np.log(odds) / -np.log(share)
        longest = channel.longest_run
        channel.run_limit = min(max(SHORTEST_STUCK, int(by_chance), 4 * longest), NEVER)
