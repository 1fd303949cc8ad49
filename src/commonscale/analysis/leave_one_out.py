"""Sets each rater's marks beside the average that the other raters gave the same items."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints, ratio
from commonscale.core.kernel import kernel
from commonscale.core.shard import Shard
from commonscale.core.summary import Summary

FEWEST_SHARED = 3  # two points always lie on a line


class AgainstOthers(NamedTuple):
    """Figures for each rater, over those of their items that someone else rated too."""

    n: Floats
    batch_mean: Floats
    """The mean of the others' averages."""
    batch_squares: Floats
    """The sum of squares around that."""
    correlation: Floats
    """The correlation of their ratings with the others' averages, or NaN where it is undefined."""
    residual_squares: Floats
    """The sum of squares of their differences from the others' averages, around the mean difference."""


def others_table(summary: Summary) -> Floats:
    """Give each item's mean, and how far leaving out one rating moves that for each unit that the rating is off."""
    return np.column_stack([summary.item_mean, ratio(np.ones(len(summary.n)), summary.n - 1)])


def against_others(shard: Shard, table: Floats) -> AgainstOthers:
    """Compare each rater with the rest. `table` is the `others_table`."""
    sums = np.empty((6, len(shard.rater)))
    _add_moments(shard.item, shard.first_mark, shard.first_row, shard.mark, table, sums)
    n, own, other, own_squares, other_squares, products = sums
    own_spread, other_spread = own_squares - ratio(own**2, n), other_squares - ratio(other**2, n)
    defined = (n >= FEWEST_SHARED) & (own_spread > 1e-9 * own_squares) & (other_spread > 1e-9 * other_squares)
    products -= ratio(own * other, n)
    correlation = ratio(products, np.sqrt(abs(own_spread * other_spread)) * defined, np.nan)
    batch = ratio(other, n) + shard.mark[shard.first_mark[:-1]]
    return AgainstOthers(n, batch, other_spread, np.clip(correlation, -1, 1), own_spread + other_spread - 2 * products)


@kernel
def _add_moments(item: Codes, first_mark: Ints, first_row: Ints, value: Floats, table: Floats, sums: Floats) -> None:
    """All is measured from the rater's lowest mark, which keeps the squares small."""
    for rater in range(len(first_mark) - 1):
        n = own = other = own_squares = other_squares = products = 0.0
        lowest = value[first_mark[rater]]
        for mark in range(first_mark[rater], first_mark[rater + 1]):
            given, shared, averages = value[mark], 0, 0.0
            for row in range(np.uint64(first_row[mark]), np.uint64(first_row[mark + 1])):
                mean, leverage = table[item[row], 0], table[item[row], 1]
                if leverage > 0:
                    average = mean + leverage * (mean - given) - lowest
                    shared += 1
                    averages += average
                    other_squares += average * average
            n += shared
            own += shared * (given - lowest)
            own_squares += shared * (given - lowest) ** 2
            other += averages
            products += averages * (given - lowest)
        sums[0, rater], sums[1, rater], sums[2, rater] = n, own, other
        sums[3, rater], sums[4, rater], sums[5, rater] = own_squares, other_squares, products
