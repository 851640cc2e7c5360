"""Numbers as spreadsheets write them: 1,234.5 or 1.234,5, with −2, (2) or 2- for negatives."""

from collections.abc import Iterable
from typing import Literal

import polars as pl

from monitor.errors import UserError

Decimal = Literal["auto", "point", "comma"]
"""The decimal mark. While it is "auto", which means not yet known, only plain numbers are read."""

_BLANKS = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_SAMPLE = 200


def parse_numbers(column: pl.Series, decimal: Decimal) -> pl.Series:
    """Return Float64, null for a cell that is blank or no number."""
    if column.dtype == pl.Float64:
        return column
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    if column.dtype != pl.String:
        return pl.Series(column.name, dtype=pl.Float64).extend_constant(None, len(column))
    plain = column
    if decimal == "comma":  # a point must not pass for a decimal mark
        plain = column.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        rest = (numbers.is_null() & column.is_not_null()).arg_true()
        numbers.scatter(rest, _parse_styled(column[rest], decimal))
    return numbers


def _parse_styled(column: pl.Series, decimal: Decimal) -> pl.Series:
    text = column.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    if decimal != "auto":
        mark, group = (",", "[. ']") if decimal == "comma" else (r"\.", "[, ']")
        fits = text.str.contains(rf"^[-+]?([1-9]\d?\d?({group}\d\d\d)+|\d*)({mark}\d*)?([eE][-+]?\d+)?$")
        text = text.str.replace_all(group, "").str.replace(",", ".", literal=True).set(~fits, "")
    return text.cast(pl.Float64, strict=False)


def filled(column: pl.Series) -> pl.Series:
    """Mark the cells that hold something other than a usual word for "missing"."""
    if column.dtype != pl.String:
        return column.is_not_null()
    return ~column.str.strip_chars().str.to_lowercase().is_in(_BLANKS).fill_null(True)


def sample(column: pl.Series) -> pl.Series:
    """Return the first filled cells."""
    head = column.drop_nulls().head(10 * _SAMPLE)
    return head.filter(filled(head)).head(_SAMPLE)


def find_decimal(samples: Iterable[pl.Series]) -> Decimal:
    """Go by the cells that are numbers under only one of the marks."""
    texts = [cells for cells in samples if cells.dtype == pl.String]
    cells = pl.concat([pl.Series(dtype=pl.String), *texts])
    as_point, as_comma = (
        parse_numbers(cells, "point").is_not_null(),
        parse_numbers(cells, "comma").is_not_null(),
    )
    for_point, for_comma = int((as_point & ~as_comma).sum()), int((as_comma & ~as_point).sum())
    if for_point or for_comma:
        return "comma" if for_comma > for_point else "point"
    # That leaves the likes of 1,234 and 1.234. A point is for decimals, unless it stands among 987s.
    for text in texts:
        marks = "[.,]" if text.str.contains(r"^\d{3}$").any() else ","
        if len(unclear := text.filter(text.str.contains(rf"^\W*\d\d?\d?{marks}\d{{3}}\W*$"))):
            raise UserError(
                f"the mark in {unclear[0]!r} may be for decimals or for thousands. "
                "Settle it with --decimal comma or --decimal point (events.decimal in a config)."
            )
    return "point" if cells.filter(as_point).str.contains(".", literal=True).any() else "auto"


def holds_numbers(cells: pl.Series, decimal: Decimal) -> bool:
    """Tell whether half of a sample, at least, is numbers."""
    return cells.dtype != pl.Boolean and 2 * parse_numbers(cells, decimal).count() >= max(1, len(cells))
