"""Hands tables back in the caller's library, with the ids in the type that they came in."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import polars as pl

from commonscale.reading.layout.columns import Layout
from commonscale.reading.sources.frames import library_of, pandas_column
from commonscale.reading.sources.table import Table

Export = Callable[[pl.DataFrame], Any]


def exporter(source: Any, table: Table, layout: Layout) -> Export:
    positions = {role: columns[0] for role, columns in layout.ids.items() if len(columns) == 1}
    if library_of(source) == "pandas":
        return partial(
            _to_pandas, {role: _pandas_restorer(pandas_column(source, at)) for role, at in positions.items()}
        )
    if library_of(source) == "pyarrow":
        return partial(_to_arrow, {role: source.schema.types[at] for role, at in positions.items()})
    return _as_it_is


def plain_exporter(source: Any) -> Export:
    """For tables whose ids may have outgrown the types that they had in the source."""
    exports: dict[str, Export] = {"pandas": pl.DataFrame.to_pandas, "pyarrow": pl.DataFrame.to_arrow}
    return exports.get(library_of(source), _as_it_is)


def joined_ids(ids: pl.Series) -> pl.Series:
    """One text for each id that several columns make up."""
    joined = ids.struct.unnest().select(pl.concat_str(pl.all(), separator=" / ", ignore_nulls=True)).to_series()
    return ids.struct.json_encode() if joined.is_duplicated().any() else joined


def with_id_parts(export: Export, joined: pl.Series, ids: pl.Series) -> Export:
    """Also puts the columns that make up each item's id at the end of a table."""
    return partial(_add_parts, export, joined, ids)


def _add_parts(export: Export, joined: pl.Series, ids: pl.Series, frame: pl.DataFrame) -> Any:
    if isinstance(frame, pl.DataFrame) and "item" in frame.columns:
        parts = ids.struct.unnest().rename(lambda name: f"item_{name}" if name in frame.columns else name)
        frame = frame.join(parts.with_columns(item=joined), on="item", how="left", maintain_order="left")
    return export(frame)


def _as_it_is(frame: pl.DataFrame) -> pl.DataFrame:
    return frame


def _pandas_restorer(ids: Any) -> Callable[[Any], Any]:
    if ids.dtype != "object":
        return methodcaller("astype", ids.dtype)
    return partial(_as_objects, {str(value): value for value in ids.dropna().unique()})


def _as_objects(by_text: dict[str, Any], column: Any) -> Any:
    return column.astype(object).map(by_text).astype(object)


def _to_pandas(restorers: dict[str, Callable[[Any], Any]], frame: pl.DataFrame) -> Any:
    table = frame.to_pandas()
    for role, restore in restorers.items():
        if role in table:
            ids = restore(frame[role].drop_nulls().to_pandas())
            if frame[role].has_nulls():  # as objects, or integers would become floats
                ids = ids.astype(object).set_axis(frame[role].is_not_null().arg_true().to_numpy().astype(int))
            table[role] = ids
    return table


def _to_arrow(types: dict[str, Any], frame: pl.DataFrame) -> Any:
    table = frame.to_arrow()
    for role, dtype in types.items():
        if role in frame.columns:
            table = table.set_column(frame.columns.index(role), role, table[role].cast(dtype))
    return table
