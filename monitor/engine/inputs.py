"""Turn the arguments of `Monitor.update` into arrays of the one type that is compiled."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from monitor.engine.compiled.layout import NO_TIME, Table
from monitor.errors import UserError

NO_CODES = np.zeros(0, np.int64)
NOT_HELD = np.zeros((0, 0), bool)
_FIRST_TIME, _LAST_TIME = -62_135_596_800 * 10**6, 253_402_300_799 * 10**6  # the years 1 to 9999


def _plain(array: Any, kind: type) -> Table:
    # numba compiles again for an array that is read-only or not contiguous.
    result: Table = np.asarray(array, kind, order="C")
    return result if result.flags.writeable else result.copy()


def as_values(values: Any, channels: Sequence[str]) -> Table:
    if hasattr(values, "columns"):
        by_name = {str(name): name for name in values.columns}
        if absent := [name for name in channels if name not in by_name]:
            raise UserError(f"The data has no column {absent[0]!r}. Its columns are {list(by_name)[:30]}.")
        values = values[[by_name[name] for name in channels]]
        values = values.to_numpy(na_value=np.nan) if hasattr(values, "iloc") else values.to_numpy()
    try:
        array = _plain(values, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"values must be rows of numbers, with NaN or None where one is missing: {error}"
        ) from None
    if array.ndim == 1 and (len(channels) == 1 or array.size in (0, len(channels))):
        array = array.reshape(-1, len(channels))
    if array.ndim != 2 or array.shape[1] != len(channels):
        raise UserError(
            f"values has shape {array.shape}, but must be (rows, {len(channels)}): a column per channel."
        )
    return array


def as_held(held: Any, shape: tuple[int, ...]) -> Table:
    if held is None:
        return NOT_HELD
    array = _plain(held, np.bool_)
    if array.shape != shape:
        raise UserError(f"held has shape {array.shape}, but values has {shape}.")
    return array


def as_times(times: Any, rows: int) -> Table:
    """Epoch microseconds, NO_TIME where unknown."""
    if times is None:
        return NO_CODES
    array = np.atleast_1d(times)
    _check_length("times", len(array), rows)
    if array.dtype.kind in "iuf" and not (abs(array) >= 1e11).any():
        return np.where(np.isnan(array), NO_TIME, np.round(array * 1e6)).astype(np.int64)
    if array.dtype.kind != "M":
        import polars as pl

        from monitor.timestamps import parse_times

        array = parse_times(pl.Series(array.tolist(), strict=False))
    micros = array.astype("datetime64[us]").view(np.int64)
    micros[(micros < _FIRST_TIME) | (micros > _LAST_TIME)] = NO_TIME
    return micros


def as_labels(name: str, labels: Any, rows: int) -> list[Any] | str | int:
    """One label for all rows, or a list with one for each."""
    if isinstance(labels, str | int | np.integer):
        return str(labels)
    listed = (
        labels.to_list()
        if hasattr(labels, "to_list")
        else labels.tolist()
        if hasattr(labels, "tolist")
        else list(labels)
    )
    _check_length(name, len(listed), rows)
    return list(listed)


def encode(labels: Any, rows: int, codes_of: Callable[[list[Any]], list[int]]) -> Table:
    """The code of each row's label. `codes_of` sees each distinct label once."""
    if not isinstance(labels, list):
        return np.full(rows, codes_of([labels])[0] if rows else 0, np.int64)
    distinct = list(dict.fromkeys(labels))
    codes = dict(zip(distinct, codes_of(distinct), strict=True))
    return np.fromiter(map(codes.__getitem__, labels), np.int64, rows)


def _check_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise UserError(f"{name} has {length} entries, but values has {rows} rows. Give one for each row.")
