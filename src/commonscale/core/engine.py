"""What a method may ask of the place where the shards live."""

from collections.abc import Callable
from typing import Any, ClassVar, Concatenate, ParamSpec, Protocol, Self, TypeVar

import polars as pl

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")
S_co = TypeVar("S_co", covariant=True)


class Engine(Protocol[S_co]):
    """Maps pure functions over shards. Further arguments go to every call unchanged."""

    is_local: ClassVar[bool]

    def total(self, part: Callable[Concatenate[S_co, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Give the sum, by `add`, of what `part` returns for each shard."""

    def derive(
        self, make: Callable[Concatenate[S_co, P], R | None], /, *args: P.args, **kwargs: P.kwargs
    ) -> "Engine[R]":
        """Give an engine that holds what `make` returns for each shard, leaving out any None."""

    def __enter__(self) -> Self:
        """Keep the shards at hand for several passes, if it takes anything to do so."""

    def __exit__(self, *error: object) -> None: ...

    def table(self, rows: Callable[Concatenate[S_co, P], pl.DataFrame], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        """Stack what `rows` returns for each shard into one table that stays where the shards live."""


def collected(
    engine: Engine[S], rows: Callable[Concatenate[S, P], pl.DataFrame], /, *args: P.args, **kwargs: P.kwargs
) -> pl.DataFrame:
    """Do what `Engine.table` does, but bring the table to this process. It should have few rows."""
    return pl.concat(engine.total(lambda shard: [rows(shard, *args, **kwargs)]))


def add(total: Any, part: Any) -> Any:
    """Add two results of one function: tuples by entry, sets by union, all else by `+=`. It may reuse `total`."""
    if isinstance(total, tuple):
        return getattr(total, "_make", tuple)(map(add, total, part))
    if isinstance(total, set):
        total |= part
    else:
        total += part
    return total
