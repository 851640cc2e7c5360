"""Look over a batch's keys before its events are judged."""

import numpy as np

from monitor.engine.compiled.jit import entry
from monitor.engine.compiled.layout import Table
from monitor.engine.results import State

OFF = State.OFF.value
# At eight channels and 1,024 rows. A first fit also surveys and tunes.
FIRST_FIT_SECONDS, REFIT_SECONDS = 0.001, 0.00025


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


@entry
def fitting_seconds(slots: Table, keys: Table) -> Table:
    """Roughly how long the fits up to each event would take. A negative slot is a new key."""
    counts, seconds, total = np.zeros(keys.size, np.int64), np.empty(slots.size), 0.0
    for row, slot in enumerate(slots):
        if slot >= 0 and keys[slot].state != OFF:
            counts[slot] += 1
            if counts[slot] == max(keys[slot].refit_at - keys[slot].rows, 1):
                total += REFIT_SECONDS if keys[slot].fitted_rows else FIRST_FIT_SECONDS
        seconds[row] = total
    return seconds
