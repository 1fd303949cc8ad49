"""Counts a rater's opinions, which are fewer than their ratings where they rated one item in several contexts."""

import numpy as np

from commonscale.analysis.leave_one_out import AgainstOthers
from commonscale.core.arrays import Floats, Ints, Mask, ratio
from commonscale.core.shard import Shard


def are_of_one_item(shard: Shard, starts: Ints) -> Mask:
    """Say of each run of rows whether all its ratings are of one item. `starts` ends with where the last run does."""
    is_one: Mask = np.minimum.reduceat(shard.item, starts[:-1]) == np.maximum.reduceat(shard.item, starts[:-1])
    return is_one


def n_opinions(shard: Shard, table: Floats, compared: AgainstOthers) -> Floats:
    """Give each rater's effective number of ratings that can be set against others'.

    A judge who dislikes an entry marks all its criteria low, and that is one disagreement. So their number is divided
    by Kish's design effect, with the rater's differences from the others clustered by item. `table` is the
    `others_table` of the outputs.
    """
    if shard.output is None:
        return compared.n
    mean, leverage = table[shard.output].T
    is_shared, n_raters = leverage > 0, len(shard.rater)
    rater = np.repeat(np.arange(n_raters), shard.n)[is_shared]
    gap = ((shard.per_row(shard.mark) - mean) * (1 + leverage))[is_shared]
    gap -= ratio(np.bincount(rater, gap, n_raters), compared.n)[rater]
    pairs, pair = np.unique(rater * shard.n_items + shard.item[is_shared], return_inverse=True)
    clustered = np.bincount(pairs // shard.n_items, np.bincount(pair, gap) ** 2, n_raters)
    design_effect = ratio(clustered, np.bincount(rater, gap**2, n_raters))
    return compared.n / np.maximum(design_effect, 1)
