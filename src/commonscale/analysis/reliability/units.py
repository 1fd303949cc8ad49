"""The units on which raters are compared: the items or, where there are contexts, the outputs."""

from dataclasses import replace

import numpy as np

from commonscale.core.packing import Rows, find_repeats, pack
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.subsets import keep_items


def by_unit(ratings: Ratings) -> Ratings:
    """Give the ratings with each unit as an item, which has one unweighted rating from each of its raters."""
    if ratings.contexts is None and not ratings.engine.total(_has_weights_or_repeats):
        return ratings
    return replace(ratings.by_output, engine=ratings.engine.derive(shard_by_unit), running_summary=None)


def shard_by_unit(shard: Shard) -> Shard:
    """Do `by_unit` for one shard. Repeats are averaged, as a rater who agrees with themself is no second opinion."""
    shard = replace(shard.by_output, weight=None)
    if not _has_weights_or_repeats(shard):
        return shard
    rows = Rows(np.arange(len(shard.rater), dtype=np.uint32), shard.item, shard.per_row(shard.mark), shard.n)
    return replace(pack(rows, shard.n_items, "mean")[0], rater=shard.rater)


def pairable(units: Ratings) -> Ratings | None:
    """Keep the units that have two raters or more, if there are any."""
    is_shared = units.summary.n > 1
    if is_shared.all():
        return units
    if not is_shared.any():
        return None
    return replace(units.subset(units.engine.derive(keep_items, is_shared))[0], running_summary=None)


def _has_weights_or_repeats(shard: Shard) -> bool:
    return shard.weight is not None or len(find_repeats(shard.item, shard.rater_rows, shard.n_items)) > 0
