"""Start fetching a key's state before its event comes up. In a large fleet, it is never in the cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from monitor.engine.compiled.jit import step
from monitor.engine.compiled.layout import BLOCK, GROUP, KEY, RECENT_TIMES, Table

CACHE_LINE = 64
STAGES = 6  # calls of `fetch_stage` for one group
# The bytes that every event touches come first in each record, then those of every block.
_KEY_BYTES = KEY.fields["times"][1]  # type: ignore[index]
_EVENT_BYTES, _BLOCK_BYTES = (GROUP.fields[name][1] for name in ("whitener", "extremes"))  # type: ignore[index]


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
        _fetch(groups, slot, number * groups.itemsize + _EVENT_BYTES - CACHE_LINE, 1)


@step
def fetch_channels(keys: Table, channels: Table, history: Table, marks: Table, slot: int) -> None:
    key = keys[slot]
    place = key.rows % history.shape[1]
    _fetch(keys, slot, _KEY_BYTES + 8 * ((key.events + 1) % RECENT_TIMES), 1)
    _fetch(channels, slot, 0, channels.strides[0])
    _fetch(history, slot, place * history.strides[1], history.strides[1])
    _fetch(marks, slot, place * marks.itemsize, 1)


@step
def group_ahead(keys: Table, groups: Table, slot: int, number: int) -> tuple[int, int]:
    """The address of a group, and the bytes to fetch at each stage. A negative slot fetches nothing."""
    if slot < 0 or not groups[slot, number].active:
        return 0, 0
    length = _EVENT_BYTES if (keys[slot].rows + 1) % BLOCK else _BLOCK_BYTES
    lines = -(-(length + CACHE_LINE) // (STAGES * CACHE_LINE))
    return int(groups.ctypes.data) + slot * groups.strides[0] + number * groups.itemsize, lines * CACHE_LINE


@step
def fetch_stage(ahead: tuple[int, int]) -> tuple[int, int]:
    """Fetch a part, and return the rest. A processor drops most of the requests if they all come at once."""
    address, length = ahead
    for offset in range(0, length, CACHE_LINE):
        _prefetch(address + offset)
    return address + length, length
