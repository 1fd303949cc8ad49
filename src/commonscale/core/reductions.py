"""The two reductions over all ratings that the methods are made of: sums for each item, and sums for each rater."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.kernel import kernel
from commonscale.core.prefetch import CACHE_BYTES, prefetch
from commonscale.core.shard import Shard


def sum_by_item(
    shard: Shard, value: Floats, weight: Floats | None = None, shift: Floats | None = None, by_row: Floats | None = None
) -> Floats:
    """Give a row for each item, with the sums of `weight` and of `weight * (value - shift)` over its ratings.

    `value` has an entry for each mark. `weight` and `shift` have one for each rater. Any `by_row` has one for
    each rating, and multiplies its weight.
    """
    weight = np.ones(len(shard.rater)) if weight is None else weight
    shift = np.zeros(len(shard.rater)) if shift is None else shift
    sums = np.zeros((shard.n_items, 2))
    _add_to_items(shard.item, shard.first_mark, shard.first_row, value, weight, shift, by_row, sums)
    return sums


def sum_raters_by_item(shard: Shard, *per_rater: Floats, by_row: Floats | None = None) -> Floats:
    """Give a row for each item, with the sums over its raters of up to four of their values, in one pass."""
    sums = np.zeros((shard.n_items, 4))
    _add_raters_to_items(shard.item, shard.rater_rows, item_table(*per_rater), by_row, sums)
    return sums[:, : len(per_rater)]


def item_table(*vectors: Floats) -> Floats:
    """Put up to four vectors over items side by side, so that `sum_by_rater` finds an item's values in one place."""
    table = np.zeros((len(vectors[0]), 4))
    for column, vector in enumerate(vectors):
        table[:, column] = vector
    return table


class RaterSums(NamedTuple):
    """Sums over each rater's ratings. A residual is a rating less its item's entry in a table's first column."""

    residuals: Floats
    squares: Floats
    """The sum of the squared residuals."""
    columns: Floats
    """Three rows, with the sums of the table's other columns."""


def sum_by_rater(shard: Shard, value: Floats, table: Floats) -> RaterSums:
    """Sum over each rater's ratings. `value` has an entry for each mark, and `table` is an `item_table`."""
    sums = np.empty((5, len(shard.rater)))
    _add_to_raters(shard.item, shard.first_mark, shard.first_row, value, table, sums)
    return RaterSums(sums[0], sums[1], sums[2:])


@kernel
def _add_to_items(
    item: Codes,
    first_mark: Ints,
    first_row: Ints,
    value: Floats,
    weight: Floats,
    shift: Floats,
    by_row: Floats | None,
    sums: Floats,
) -> None:
    is_large = sums.nbytes > CACHE_BYTES
    for rater in range(len(weight)):
        share = weight[rater]
        for mark in range(first_mark[rater], first_mark[rater + 1]):
            amount = share * (value[mark] - shift[rater])
            for row in range(np.uint64(first_row[mark]), np.uint64(first_row[mark + 1])):  # unsigned indexes faster
                if is_large:
                    prefetch(sums, item, row)
                code, factor = item[row], 1.0 if by_row is None else by_row[row]  # Numba compiles each case apart
                sums[code, 0] += factor * share
                sums[code, 1] += factor * amount


@kernel
def _add_raters_to_items(item: Codes, starts: Ints, values: Floats, by_row: Floats | None, sums: Floats) -> None:
    is_large = sums.nbytes > CACHE_BYTES
    for rater in range(len(values)):
        first, second, third, fourth = values[rater, 0], values[rater, 1], values[rater, 2], values[rater, 3]
        for row in range(np.uint64(starts[rater]), np.uint64(starts[rater + 1])):
            if is_large:
                prefetch(sums, item, row)
            code, factor = item[row], 1.0 if by_row is None else by_row[row]
            sums[code, 0] += factor * first
            sums[code, 1] += factor * second
            sums[code, 2] += factor * third
            sums[code, 3] += factor * fourth


@kernel
def _add_to_raters(item: Codes, first_mark: Ints, first_row: Ints, value: Floats, table: Floats, sums: Floats) -> None:
    is_large = table.nbytes > CACHE_BYTES
    for rater in range(len(first_mark) - 1):
        residuals = squares = second = third = fourth = 0.0
        for mark in range(first_mark[rater], first_mark[rater + 1]):
            given = value[mark]
            for row in range(np.uint64(first_row[mark]), np.uint64(first_row[mark + 1])):
                if is_large:
                    prefetch(table, item, row)
                code = item[row]
                residual = given - table[code, 0]
                residuals += residual
                squares += residual * residual
                second += table[code, 1]
                third += table[code, 2]
                fourth += table[code, 3]
        sums[0, rater] = residuals
        sums[1, rater] = squares
        sums[2, rater] = second
        sums[3, rater] = third
        sums[4, rater] = fourth


def weight_sums(shard: Shard) -> Floats:
    """Give a row for each item with the sum of its ratings' weights, and the sum of their squares."""
    assert shard.weight is not None
    return np.column_stack(
        [sum_by_item(shard, shard.mark, by_row=each)[:, 0] for each in (shard.weight, shard.weight**2)]
    )
