"""Start fetching a key's state before its event comes up. In a large fleet, it is never in the cache."""

from itertools import takewhile
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from monitor.engine.compiled.jit import step
from monitor.engine.compiled.layout import BLOCK, FEATURES, GROUP, KEY, RECENT_TIMES, Table

Ahead = tuple[int, int, int]
"""A group's address, the next of its offsets to fetch, and how many to fetch at each stage."""

CACHE_LINE = 64
STAGES = 6  # calls of `fetch_stage` for one group
_SELDOM_TOUCHED = ("relief", "hold", "level_hold", "linger", "confirmed", "far", "radii", "spare")
_KEY_BYTES, _ACTIVE = KEY.fields["times"][1], GROUP.fields["active"][1]  # type: ignore[index]


def _cover(marked: Table) -> list[int]:
    """Offsets that hit every cache line of a record's marked fields, wherever the record begins."""
    runs = 4 * np.flatnonzero(np.diff(marked.view(np.int32) != 0, prepend=False, append=False)).reshape(-1, 2)
    return [offset for start, stop in runs for offset in (*range(start, stop - 1, CACHE_LINE), stop - 1)]


def _touched() -> tuple[list[int], list[int]]:
    """The parts of a group that every healthy event touches, and those that only the end of a block does."""
    event, block = np.zeros(1, GROUP), np.zeros(1, GROUP)
    for name in takewhile(lambda name: name != "whitener", GROUP.names or ()):
        event[name] = name not in _SELDOM_TOUCHED
    block["radii"] = block["blocks"] = 1
    block["whitener"] = np.tri(FEATURES)[..., None]
    return _cover(event), _cover(block)


_EVENT, _BLOCK = _touched()
_EVENT_LINES, _BLOCK_LINES = len(_EVENT), len(_EVENT) + len(_BLOCK)
_OFFSETS = np.array(_EVENT + _BLOCK + [0] * STAGES)  # the last stage may run over


def _hint(_: Any, address: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        # For reading, into the second-level cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(2), flag(1)])

    return types.void(types.int64), generate


_prefetch = intrinsic(_hint)


@step
def _fetch(table: Table, slot: int, start: int, length: int) -> None:
    first = int(table.ctypes.data) + slot * table.strides[0] + start
    for offset in range(0, length + CACHE_LINE - 1, CACHE_LINE):
        _prefetch(first + offset)


@step
def fetch_counters(keys: Table, groups: Table, slot: int) -> None:
    """What decides the other fetches, so it comes a few events earlier."""
    _fetch(keys, slot, 0, _KEY_BYTES)
    for number in range(groups.shape[1]):
        _fetch(groups, slot, number * groups.itemsize + _ACTIVE, 1)


@step
def fetch_channels(keys: Table, channels: Table, history: Table, marks: Table, slot: int) -> None:
    key = keys[slot]
    place = key.rows % history.shape[1]
    _fetch(keys, slot, _KEY_BYTES + 8 * ((key.events + 1) % RECENT_TIMES), 1)
    _fetch(channels, slot, 0, channels.strides[0])
    _fetch(history, slot, place * history.strides[1], history.strides[1])
    _fetch(marks, slot, place * marks.itemsize, 1)


@step
def group_ahead(keys: Table, groups: Table, slot: int, number: int) -> Ahead:
    """A negative slot fetches nothing."""
    if slot < 0 or not groups[slot, number].active:
        return 0, 0, 0
    length = _EVENT_LINES if (keys[slot].rows + 1) % BLOCK else _BLOCK_LINES
    return (
        int(groups.ctypes.data) + slot * groups.strides[0] + number * groups.itemsize,
        0,
        -(-length // STAGES),
    )


@step
def fetch_stage(ahead: Ahead) -> Ahead:
    """Fetch a part, and return the rest. A processor drops most of the requests if they all come at once."""
    address, first, count = ahead
    for line in range(first, first + count):
        _prefetch(address + _OFFSETS[line])
    return address, first + count, count
