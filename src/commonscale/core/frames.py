"""Tells the libraries of data frames apart, for type checkers and at run time, without importing any of them."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import polars as pl
from numpy.typing import NDArray


class Frame(Protocol):
    """A data frame of pandas, Polars, Arrow or Spark."""

    @property
    def columns(self) -> Any: ...


class SparseMatrix(Protocol):
    """A sparse matrix or array of SciPy."""

    def tocoo(self) -> Any: ...


File: TypeAlias = str | PathLike[str]
Source: TypeAlias = File | Sequence[File] | Mapping[str, Any] | pl.LazyFrame | NDArray[Any] | SparseMatrix
"""The sources whose results are Polars frames."""

if TYPE_CHECKING:
    from typing_extensions import TypeVar  # the standard one takes a default only from Python 3.13 on

    FrameT = TypeVar("FrameT", bound=Frame, default=pl.DataFrame)
else:
    from typing import TypeVar

    FrameT = TypeVar("FrameT", bound=Frame)


def library_of(source: Any) -> str:
    """Give `pandas`, `pyarrow` or `pyspark` for an object of that library or of a subclass, and otherwise nothing."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    return next(iter(libraries & {"pandas", "pyarrow", "pyspark"}), "")


def pandas_frame(source: Any) -> Any:
    """Give a pandas frame as it is, and a Series as a column of ratings whose index holds the ids."""
    if source.ndim == 2:
        return source
    levels = [f"level_{at}" if name is None else name for at, name in enumerate(source.index.names)]
    return source.rename_axis(levels).to_frame("rating")


def pandas_column(frame: Any, at: int) -> Any:
    """Give the column at a position. The levels of the index count as the first columns."""
    frame = pandas_frame(frame)
    n_levels = frame.index.nlevels
    return frame.index.get_level_values(at).to_series() if at < n_levels else frame.iloc[:, at - n_levels]


class StoredIndex(NamedTuple):
    """The index of a pandas frame that was saved as Parquet or Arrow, where its columns come last."""

    ranges: dict[str, range]
    """A named `RangeIndex`, which has no column."""
    columns: list[str]

    @classmethod
    def of(cls, metadata: Mapping[str, Any] | None, columns: list[str], n_rows: int | None) -> "StoredIndex":
        """Read pandas' metadata. It outlives changes to the table, so what no longer fits is passed over."""
        levels = (metadata or {}).get("index_columns", [])
        ranges = {
            str(level["name"]): ids
            for level in levels
            if isinstance(level, dict) and level["name"] is not None and str(level["name"]) not in columns
            if len(ids := range(level["start"], level["stop"], level["step"])) == n_rows
        }
        return cls(ranges, [name for name in columns if name in levels or is_unnamed_level(name)])

    @classmethod
    def of_arrow(cls, table: Any) -> "StoredIndex":
        return cls.of(table.schema.pandas_metadata, table.schema.names, getattr(table, "num_rows", None))

    def order(self, columns: list[str]) -> list[str]:
        """Give the names of all columns, with the index first as in pandas."""
        return [*self.ranges, *self.columns, *(name for name in columns if name not in self.columns)]


def is_unnamed_level(column: str) -> bool:
    """Say whether a column has the name that Arrow makes up for a pandas index without one."""
    return bool(re.fullmatch(r"__index_level_\d+__", column))
