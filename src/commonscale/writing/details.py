"""Puts the columns that `keep=` names beside the items in a table of results."""

from collections.abc import Iterable

import polars as pl

# The names that the command gives a meaning, also in a table that lacks them.
_RESERVED = {"group", "rater", "rank_low", "rank_high", "chance", "part", "reason", "discount"}


def beside(frame: pl.DataFrame, columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Add columns at the end. One whose name is taken gets `item_` in front."""
    for column in columns:
        name = column.name
        while name in frame.columns or name in _RESERVED:
            name = f"item_{name}"
        frame = frame.hstack([column.alias(name)])
    return frame


def with_details(frame: pl.DataFrame, details: pl.DataFrame) -> pl.DataFrame:
    """Add the details of each row's item. A table without items passes unchanged."""
    if "item" not in frame.columns:
        return frame
    return beside(frame, frame.select("item").join(details, on="item", how="left", maintain_order="left").drop("item"))
