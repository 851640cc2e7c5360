"""How the hot loops are compiled, and the two transcendental functions in a form that vectorises."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from monitor.errors import UserError

Function = TypeVar("Function", bound=Callable[..., Any])

f32 = np.float32

# numba checks only the file that defines a cached function, not the files of what it calls.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def _compiler(*, cache: bool = False, **options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        if cache:
            function.__qualname__ += f"_{_DIGEST:08x}"
        try:
            compiled = numba.njit(
                function, cache=cache, error_model="numpy", no_cfunc_wrapper=True, **options
            )
        except RuntimeError:  # numba found nowhere to write
            raise UserError(
                "The compiled engine needs a writable folder. Set NUMBA_CACHE_DIR to one."
            ) from None
        return cast(Function, compiled)

    return decorate


step = _compiler(forceinline=True, _nrt=False, fastmath={"contract"})
"""Per-event work. It allocates nothing, so reference counting is off."""
fitting = _compiler(fastmath={"reassoc", "contract", "nsz"})
"""Work on a whole window. Sums may be reordered, so that they vectorise; NaN keeps its meaning."""
stream_entry = _compiler(cache=True, _nrt=False)
entry = _compiler(cache=True)


@step
def clip(value: Any, low: Any, high: Any) -> Any:
    value = value if value > low else low
    return value if value < high else high


@step
def larger(first: Any, second: Any) -> Any:
    return first if first > second else second


@step
def exp(x: Any) -> Any:
    """exp in float32, to a relative 1e-5, for x above -60; smaller x give exp(-60)."""
    binary = larger(x, f32(-60)) * f32(1.44269504)
    whole = np.floor(binary + f32(0.5))
    r = (binary - whole) * f32(0.69314718)
    series = f32(1) + r * (
        f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * f32(1 / 120))))
    )
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@step
def log(x: Any) -> Any:
    """log in float32, to an absolute 1e-5, for positive x."""
    bits = f32(x).view(np.int32)
    whole = np.int32(bits - 0x3F3504F3) >> 23
    mantissa = np.int32(bits - (whole << 23)).view(np.float32)
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    return f32(np.int32(whole)) * f32(0.69314718) + s * (f32(2) + s * s * (f32(2 / 3) + s * s * f32(2 / 5)))


@fitting
def highest(values: Any) -> Any:
    """The largest of the values and 0. Positive floats sort as their bits do, and integers vectorise."""
    result = np.int32(0)
    for i in range(values.size):
        result = max(result, f32(values[i]).view(np.int32))
    return np.int32(result).view(np.float32)


@step
def plain(constant: Any) -> Any:
    """The constant as an ordinary integer. numba compiles a function anew for each literal passed to it."""
    return np.int64(constant)
