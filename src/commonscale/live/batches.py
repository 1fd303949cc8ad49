"""Reads a source for the store, which needs every rating, with its weight as stated and its time."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.messages import Message
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.live.records import RecordFormat
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.groups import pack_groups
from commonscale.reading.pack.weighting import WeightTotals
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.pipeline import Reading, read
from commonscale.reading.sources.table import Table


class Stated(NamedTuple):
    """The weight and the time that a source states for each pair of a rater and an item. Shards do not keep these."""

    pairs: Ints
    """Each pair's `_pair_code`, in rising order."""
    columns: dict[str, Floats]

    @classmethod
    def of(cls, coded: CodedRatings, table: Table, options: ReadingOptions) -> "Stated":
        """Take them from the last of a pair's repeats, or where repeats are averaged from the one that counts most."""
        weighting = WeightTotals.of(coded, table, options).weighting(options)
        rows, columns = coded.whole(), {}
        log_weight = np.zeros(coded.n_rows)
        if rows.weight is not None:
            columns["weight"] = rows.weight
            log_weight += np.log2(rows.weight)
        if weighting.span is not None:
            columns["time"] = rows.times[weighting.date_order]
            log_weight += (columns["time"] - weighting.span.newest) / weighting.span.half_life
        pairs = _pair_code(rows.codes["rater"], rows.codes["item"])
        order = np.lexsort([pairs] if options.duplicates == "last" else [log_weight, pairs])
        chosen = order[np.diff(pairs[order], append=-1) != 0]
        return cls(pairs[chosen], {name: column[chosen] for name, column in columns.items()})


class Batch(NamedTuple):
    """Ratings that were read for the store."""

    reading: Reading
    stated: Stated | None


def read_batch(source: Any, options: ReadingOptions, **settings: Any) -> Batch:
    """Read a source as `read` does with these `settings`, but leave the thresholds to the store."""
    stated = None

    def packer(
        coded: CodedRatings, table: Table, layout: Layout, options: ReadingOptions
    ) -> tuple[list[Ratings], pl.Series | None, list[Message]]:
        nonlocal stated
        if options.is_weighted and "rater" in coded.ids:
            stated = Stated.of(coded, table, options)
        return pack_groups(coded, table, layout, options)

    reading = read(source, replace(options, min_item_ratings=1, min_rater_ratings=1), packer=packer, **settings)
    return Batch(reading, stated)


def records_of(shard: Shard, record_format: RecordFormat, item_code: Codes, stated: Stated | None) -> list[bytes]:
    """Give a record for each of a shard's raters. `item_code` turns the shard's codes into the store's."""
    entries = np.empty(len(shard.item), record_format.dtype)
    entries["item"], entries["rating"] = item_code.take(shard.item), shard.per_row(shard.mark)
    if record_format.extras:
        assert stated is not None
        rows = np.searchsorted(stated.pairs, _pair_code(np.repeat(shard.rater, shard.n), shard.item))
        for name in record_format.extras:
            entries[name] = stated.columns[name][rows]
    return record_format.records(entries, shard.rater_rows)


def _pair_code(rater: Codes, item: Codes) -> Ints:
    return rater.astype(np.int64) << 32 | item
