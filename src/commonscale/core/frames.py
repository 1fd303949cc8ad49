"""The types that let a type checker see which library's tables a result holds."""

from collections.abc import Mapping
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


Source: TypeAlias = str | PathLike[str] | Mapping[str, Any] | pl.LazyFrame | NDArray[Any] | SparseMatrix
"""The sources whose results are Polars frames."""

if TYPE_CHECKING:
    from typing_extensions import TypeVar  # the standard one takes a default only from Python 3.13 on

    FrameT = TypeVar("FrameT", bound=Frame, default=pl.DataFrame)
else:
    from typing import TypeVar

    FrameT = TypeVar("FrameT", bound=Frame)
