"""Ids that arrive one at a time. Each is known by its text, so 7 and "7" are one."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import polars as pl

from commonscale.core.errors import DataError


def key_of(value: Any) -> str:
    if type(value) is str and value:
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, tuple):
        return " / ".join(map(key_of, value))  # as the reader joins the columns of an id
    if value is None or str(value) == "" or str(value != value) != "False":  # pandas' NA is neither equal nor unequal
        raise DataError("A rater and an item each need an id, and one is blank.")
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    return str(int(value) if is_whole else value)


def keys_of(ids: pl.Series) -> list[str]:
    return ids.cast(pl.String).to_list() if ids.dtype.is_integer() or ids.dtype == pl.String else list(map(key_of, ids))


def dtype_of(value: Any) -> pl.DataType:
    return pl.Int64() if hasattr(value, "__index__") and not isinstance(value, bool) else pl.String()


def typed(keys: Iterable[str], dtype: pl.DataType | None) -> pl.Series:
    """The ids in the type of the first ones, or as text once some id does not fit that."""
    text = pl.Series(list(keys), dtype=pl.String)
    if dtype is None or not (dtype.is_numeric() or dtype == pl.Categorical):
        return text
    ids = text.cast(dtype, strict=False)
    return ids if ids.cast(pl.String).str.strip_suffix(".0").equals(text) else text
