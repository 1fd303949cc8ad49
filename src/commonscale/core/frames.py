"""Tells the libraries of data frames apart, for type checkers and at run time, without importing any of them."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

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


def pandas_column(frame: Any, at: int) -> Any:
    """Give the column at a position. The levels of the index count as the first columns."""
    n_levels = frame.index.nlevels
    return frame.index.get_level_values(at).to_series() if at < n_levels else frame.iloc[:, at - n_levels]
