"""Shards with some of their raters or items."""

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
    item = shard.item.take(ranges(shard.rater_rows[index], shard.n[index]))
    first_row = starts_of(shard.uses[marks])
    return Shard(shard.rater[index], starts_of(n_marks), shard.mark[marks], first_row, item, shard.n_items)


def keep_items(shard: Shard, keep: Mask) -> Shard | None:
    """Keep the ratings of these items, under the same codes. No ratings give None."""
    kept = keep.take(shard.item)
    uses = np.diff(starts_of(kept.astype(np.int64))[shard.first_row])
    used = uses > 0
    n_marks = np.add.reduceat(used.astype(np.int64), shard.first_mark[:-1])
    if not len(left := np.flatnonzero(n_marks)):
        return None
    first_mark, first_row = starts_of(n_marks[left]), starts_of(uses[used])
    return Shard(shard.rater[left], first_mark, shard.mark[used], first_row, shard.item[kept], shard.n_items)


def item_counts(engine: Engine[Shard]) -> Floats:
    return engine.total(_item_counts)


def without_unrated(shards: Engine[Shard]) -> tuple[Engine[Shard], Ints]:
    """Code only the rated items, and give the new shards and those items' former codes. A rating must be left."""
    rated = item_counts(shards) > 0
    if not rated.all():
        shards = shards.derive(_recode, (np.cumsum(rated) - 1).astype(np.uint32), int(rated.sum()))
    return shards, np.flatnonzero(rated)


def _item_counts(shard: Shard) -> Floats:
    return sum_by_item(shard, shard.mark)[:, 0]


def _recode(shard: Shard, code: Codes, n_items: int) -> Shard:
    return replace(shard, item=code.take(shard.item), n_items=n_items)
