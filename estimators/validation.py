"""Input checks shared by every estimator. Imports NumPy only."""

from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Grid = float | Sequence[float] | Floats | Literal["auto"]
Seed = int | np.random.Generator | np.random.RandomState | None


def as_samples(values: ArrayLike, name: str, *, min_rows: int = 1, n_features: int | None = None) -> Floats:
    """Return `values` as a finite (n_samples, n_features) array. A vector is one feature."""
    try:
        samples = np.asarray(values)
        if samples.dtype.kind in "cmM":
            raise TypeError(f"it holds {samples.dtype}")
        samples = samples.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense table of real numbers: {error}") from error
    if samples.ndim == 1:
        samples = samples[:, None]
    if samples.ndim != 2:
        raise ValueError(f"{name} must have shape (n_samples, n_features), got {samples.shape}.")
    if samples.size == 0:
        raise ValueError(f"{name} is empty: its shape is {samples.shape}.")
    if len(samples) < min_rows:
        raise ValueError(f"{name} needs at least {min_rows} rows, got {len(samples)}.")
    if n_features is not None and samples.shape[1] != n_features:
        raise ValueError(f"{name} has {samples.shape[1]} columns, but the model was fitted on {n_features}.")
    if not np.isfinite(samples).all():
        row, column = np.argwhere(~np.isfinite(samples))[0]
        names = column_names(values)
        raise ValueError(
            f"{name} has NaN or infinity, first in row {row}, column {names[column] if names else column}. "
            "Drop or impute those rows."
        )
    return samples


def column_names(values: object) -> list[str] | None:
    """Return a DataFrame's column names, or None for anything that has no text names."""
    names = list(getattr(values, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def check_same_columns(first: list[str] | None, second: list[str] | None, names: tuple[str, str]) -> None:
    """Refuse two tables that both name their columns, and name them differently."""
    if first and second and first != second:
        raise ValueError(
            f"{names[0]} has columns {first} and {names[1]} has {second}. "
            "Pass the same features, in the same order, for both."
        )


def as_two_samples(
    first: ArrayLike,
    second: ArrayLike,
    names: tuple[str, str] = ("numerator", "denominator"),
    *,
    min_rows: int = 2,
) -> tuple[Floats, Floats]:
    """Check two samples of the same features."""
    a, b = as_samples(first, names[0], min_rows=min_rows), as_samples(second, names[1], min_rows=min_rows)
    if a.shape[1] != b.shape[1]:
        raise ValueError(
            f"{names[0]} has {a.shape[1]} columns and {names[1]} has {b.shape[1]}. "
            "Pass the same features, in the same order, for both."
        )
    check_same_columns(column_names(first), column_names(second), names)
    return a, b


def as_paired_samples(
    first: ArrayLike, second: ArrayLike, names: tuple[str, str] = ("x", "y"), *, min_rows: int = 2
) -> tuple[Floats, Floats]:
    """Check two tables whose rows belong together."""
    a, b = as_samples(first, names[0], min_rows=min_rows), as_samples(second, names[1], min_rows=min_rows)
    if len(a) != len(b):
        raise ValueError(f"{names[0]} has {len(a)} rows and {names[1]} has {len(b)}. Pass one row per pair.")
    return a, b


def is_auto(setting: object) -> bool:
    """Tell whether a setting is ``"auto"``, where == would compare an array's elements."""
    return isinstance(setting, str) and setting == "auto"


def as_grid(setting: Grid, auto: ArrayLike, name: str) -> Floats:
    """Return the positive values to search: the number or list given, or `auto` for ``"auto"``."""
    problem = f'{name} must be a positive number, a list of them or "auto", got {setting!r}.'
    try:
        grid = np.array(auto if is_auto(setting) else setting, float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if grid.ndim != 1 or grid.size == 0 or not np.all((grid > 0) & np.isfinite(grid)):
        raise ValueError(problem)
    return grid


def check_count(value: object, name: str, minimum: int = 1) -> None:
    """Refuse a setting that is not a whole number of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}.")


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def check_fraction(value: object, name: str) -> None:
    """Refuse a setting outside [0, 1)."""
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, got {value!r}.")


def check_row_limit(rows: int, limit: int, method: str, advice: str) -> None:
    """Refuse, before allocating anything, a job whose memory is quadratic in `rows`."""
    if rows > limit:
        raise ValueError(f"{method} takes at most {limit:,} rows, got {rows:,}. {advice}")
