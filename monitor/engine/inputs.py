"""Turn the arguments of `Monitor.update` into arrays of the one type that is compiled."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from monitor.engine.compiled.clock import microseconds
from monitor.engine.compiled.layout import Table
from monitor.errors import UserError

if TYPE_CHECKING:
    import polars as pl

NO_CODES = np.zeros(0, np.int64)
NOT_HELD = np.zeros((0, 0), bool)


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
    array = np.array(times, ndmin=1, copy=None)
    _check_length("times", len(array), rows)
    if array.dtype.kind in "iuf":
        micros = np.empty(rows, np.int64)
        if microseconds(_plain(array, np.float64), micros):
            return micros
    if array.dtype.kind != "M":
        import polars as pl

        from monitor.timestamps import parse_times

        array = parse_times(pl.Series(array.tolist(), strict=False))
    return array.astype("datetime64[us]").view(np.int64)


class Coded(NamedTuple):
    """Labels, as the distinct ones and each row's place among them."""

    distinct: list[str]
    places: Table


def coded(column: "pl.Series") -> Coded:
    """Of text without nulls."""
    import polars as pl

    distinct = column.unique(maintain_order=True)
    return Coded(distinct.to_list(), column.cast(pl.Enum(distinct)).to_physical().to_numpy())


def as_labels(name: str, labels: Any, rows: int) -> list[Any] | str | Coded:
    """One label for all rows, or one for each."""
    if type(labels) is list:
        _check_length(name, len(labels), rows)
        return labels
    if isinstance(labels, str | int | np.integer):
        return str(labels)
    polars = sys.modules.get("polars")
    if (
        polars
        and isinstance(labels, polars.Series)
        and labels.dtype == polars.String
        and not labels.has_nulls()
    ):
        _check_length(name, len(labels), rows)
        return coded(labels)
    return as_labels(
        name, labels.to_list() if hasattr(labels, "to_list") else np.asarray(labels, object).tolist(), rows
    )


def encode(
    labels: Any, rows: int, codes_of: Callable[[list[Any]], list[int]], known: Mapping[Any, int]
) -> Table:
    """The code of each row's label. Unless all are `known`, `codes_of` sees each distinct label once."""
    if type(labels) is str:
        codes = np.empty(rows, np.int64)
        if rows:
            codes.fill(known[labels] if labels in known else codes_of([labels])[0])
        return codes
    if type(labels) is Coded:
        return np.asarray(encode(labels.distinct, len(labels.distinct), codes_of, known)[labels.places])
    try:
        return np.fromiter(map(known.__getitem__, labels), np.int64, rows)
    except KeyError:
        distinct = list(dict.fromkeys(labels))
        return encode(labels, rows, codes_of, dict(zip(distinct, codes_of(distinct), strict=True)))


def _check_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise UserError(f"{name} has {length} entries, but values has {rows} rows. Give one for each row.")
