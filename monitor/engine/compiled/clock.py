"""A key's place in time, counted in ticks: one an event, and more across a gap."""

import numpy as np

from monitor.engine.compiled.jit import step, stream_entry
from monitor.engine.compiled.layout import NO_TIME, PHASES, RECENT_TIMES, Record, Table

LONG_GAP = 4  # ticks; the forecast does not reach across more
IRREGULAR_GAP = 30  # usual intervals that make a gap, for a key that keeps no steady pace
FIRST_TIME, LAST_TIME = -30_610_224_000 * 10**6, 253_402_300_799 * 10**6  # the years 1000 to 9999
CONVINCED = 3  # events in a row that must agree on a jump of the clock


@step
def phase_of(tick: int, period: float) -> int:
    return int((tick + 0.5) / period % 1.0 * min(np.floor(period), PHASES))


@step
def keep_time(key: Record, time: int) -> bool:
    """Count the event and set its `tick`. Return whether a long gap came before it.

    A late or stray timestamp must not shift the phase of every event after it, so a jump is
    measured from the last trusted event until enough others have followed it.
    """
    time = time if FIRST_TIME <= time <= LAST_TIME else NO_TIME
    key.events += 1
    key.times[key.events % RECENT_TIMES] = time
    previous, steps = key.tick, 1.0
    if time != NO_TIME:
        if key.last_time == NO_TIME:
            key.first_time = key.trusted_time = time
        elif time <= key.last_time:
            key.out_of_order += 1
        key.last_time = time
        elapsed = (time - key.trusted_time) / (key.interval * 1e6)
        if key.regular or elapsed > IRREGULAR_GAP:
            steps = min(np.floor(elapsed + 0.5), 1e9)
    key.doubts += 1
    key.tick = key.trusted_tick + (int(steps) if steps >= 1 and time != NO_TIME else key.doubts)
    if 1 <= steps <= LONG_GAP or key.doubts >= CONVINCED:
        if time != NO_TIME:
            key.trusted_time = time
        elif key.regular:
            key.trusted_time += int(key.doubts * key.interval * 1e6)
        key.trusted_tick, key.doubts = key.tick, 0
    return bool(key.tick - previous > LONG_GAP)


@stream_entry
def microseconds(seconds: Table, out: Table) -> bool:
    """Convert epoch seconds, NaN for unknown. Return False if they are too large to be seconds."""
    for i in range(seconds.size):
        if abs(seconds[i]) >= 1e11:
            return False
        out[i] = np.int64(np.rint(seconds[i] * 1e6)) if seconds[i] == seconds[i] else NO_TIME
    return True
