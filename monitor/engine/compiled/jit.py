"""How the hot loops are compiled."""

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


step = _compiler(forceinline=True, _nrt=False, no_cpython_wrapper=True, fastmath={"contract"})
"""Work on one event. It allocates nothing, so reference counting is off."""
sweep = _compiler(_nrt=False, no_cpython_wrapper=True, fastmath={"contract"})
"""A pass over a window, in memory that its caller owns."""
fitting = _compiler(no_cpython_wrapper=True, fastmath={"contract"})
"""Work that allocates."""
stream_entry = _compiler(cache=True, _nrt=False)
entry = _compiler(cache=True)


@step
def plain(constant: Any) -> Any:
    """The constant as an ordinary integer. numba compiles a function anew for each literal passed to it."""
    return np.int64(constant)
