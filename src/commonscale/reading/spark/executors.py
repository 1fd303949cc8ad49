"""What the executors do to turn rows into shards. Rows cross the network as arrays of codes, not one by one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.core.factorise import Factoriser, Hashed
from commonscale.core.formatting import quoted
from commonscale.core.shard import Shard
from commonscale.engines.spark import serialised
from commonscale.reading.clean.ids import comparable, merge_spellings
from commonscale.reading.clean.outliers import cell_locator, check_ratings
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import shards_of
from commonscale.reading.pack.repeats import Repeats
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.parse.stage import parse
from commonscale.reading.sources.table import Table, frame_reader
from commonscale.reading.vocabulary.headers import IdRole

NAME = "The Spark table"
CHUNK_ROWS = 2_000_000


class _UnorderedTable(Table):
    """A table whose rows have no numbers for an error to name."""

    def locate(self, number: object, column: object = None) -> str:
        return f"{self.name}, column {quoted(column)}"


def table_of(headers: list[str], peek: Callable[[int], pl.Series], rows: pl.DataFrame) -> Table:
    """Present some rows of a Spark table to the stages. `rows` has just the columns that will be asked for."""
    return _UnorderedTable(NAME, headers, peek, lambda wanted, numeric: frame_reader(rows)(range(len(wanted)), numeric))


def partition(
    headers: list[str], layout: Layout, options: ReadingOptions, n_keys: int, arrow: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Parse and clean rows, and cut them into pieces such that all of a rater's have one shuffle key.

    An error in the data travels as a piece too. If it were raised, Spark would retry the task and pass on only text.
    """
    for rows in _chunks(arrow):
        table = table_of(headers, rows.to_series, rows)
        try:
            coded = parse(table, layout, options, is_whole=False)
            merge_spellings(coded, keep_first=True)
            if coded.chunks and options.scale:
                check_ratings(coded, options.scale, cell_locator(table, layout, coded.ids))
        except DataError as error:
            yield serialised([(0, error)])
            return
        yield serialised([(0, CodedRatings([], {}, coded.counts)), *_pieces(coded, n_keys)])


def _pieces(coded: CodedRatings, n_keys: int) -> Iterator[tuple[int, CodedRatings]]:
    """Split rows by their shuffle key. The key takes the role of the group, which is free as Spark refuses `by=`."""
    if not coded.chunks:
        return
    role: IdRole = "rater" if "rater" in coded.ids else "item"
    keys, key_codes = np.unique(_shuffle_keys(coded.ids[role], n_keys), return_inverse=True)
    for chunk in coded.chunks:
        chunk.codes["group"] = key_codes.astype(np.uint32).take(chunk.column(role))
    coded.ids["group"] = pl.Series(keys)
    for key, piece in zip(keys.tolist(), coded.split("group"), strict=True):
        piece.chunks[0].row_numbers = range(piece.n_rows)  # they mean nothing here, and a range takes no room
        yield key, piece


def _shuffle_keys(ids: pl.Series, n_keys: int) -> Ints:
    """Give each id a number below `n_keys`, which is the same for all its spellings."""
    from pandas.util import hash_array  # unlike Polars' hash, it is the same on every machine

    keys: Ints = hash_array(comparable(ids).to_pandas().to_numpy(), categorize=False) % n_keys
    return keys


def _chunks(arrow: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    """Collect Spark's small record batches into chunks that are worth coding."""
    held, n_rows = [], 0
    for records in arrow:
        held.append(records)
        if (n_rows := n_rows + records.num_rows) >= CHUNK_ROWS:
            yield pl.DataFrame(pa.Table.from_batches(held))
            held, n_rows = [], 0
    if n_rows:
        yield pl.DataFrame(pa.Table.from_batches(held))


@dataclass
class Packed:
    """One partition, whose items still have codes of its own."""

    coded: CodedRatings
    """Its items' ids and its counts. The rows are in the shards."""
    error: DataError | None
    shards: list[Shard] = field(default_factory=list)
    repeats: Repeats | None = None


def pack_partition(layout: Layout, options: ReadingOptions, arrivals: Iterator[Any]) -> Iterator[Packed]:
    """Pack the pieces that the shuffle brought to one partition. Its shards hold the raters' ids in place of codes."""
    errors: list[DataError] = []

    def pieces() -> Iterator[CodedRatings]:
        for piece in arrivals:
            if isinstance(piece, DataError):
                errors.append(piece)
            else:
                yield piece

    coded = CodedRatings.concatenated(pieces())
    error = errors[0] if errors else None
    if not coded.chunks:
        yield Packed(coded, error)
        return
    merge_spellings(coded, keep_first=True)  # each piece may have kept another spelling
    engine, pairs = shards_of(coded, layout, options)
    repeats, rater_ids = Repeats.of(pairs, coded.ids), coded.ids.pop("rater", None)
    narrow = np.min_scalar_type(len(coded.ids["item"]))  # every pass moves the shards from Java to Python
    shards = [
        replace(
            shard,
            rater=shard.rater if rater_ids is None else rater_ids.gather(shard.rater),
            item=shard.item.astype(narrow),
        )
        for shard in engine.shards
    ]
    yield Packed(coded, error, shards, repeats)


def recode(item_keys: pl.Series, partitions: Iterator[Packed]) -> Iterator[Shard]:
    """Give the shards with the item codes that all partitions share. `item_keys` are the comparable ids, by code."""
    factoriser = Factoriser()
    factoriser.code(Hashed.of(item_keys))
    for packed in partitions:
        if packed.error:
            raise packed.error
        if packed.shards:
            code = factoriser.code(Hashed.of(comparable(packed.coded.ids["item"])))
            if len(factoriser.ids) > len(item_keys):
                raise DataError(
                    "source_changed", "{source} has changed since it was scored. Score it again.", source=NAME
                )
            yield from (replace(shard, item=code.take(shard.item), n_items=len(item_keys)) for shard in packed.shards)
