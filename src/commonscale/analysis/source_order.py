"""Lines up a table that has a row for each rating in the shards with the rows of the source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.contexts import Contexts
from commonscale.core.origin import expanded
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard


class _Matches(NamedTuple):
    """The source's ratings that count, in the order in which they were read."""

    row_number: Ints
    rating: Floats
    position: Ints
    """Where each is among the ratings in the shards. Repeats that were averaged share a position."""


def in_source_order(table: pl.DataFrame, groups: Sequence[Ratings], row_numbers: Ints) -> tuple[pl.DataFrame, Ints]:
    """Rearrange the groups' stacked tables of ratings, and give the position in the source of each new row.

    Each of the source's rows gets a row for each of its ratings that count, or else one blank row. So the table is as
    long as the source only if the two match row for row. Repeats that were averaged share their mean's weight.
    """
    parts, start = [], 0
    for ratings in groups:
        matches = _matches(ratings)
        parts.append(pl.DataFrame(matches._replace(position=matches.position + start)._asdict()))
        start += int(ratings.summary.n_ratings)
    counted = pl.concat(parts)
    row = np.searchsorted(row_numbers, counted["row_number"].to_numpy())
    uncounted = np.flatnonzero(np.bincount(row, minlength=len(row_numbers)) == 0)
    rows = pl.concat([counted.with_columns(row=row), pl.DataFrame({"row": uncounted})], how="diagonal")
    rows = rows.sort("row", maintain_order=True)
    shared = table.with_columns(pl.col("weight") / np.bincount(counted["position"].to_numpy()))
    return shared.select(pl.all().gather(rows["position"])).with_columns(rows["rating"]), rows["row"].to_numpy()


def _matches(ratings: Ratings) -> _Matches:
    """Find the source's ratings in the shards, by their rater and their output."""
    origin = ratings.origin
    assert origin is not None
    all_outputs = _outputs(origin.item_ids, origin.contexts)
    former_code = _outputs(ratings.item_ids, ratings.contexts).join(
        all_outputs.with_row_index("code"), on=all_outputs.columns, how="left", maintain_order="left", nulls_equal=True
    )["code"]
    packed = ratings.engine.table(_keys, former_code.to_numpy(), len(all_outputs))["key"].to_numpy()
    keys = np.concatenate([rows.flat().rater.astype(np.int64) * len(all_outputs) + rows.item for rows in origin.chunks])
    rating = np.concatenate([rows.rating for rows in origin.chunks], dtype=np.float64)

    # A shard holds a rater's repeats in order of value, and equal ones in the order in which they were read.
    order = np.argsort(keys, kind="stable") if origin.merging else np.lexsort((rating, keys))
    by_key = np.argsort(packed, kind="stable")
    keys, packed = keys[order], packed[by_key]
    at = np.searchsorted(packed, keys)
    counts = packed.take(at, mode="clip") == keys
    if origin.merging == "last":
        counts[:-1] &= keys[:-1] != keys[1:]
    position = np.full(len(keys), -1)
    position[order[counts]] = by_key[at[counts]] if origin.merging else by_key
    counts = position >= 0
    return _Matches(expanded(origin.row_numbers)[counts], ratings.sign * rating[counts] + 0.0, position[counts])


def _outputs(item_ids: pl.Series, contexts: Contexts | None) -> pl.DataFrame:
    """Give the ids of each output, by code."""
    if contexts is None:
        return item_ids.to_frame("item")
    return pl.DataFrame({"item": item_ids.gather(contexts.item), "context": contexts.ids.gather(contexts.context)})


def _keys(shard: Shard, former_code: Ints, n_outputs: int) -> pl.DataFrame:
    rater = np.repeat(shard.rater.astype(np.int64), shard.n)
    return pl.DataFrame({"key": rater * n_outputs + former_code[shard.by_output.item]})
