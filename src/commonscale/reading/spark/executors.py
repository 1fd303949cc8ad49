"""What the executors do to turn rows into shards. Rows cross the network as blocks of codes, not one by one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from commonscale.core.errors import DataError
from commonscale.core.factorise import Factoriser, Keyed
from commonscale.core.formatting import quoted
from commonscale.core.shard import Shard
from commonscale.engines.spark import serialised
from commonscale.reading.clean.ids import drop_nameless
from commonscale.reading.clean.outliers import check_marks
from commonscale.reading.layout.columns import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import cell_place, first_repeat, shards_of
from commonscale.reading.parse.coded import Coded
from commonscale.reading.parse.entries import read_entries
from commonscale.reading.sources.table import Table, slices

NAME = "The Spark table"
CHUNK_ROWS = 2_000_000


class _Unordered(Table):
    def place(self, number: object, column: object = None) -> str:
        return f"{self.name}, column {quoted(column)}"


def table_of(headers: list[str], peek: Callable[[int], pl.Series], rows: pl.DataFrame) -> Table:
    """`rows` has just the columns that will be asked for."""
    return _Unordered(NAME, headers, peek, lambda wanted, numeric: slices(rows)(range(len(wanted)), numeric))


def deal(
    headers: list[str], layout: Layout, options: ReadingOptions, n_keys: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Pieces of the rows, such that a rater's all have one key. A fault in the data travels as a piece too."""
    from pandas.util import hash_array  # unlike Polars' hash, it is the same on every machine

    for rows in _chunks(batches):
        table = table_of(headers, rows.to_series, rows)
        try:
            coded = Coded.of(read_entries(table, layout, options))
            drop_nameless(coded)
            if coded.parts and options.scale:
                check_marks(coded, options.scale, cell_place(table, layout, coded.ids))
        except DataError as error:
            yield serialised([(0, error)])
            return
        pieces = [(0, Coded([], {}, coded.dropped))]
        if coded.parts:
            role = "rater" if "rater" in coded.ids else "item"
            keys, group = np.unique(
                hash_array(coded.ids[role].to_pandas().to_numpy(), categorize=False) % n_keys, return_inverse=True
            )
            for part in coded.parts:
                part.codes["group"] = group.astype(np.uint32).take(part.column(role))
            coded.ids["group"] = pl.Series(keys)
            pieces += zip(keys.tolist(), map(_unnumbered, coded.groups()), strict=True)
        yield serialised(pieces)


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    held, n_rows = [], 0
    for batch in batches:
        held.append(batch)
        if (n_rows := n_rows + batch.num_rows) >= CHUNK_ROWS:
            yield pl.DataFrame(pa.Table.from_batches(held))
            held, n_rows = [], 0
    if n_rows:
        yield pl.DataFrame(pa.Table.from_batches(held))


def _unnumbered(piece: Coded) -> Coded:
    piece.parts[0].numbers = range(piece.n_rows)
    return piece


@dataclass
class Packed:
    """One partition, whose items still have codes of its own."""

    coded: Coded
    """Its ids and counts. The rows are in the shards."""
    faults: list[str]
    shards: list[Shard] = field(default_factory=list)
    n_repeats: int = 0
    repeated: str = ""


def gather(layout: Layout, options: ReadingOptions, arrivals: Iterator[Any]) -> Iterator[Packed]:
    faults: list[str] = []

    def sound() -> Iterator[Coded]:
        for piece in arrivals:
            if isinstance(piece, DataError):
                faults.append(str(piece))
            else:
                yield piece

    coded = Coded.joined(sound())
    if not coded.parts:
        yield Packed(coded, faults)
        return
    engine, repeats = shards_of(coded, layout, options)
    repeated, rater_ids = first_repeat(repeats, coded) if len(repeats) else "", coded.ids.pop("rater", None)
    narrow = np.min_scalar_type(len(coded.ids["item"]))  # every pass moves the shards from Java to Python
    shards = [
        replace(
            shard,
            rater=shard.rater if rater_ids is None else rater_ids.gather(shard.rater),
            item=shard.item.astype(narrow),
        )
        for shard in engine.shards
    ]
    yield Packed(coded, faults, shards, len(repeats), repeated)


def recode(item_ids: pl.Series, partitions: Iterator[Packed]) -> Iterator[Shard]:
    factoriser = Factoriser()
    factoriser.code(Keyed.of(item_ids))
    for packed in partitions:
        if packed.faults:
            raise DataError(packed.faults[0])
        if packed.shards:
            code = factoriser.code(Keyed.of(packed.coded.ids["item"]))
            if len(factoriser.ids) > len(item_ids):
                raise DataError(f"{NAME} has changed since it was scored. Score it again.")
            yield from (replace(shard, item=code.take(shard.item), n_items=len(item_ids)) for shard in packed.shards)
