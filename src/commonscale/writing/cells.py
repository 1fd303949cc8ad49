"""Rounds a table's numbers for a person to read, on a terminal or in a paper."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from commonscale.core.formatting import decimals_for, printable

_ID_COLUMNS = {"item", "other", "rater", "context", "criterion", "group"}
_PERCENT_COLUMNS = {"chance", "quantile", "share", "discount", "accuracy", "rank_change"}
_UNITLESS_COLUMNS = {"weight", "agreement"}
_P_VALUE, _LEAST_P_VALUE = "p_value", 0.001


def holds_numbers(column: pl.Series) -> bool:
    """Say whether a column holds quantities. Ids are none, whatever their type."""
    return column.dtype.is_numeric() and column.name not in _ID_COLUMNS


def rounded(columns: Sequence[pl.Series], decimals: int | None = None) -> list[list[str]]:
    """Give each column's cells as text. Those on the scale of the ratings all get the same number of `decimals`."""
    if decimals is None:
        others = {*_ID_COLUMNS, *_PERCENT_COLUMNS, *_UNITLESS_COLUMNS, _P_VALUE}
        marks = [column.to_numpy() for column in columns if column.dtype.is_float() and column.name not in others]
        decimals = decimals_for(np.array(marks))
    return [[_cell(column.name, value, decimals) for value in column] for column in columns]


def _cell(name: str, value: object, decimals: int) -> str:
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    if not isinstance(value, float) or name in _ID_COLUMNS:
        return printable(value)
    if name in _PERCENT_COLUMNS:
        return _percent(value, 0 if name in ("chance", "quantile") else 1)
    if name == _P_VALUE:
        return f"<{_LEAST_P_VALUE}" if value < _LEAST_P_VALUE else f"{value:.3f}"
    return f"{value:z.{2 if name in _UNITLESS_COLUMNS else decimals}f}"


def _percent(share: float, digits: int) -> str:
    """Give a share as a percentage, which is 0% or 100% only if the share is exactly that."""
    step = 10.0 ** -(digits + 2)
    if 0 < share <= step / 2:
        return f"<{step:.{digits}%}"
    return f">{1 - step:.{digits}%}" if 1 - step / 2 <= share < 1 else f"{share:.{digits}%}"
