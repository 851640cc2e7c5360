"""The loop over events."""

import numpy as np

from monitor.engine.compiled.access import all_lanes
from monitor.engine.compiled.clock import keep_time, phase_of
from monitor.engine.compiled.episodes import follow, weigh
from monitor.engine.compiled.jit import entry, f32, plain, step, stream_entry
from monitor.engine.compiled.kliep import update_kliep
from monitor.engine.compiled.lanes import any_lane, clip, larger, narrow
from monitor.engine.compiled.layout import (
    BLOCK,
    CHANGED,
    LANES,
    MARK,
    MODE,
    NO_TIME,
    OUT_OF_LIMITS,
    QUALITY,
    REFIT,
    REVIEW,
    TROUBLE,
    Record,
    Table,
)
from monitor.engine.compiled.level import track_level
from monitor.engine.compiled.novelty import update_novelty
from monitor.engine.compiled.prefetch import fetch_channels, fetch_counters, fetch_stage, group_ahead
from monitor.engine.compiled.quality import check
from monitor.engine.compiled.ulsif import accumulate, score_windows
from monitor.engine.compiled.whitening import first_channel, view_of, whiten
from monitor.engine.results import State

OFF = State.OFF.value
LARGEST_READING = 1e30
SETTLING_ROWS = 8
LATE = 64  # events into an episode
MOST_PATIENCE = 64  # calm events before an intermittent change is over


@step
def _judge(
    keys: Table, all_groups: Table, slot: int, next_slot: int, values: Table, policy: Record, after_gap: bool
) -> bool:
    """Run the detectors on the channels' latest values; return whether any view is in an episode."""
    key, groups = keys[slot], all_groups[slot]
    changes = novelties = narrow(0)
    troubled = excused = False
    for number in range(groups.size):
        record, group = groups[number], all_lanes(groups[number])
        if not record.active:
            continue
        if after_gap:
            group.gap = np.inf
        ahead = fetch_stage(group_ahead(keys, all_groups, next_slot, number))
        view = view_of(group, values, first_channel(groups, number), record.explained > 0)
        ahead = fetch_stage(ahead)
        whiten(group, view)
        ahead = fetch_stage(ahead)
        track_level(group)
        update_novelty(group)
        ahead = fetch_stage(ahead)
        update_kliep(group)
        ahead = fetch_stage(ahead)
        if policy.ulsif > 0:
            accumulate(group)
            if key.rows % BLOCK == 0:
                score_windows(group, key.rows // BLOCK)
        fetch_stage(ahead)
        excused |= weigh(group, policy)
        changes, novelties = larger(changes, group.change), larger(novelties, group.novelty)
        if key.trouble or any_lane(larger(changes, novelties) >= 1):
            troubled |= follow(record, policy, key.rows % BLOCK == 0, key.age > LATE)
    change = novelty = f32(0)
    for lane in range(LANES):
        change, novelty = larger(change, changes[lane]), larger(novelty, novelties[lane])
    key.change_score, key.novelty_score = change, novelty
    key.excused = min(key.excused + 1, 2 * policy.longest_excuse) if excused else key.excused * 7 // 8
    key.age = min(key.age + 1, LATE + 1) if key.trouble else 0
    return troubled


@step
def _settle_offset(channel: Record, ring: Table, value: float) -> None:
    """Follow the first few values, so that a zero at start-up does not cost a large channel its precision."""
    for row in range(SETTLING_ROWS):
        ring[row] += f32(channel.offset - value)
    channel.offset = value


@stream_entry
def advance(
    start: int,
    order: Table,
    slots: Table,
    values: Table,
    times: Table,
    modes: Table,
    held: Table,
    policies: Table,
    rules: Table,
    keys: Table,
    all_channels: Table,
    all_groups: Table,
    history: Table,
    marks: Table,
    profiles: Table,
    states: Table,
    scores: Table,
) -> int:
    """Take the rows `order[start:]` until a key needs Python. Return that position, or the end.

    The key's `wake` says why. The row has been taken, unless the reason is a change of mode.
    """
    policy = policies[0]
    for position in range(start, order.size):
        row = order[position]
        slot = slots[row]
        key = keys[slot]
        if position + 3 < order.size and slots[order[position + 3]] != slots[order[position + 2]]:
            fetch_counters(keys, all_groups, slots[order[position + 3]])
        next_slot = -1
        if position + 1 < order.size and slots[order[position + 1]] != slot:
            next_slot = slots[order[position + 1]]
            fetch_channels(keys, all_channels, history, marks, next_slot)
        if modes.size and modes[row] != 0 and modes[row] != key.mode:
            key.wake = MODE
            return position
        after_gap = keep_time(key, times[row] if times.size else NO_TIME)
        if key.state == OFF:
            states[row] = OFF
            continue

        channels = all_channels[slot]
        place = key.rows % history.shape[1]
        wake = trouble = 0
        for j in range(channels.size):
            channel, value = channels[j], values[row, j]
            known, value = abs(value) < np.inf, clip(value, -LARGEST_READING, LARGEST_READING)
            if known and (key.rows < SETTLING_ROWS or channel.last != channel.last):
                _settle_offset(channel, history[slot, :, j], value)
            if check(channel, rules[j], value, known, held.size > 0 and held[row, j]):
                wake |= QUALITY
            if channel.breach:
                trouble = OUT_OF_LIMITS
            if known and not channel.stuck:
                reading = f32(value - channel.offset)
                history[slot, place, j] = reading
                if channel.period > 0:
                    reading -= profiles[slot, j, phase_of(key.tick, channel.period)]
                channel.value = reading
            else:
                history[slot, place, j] = np.nan
                if not rules[j].context:
                    channel.value = np.nan
        key.rows += 1

        if key.fitted_rows and _judge(
            keys, all_groups, slot, next_slot, channels["value"], policy, after_gap
        ):
            trouble |= CHANGED
        if trouble:
            if key.calm:
                key.patience = min(max(key.patience, 2 * key.calm), MOST_PATIENCE)
            key.calm = 0
            if trouble & ~key.trouble:
                wake |= TROUBLE
            key.trouble |= trouble
        elif key.trouble:
            key.calm += 1
            if key.calm > key.patience:
                key.trouble = key.calm = 0
                wake |= TROUBLE
        mark = marks[slot, place]
        mark.tick, mark.healthy = key.tick, not (key.trouble or 0 < key.excused < policy.longest_excuse)

        states[row], scores[0, row], scores[1, row] = key.state, key.change_score, key.novelty_score
        if key.rows >= key.refit_at:
            wake |= REFIT
        if key.events >= key.review_at:
            wake |= REVIEW
        if wake:
            key.wake = wake
            return position
    return int(order.size)


@entry
def peek(
    slot: int,
    values: Table,
    policies: Table,
    rules: Table,
    keys: Table,
    channels: Table,
    groups: Table,
    profiles: Table,
) -> tuple[float, float]:
    """The scores that one event would get. It goes to a copy of the key, whose history is thrown away."""
    own, first, none = slice(slot, slot + 1), np.zeros(1, np.int64), np.empty(0, np.int64)
    scores = np.zeros((2, 1), np.float32)
    advance(
        plain(0),
        first,
        first,
        values,
        none,
        none,
        np.empty((0, 0), np.bool_),
        policies,
        rules,
        keys[own].copy(),
        channels[own].copy(),
        groups[own].copy(),
        np.empty((1, SETTLING_ROWS, rules.size), np.float32),
        np.empty((1, SETTLING_ROWS), MARK),
        profiles[own],
        np.empty(1, np.uint8),
        scores,
    )
    return scores[0, 0], scores[1, 0]


@entry
def order_by_slot(slots: Table, capacity: int) -> Table:
    """A stable sort, so that each key's state is fetched from memory once a batch."""
    starts = np.zeros(capacity + 1, np.int64)
    for slot in slots:
        starts[slot + 1] += 1
    for slot in range(capacity):
        starts[slot + 1] += starts[slot]
    order = np.empty(slots.size, np.int64)
    for row in range(slots.size):
        order[starts[slots[row]]] = row
        starts[slots[row]] += 1
    return order
