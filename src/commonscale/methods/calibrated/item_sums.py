"""Sums ratings for each item, with the two safeguards that act on single ratings: limits and discounts."""

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.kernel import kernel
from commonscale.core.prefetch import CACHE_BYTES, prefetch
from commonscale.core.reductions import sum_by_item, sum_raters_by_item
from commonscale.methods.calibrated.normalisation import Normalised, softly_clipped

BEYOND_LIMIT = 0.2  # the share of its excess that a rating beyond its item's limits keeps


def limited(values: Floats, limits: Floats) -> Floats:
    """Pull in the values that lie beyond their limits. `limits` has a row with the low and the high one for each."""
    return softly_clipped(values, limits[:, 0], limits[:, 1], BEYOND_LIMIT)


def rating_sums(
    normalised: Normalised, weight: Floats, leniency: Floats, limits: Floats | None = None, by_row: Floats | None = None
) -> Floats:
    """Give each item's weight, and the weighted sum of its ratings less their leniency, within any `limits`.

    Any `by_row` multiplies the weight of each rating, as in `sum_by_item`.
    """
    shard, value, discounted = normalised.shard, normalised.value, normalised.discounted
    if limits is None:
        sums = sum_by_item(shard, value, weight, leniency, by_row)
    else:
        table = np.zeros((shard.n_items, 4))  # an item's sums and limits share a line of the cache
        table[:, 2:] = limits
        _add_limited(shard.item, shard.first_mark, shard.first_row, value, weight, leniency, by_row, table)
        sums = table[:, :2].copy()
    if discounted is not None:
        counted = value[discounted.mark] - leniency[discounted.rater]
        counted = counted if limits is None else limited(counted, limits[shard.item[discounted.row]])
        _take_back(sums, normalised, [weight[discounted.rater], weight[discounted.rater] * counted], by_row)
    return sums


def rater_sums(normalised: Normalised, *per_rater: Floats, by_row: Floats | None = None) -> Floats:
    """Give a row for each item, with the sums over its raters of up to four of their values."""
    sums = sum_raters_by_item(normalised.shard, *per_rater, by_row=by_row)
    if normalised.discounted is not None:
        _take_back(sums, normalised, [values[normalised.discounted.rater] for values in per_rater], by_row)
    return sums


def _take_back(sums: Floats, normalised: Normalised, added: list[Floats], by_row: Floats | None) -> None:
    """Take out the share that the discounted ratings lose of what they added. That spares a weight for every rating."""
    assert normalised.discounted is not None
    row, _, _, lost = normalised.discounted
    lost = lost if by_row is None else lost * by_row[row]
    np.subtract.at(sums, normalised.shard.item[row], lost[:, None] * np.column_stack(added))


@kernel
def _add_limited(
    item: Codes,
    first_mark: Ints,
    first_row: Ints,
    value: Floats,
    weight: Floats,
    shift: Floats,
    by_row: Floats | None,
    table: Floats,
) -> None:
    is_large = table.nbytes > CACHE_BYTES
    for rater in range(len(weight)):
        share = weight[rater]
        inside_share = share * (1 - BEYOND_LIMIT)
        for mark in range(first_mark[rater], first_mark[rater + 1]):
            given = value[mark] - shift[rater]
            unlimited = share * BEYOND_LIMIT * given
            for row in range(np.uint64(first_row[mark]), np.uint64(first_row[mark + 1])):
                if is_large:
                    prefetch(table, item, row)
                code, factor = item[row], 1.0 if by_row is None else by_row[row]
                inside = min(max(given, table[code, 2]), table[code, 3])
                table[code, 0] += factor * share
                table[code, 1] += factor * (unlimited + inside_share * inside)
