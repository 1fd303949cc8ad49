"""Tables of results as Spark frames. Those that list raters or ratings are made on the cluster, and stay there."""

from functools import reduce
from typing import Any

import polars as pl

from commonscale.engines.spark import as_arrow, spark_schema
from commonscale.writing.details import with_details


def to_spark(session: Any, table: Any) -> Any:
    """Send a table to the cluster, unless it is there already."""
    if not isinstance(table, pl.DataFrame):
        return table
    rows = as_arrow(table)
    return session.createDataFrame(rows, spark_schema(rows.schema))


def joined_on_cluster(parts: list[Any], details: list[pl.DataFrame] | None, group_ids: pl.Series | None) -> Any:
    """Stack the groups' Spark frames, with each group's id in front and its items' kept columns behind."""
    if details:
        parts = list(map(_with_details, parts, details))
    if group_ids is not None:
        parts = [_in_group(part, group_ids[at : at + 1]) for at, part in enumerate(parts)]
    return reduce(lambda whole, part: whole.unionByName(part, allowMissingColumns=True), parts)


def _in_group(table: Any, group: pl.Series) -> Any:
    """Put a group's id in front of a table. Unlike a literal, a joined row keeps the id's type."""
    row = to_spark(table.sparkSession, group.to_frame("group"))
    return row.hint("broadcast").crossJoin(table)


def _with_details(table: Any, details: pl.DataFrame) -> Any:
    if "item" not in table.columns:
        return table
    others = {name: None for name in table.columns if name != "item"}  # whose names the kept columns must avoid
    kept = to_spark(table.sparkSession, with_details(details.select("item", **others), details).drop(*others))
    return table.join(kept, table["item"] == kept["item"], "left").drop(kept["item"])
