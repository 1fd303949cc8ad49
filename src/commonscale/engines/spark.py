"""Shards on a Spark cluster. Each is one row of a data frame, so that no batch can split it."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, ClassVar, Concatenate, Generic, ParamSpec, Self, TypeVar

import polars as pl
import pyarrow as pa

from commonscale.core.engine import add

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")

Unpack = Callable[[Iterator[Any]], Iterator[Any]]

SCHEMA = "key int, payload binary"
FAN_IN = 16  # the most partial sums that the driver, or one task, receives


def deserialised(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    return (pickle.loads(payload.as_buffer()) for batch in batches for payload in batch["payload"])


def serialised(payloads: Iterable[tuple[int, Any]]) -> pa.RecordBatch:
    """Pickle objects, with their keys, into rows of `SCHEMA`."""
    keys, objects = zip(*payloads, strict=True)
    columns = pa.array(keys, pa.int32()), pa.array([pickle.dumps(each, 5) for each in objects], pa.binary())
    return pa.record_batch(list(columns), ["key", "payload"])


class Cluster(Generic[S]):
    """The `Engine` for shards on Spark. They stay cached while it is used as a context manager."""

    is_local: ClassVar[bool] = False

    def __init__(self, frame: Any, n_partitions: int, unpack: Unpack = iter, sample: Any = None) -> None:
        """`unpack` turns a partition's objects into shards in each pass. A made-up `sample` shows a table's columns."""
        self.frame, self.n_partitions, self.unpack, self.sample = frame, n_partitions, unpack, sample
        self._users = 0

    def __enter__(self) -> Self:
        if not self._users:
            self.frame.persist()
        self._users += 1
        return self

    def __exit__(self, *error: object) -> None:
        self._users -= 1
        if not self._users:
            self.frame.unpersist(blocking=True)

    def with_keys(self, *keys: int) -> "Cluster[Any]":
        """Keep the rows that have one of these keys. The others never reach Python."""
        return Cluster(self.frame.filter(self.frame["key"].isin(*keys)), self.n_partitions)

    def summed(self, parts: Unpack) -> Any:
        """Add up what a function yields for each partition, all of whose objects it is given."""
        return Cluster[Any](self.frame, self.n_partitions, parts).total(lambda part: part)

    def total(self, part: Callable[Concatenate[S, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        sums = self.frame.mapInArrow(partial(_sum, self._mapped(lambda shard: part(shard, *args, **kwargs))), SCHEMA)
        n_sums = self.n_partitions
        while n_sums > FAN_IN:
            n_sums = -(-n_sums // FAN_IN)
            sums = sums.repartition(n_sums).mapInArrow(partial(_sum, iter), SCHEMA)
        total: R = reduce(add, (pickle.loads(row.payload) for row in sums.collect()))
        return total

    def derive(self, make: Callable[Concatenate[S, P], R | None], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        made = self._mapped(lambda shard: make(shard, *args, **kwargs))
        return Cluster(
            self.frame.mapInArrow(partial(reserialised, made), SCHEMA), self.n_partitions, sample=self.sample
        )

    def table(self, rows: Callable[Concatenate[S, P], pl.DataFrame], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        from pyspark.sql.pandas.types import to_arrow_type

        sample = as_arrow(rows(self.sample, *args, **kwargs)).schema
        schema = spark_schema(sample)
        # A timestamp keeps its own type, as Spark's lacks the time zone.
        arrow_schema = pa.schema(
            own if pa.types.is_timestamp(own.type) else own.with_type(to_arrow_type(field.dataType))
            for own, field in zip(sample, schema, strict=True)
        )
        tables = self._mapped(lambda shard: as_arrow(rows(shard, *args, **kwargs)).cast(arrow_schema))

        def work(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (batch for table in tables(deserialised(batches)) for batch in table.to_batches(1 << 16))

        return self.frame.mapInArrow(work, schema)

    def _mapped(self, function: Callable[[S], Any]) -> Unpack:
        unpack = self.unpack  # `self` cannot travel
        return lambda payload: map(function, unpack(payload))


def reserialised(make: Unpack, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Replace a partition's objects by what `make` gives for them."""
    return (serialised([(0, made)]) for made in make(deserialised(batches)) if made is not None)


def as_arrow(frame: pl.DataFrame) -> pa.Table:
    """Convert a frame to Arrow, in types that Spark has."""
    return frame.with_columns(pl.col(pl.UInt32).cast(pl.Int64)).to_arrow(compat_level=pl.CompatLevel.oldest())


def spark_schema(schema: pa.Schema) -> Any:
    """Convert an Arrow schema to Spark's, in which a timestamp without a time zone stays without one."""
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def _sum(summands: Unpack, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    parts = summands(deserialised(batches))
    for first in parts:  # a partition may be empty
        yield serialised([(0, reduce(add, parts, first))])
