"""Shards with some of their raters or items."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints, Mask, ranges, starts_of
from commonscale.core.engine import Engine
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard


def take_raters(shard: Shard, index: Ints) -> Shard | None:
    """Keep the raters at these positions, each as often as they are named. No raters give None."""
    if not len(index):
        return None
    n_marks = np.diff(shard.first_mark)[index]
    marks = ranges(shard.first_mark[index], n_marks)
    rows = ranges(shard.rater_rows[index], shard.n[index])
    return _part(shard, index, n_marks, marks, shard.uses[marks], rows)


def keep_items(shard: Shard, keep: Mask) -> Shard | None:
    """Keep the ratings of these items, under the same codes. No ratings give None."""
    kept = keep.take(shard.item)
    uses = np.diff(starts_of(kept.astype(np.int64))[shard.first_row])
    used = uses > 0
    n_marks = np.add.reduceat(used.astype(np.int64), shard.first_mark[:-1])
    if not len(left := np.flatnonzero(n_marks)):
        return None
    return _part(shard, left, n_marks[left], used, uses[used], kept)


def _part(shard: Shard, raters: Ints, n_marks: Ints, marks: Ints | Mask, uses: Ints, rows: Ints | Mask) -> Shard:
    """Select raters, marks and rows. `n_marks` and `uses` count what is left of each such rater and mark."""
    return replace(
        shard,
        rater=shard.rater[raters],
        first_mark=starts_of(n_marks),
        mark=shard.mark[marks],
        first_row=starts_of(uses),
        item=shard.item[rows],
        weight=None if shard.weight is None else shard.weight[rows],
        output=None if shard.output is None else shard.output[rows],
    )


def item_counts(engine: Engine[Shard]) -> Floats:
    return engine.total(_item_counts)


def without_unrated(shards: Engine[Shard]) -> tuple[Engine[Shard], Ints]:
    """Code only the rated items, and give the new shards and those items' former codes. A rating must be left."""
    return _recoded(shards, item_counts(shards) > 0, _recode_items)


def without_unrated_outputs(shards: Engine[Shard]) -> tuple[Engine[Shard], Ints]:
    """Do for the outputs what `without_unrated` does for the items."""
    return _recoded(shards, shards.total(_output_counts) > 0, _recode_outputs)


def _recoded(
    shards: Engine[Shard], is_rated: Mask, recode: Callable[[Shard, Codes, int], Shard]
) -> tuple[Engine[Shard], Ints]:
    if not is_rated.all():
        shards = shards.derive(recode, (np.cumsum(is_rated) - 1).astype(np.uint32), int(is_rated.sum()))
    return shards, np.flatnonzero(is_rated)


def _item_counts(shard: Shard) -> Floats:
    return sum_by_item(shard, shard.mark)[:, 0]


def _output_counts(shard: Shard) -> Floats:
    return _item_counts(shard.by_output)


def _recode_outputs(shard: Shard, code: Codes, n_outputs: int) -> Shard:
    return replace(shard, output=code.take(shard.by_output.item), n_outputs=n_outputs)


def _recode_items(shard: Shard, code: Codes, n_items: int) -> Shard:
    return replace(shard, item=code.take(shard.item), n_items=n_items)
