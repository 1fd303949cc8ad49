"""Hands tables back in the caller's library, with the ids in the type that they came in."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.frames import StoredIndex, library_of, pandas_column
from commonscale.core.ids import spelling_of

Export = Callable[[pl.DataFrame], Any]
"""Converts a table of results. It is made of partials, and no closures, so that a result can be pickled."""


def exporter(source: Any, positions: dict[str, int]) -> Export:
    """Make the export for a source, whose columns of ids are at `positions`, by their names in the results."""
    if library_of(source) == "pandas":
        return partial(
            _to_pandas, {role: _pandas_restorer(pandas_column(source, at)) for role, at in positions.items()}
        )
    if library_of(source) == "pyarrow":
        types = dict(zip(source.schema.names, source.schema.types, strict=True))
        names = StoredIndex.of_arrow(source).order(source.schema.names)
        return partial(_to_arrow, {role: types[names[at]] for role, at in positions.items() if names[at] in types})
    return _as_it_is


def plain_exporter(source: Any) -> Export:
    """Make an export that restores no types, for ids that may have outgrown those that they had in the source."""
    exports: dict[str, Export] = {"pandas": pl.DataFrame.to_pandas, "pyarrow": pl.DataFrame.to_arrow}
    return exports.get(library_of(source), _as_it_is)


def _as_it_is(frame: pl.DataFrame) -> pl.DataFrame:
    return frame


def _pandas_restorer(ids: Any) -> Callable[[Any], Any]:
    """Make the function that gives a column of results the type, or the very objects, of the source's ids."""
    if ids.dtype.name.startswith("Sparse"):
        ids = ids.sparse.to_dense()
    if ids.dtype == "category" and ids.cat.categories.dtype == "object":
        return partial(_as_categories, _pandas_restorer(ids.cat.categories.to_series()), ids.dtype)
    if ids.dtype != "object":
        return methodcaller("astype", ids.dtype)
    return partial(_as_objects, {spelling_of(value): value for value in ids.dropna().unique()[::-1]})  # the first stays


def _as_categories(restore: Callable[[Any], Any], dtype: Any, column: Any) -> Any:
    return restore(column).astype(dtype)


def _as_objects(by_text: dict[str, Any], column: Any) -> Any:
    return column.astype(object).map(by_text).astype(object)


def _by_column(by_role: dict[str, Any], frame: pl.DataFrame) -> dict[str, Any]:
    """Say which columns hold each role's ids. A table of differences has a second column of items."""
    has_pairs = "item" in by_role and {"other", "p_value"} <= {*frame.columns}
    return by_role | {"other": by_role["item"]} if has_pairs else by_role


def _to_pandas(restorers: dict[str, Callable[[Any], Any]], frame: pl.DataFrame) -> Any:
    table = frame.to_pandas()
    for role, restore in _by_column(restorers, frame).items():
        if role in table:
            ids = restore(frame[role].drop_nulls().to_pandas())
            if frame[role].has_nulls():
                is_numpy_integer = isinstance(ids.dtype, np.dtype) and ids.dtype.kind in "iu"
                ids = ids.astype(object) if is_numpy_integer else ids  # or a gap would make them floats
                ids = ids.set_axis(frame[role].is_not_null().arg_true().to_numpy().astype(int))
            table[role] = ids
    return table


def _to_arrow(types: dict[str, Any], frame: pl.DataFrame) -> Any:
    import pyarrow as pa

    table = frame.to_arrow()
    for role, dtype in _by_column(types, frame).items():
        if role in frame.columns:
            ids = table[role]
            if pa.types.is_dictionary(dtype) and not pa.types.is_dictionary(ids.type):
                ids = ids.cast(dtype.value_type).dictionary_encode()  # Arrow casts only text to a dictionary
            table = table.set_column(frame.columns.index(role), role, ids.cast(dtype))
    return table


def index_of(source: Any) -> Any:
    """Give a pandas frame's index, safe from later changes to the frame. Any other source has None."""
    return source.index.copy() if library_of(source) == "pandas" else None


def with_index(table: Any, index: Any, rows: Ints) -> Any:
    """Label an exported table's rows as the source's rows at these positions were, if they had an `index`."""
    if index is None:
        return table
    # pandas refuses to group or sort by a name that is both a column's and a level's.
    names = [None if name in table.columns else name for name in index.names]
    table.index = (index if len(rows) == len(index) else index.take(rows)).set_names(names)
    return table
