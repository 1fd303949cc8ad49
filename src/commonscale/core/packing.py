"""Turns the rows of some whole raters into a shard."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from commonscale.core.arrays import Codes, Floats, Ints, starts_of, starts_of_equals
from commonscale.core.counting_sort import scatter, sort_by_key
from commonscale.core.kernel import kernel
from commonscale.core.shard import Shard

# An average of repeats, or of criteria, must tie with the same mark given outright.
ROUNDING = 4e-15

Places = NDArray[np.int32]


class Rows(NamedTuple):
    """Ratings as three columns, with codes for the ids."""

    rater: Codes
    item: Codes
    rating: Floats
    lengths: Ints | None = None
    """If set, each entry of `rater` stands for a run of so many rows."""
    weight: Floats | None = None

    @property
    def is_in_order(self) -> bool:
        return bool((self.rater[1:] >= self.rater[:-1]).all())

    def flat(self) -> "Rows":
        """Give the same rows with a rater for each, and no runs."""
        return self if self.lengths is None else self._replace(rater=np.repeat(self.rater, self.lengths), lengths=None)

    def part(self, runs: slice | Ints | Codes, rows: slice | Ints | Codes) -> "Rows":
        """Select some entries of `rater`, and the rows that they stand for."""
        lengths = None if self.lengths is None else self.lengths[runs]
        weight = None if self.weight is None else self.weight[rows]
        return Rows(self.rater[runs], self.item[rows], self.rating[rows], lengths, weight)


def pack(rows: Rows, n_items: int, duplicates: str | None) -> tuple[Shard, Codes]:
    """Give the shard, and the rater and item of each row that repeated a pair. `duplicates=None` merges nothing."""
    rater, starts, rows = _by_rater(rows)
    item, rating, weight = rows.item.astype(np.uint32, copy=False), rows.rating.astype(np.float64), rows.weight
    repeated = np.empty((0, 2), np.uint32)
    if duplicates and len(repeats := find_repeats(item, starts, n_items)):
        later = repeats[:, 0]
        repeated = np.column_stack([rater[np.searchsorted(starts, later, "right") - 1], item[later]])
        weight = None if weight is None else weight.copy()
        _merge(rating, weight, later, repeats[:, 1], duplicates)
        rating, weight = np.delete(rating, later), None if weight is None else np.delete(weight, later)
        item, starts = np.delete(item, later), starts - np.searchsorted(later, starts)
    first_mark, mark, first_row, arranged = _by_mark(starts, rating)
    weight = None if weight is None else arranged(weight)
    return Shard(rater, first_mark, mark, first_row, arranged(item), n_items, weight), repeated


def _by_rater(rows: Rows) -> tuple[Codes, Ints, Rows]:
    """Give the raters, where each one's rows start, and the rows in that order."""
    if rows.is_in_order:
        runs = starts_of_equals(rows.rater)
        starts = runs if rows.lengths is None else starts_of(rows.lengths)[runs]
        return rows.rater[runs[:-1]], starts, rows
    rows = rows.flat()
    lowest = rows.rater.min()
    order, starts = sort_by_key(rows.rater - lowest, int(rows.rater.max() - lowest) + 1)
    counts, order = np.diff(starts), order.astype(np.intp)
    present = np.flatnonzero(counts).astype(np.uint32)
    return present + lowest, starts_of(counts[present]), rows.part(slice(0), order)


def find_repeats(item: Codes, starts: Ints, n_items: int) -> Codes:
    """Give each row whose rater has rated its item before, with the row in which they first did."""
    repeats = np.empty((len(item), 2), np.uint32)
    return repeats[: _list_repeats(item, starts, np.full(n_items, -1, np.int32), repeats)]


@kernel
def _list_repeats(item: Codes, starts: Ints, first_seen: Places, repeats: Codes) -> int:
    found = 0
    for rater in range(len(starts) - 1):
        first = starts[rater]
        for row in range(np.uint64(first), np.uint64(starts[rater + 1])):
            if first_seen[item[row]] < first:
                first_seen[item[row]] = row
            else:
                repeats[found, 0] = row
                repeats[found, 1] = first_seen[item[row]]
                found += 1
    return found


def _merge(rating: Floats, weight: Floats | None, later: Codes, first: Codes, duplicates: str) -> None:
    """Make the first row of each repeated pair stand for all of them, in place.

    The mean of weighted repeats is a weighted one. It has their largest weight, as it is still one rater's view.
    """
    pairs, last, pair = np.unique(first[::-1], return_index=True, return_inverse=True)
    later = later[::-1]
    if duplicates == "last":
        for column in [rating] if weight is None else [rating, weight]:
            column[pairs] = column[later[last]]
        return
    share = np.ones(len(later)) if weight is None else weight[later] / weight[pairs][pair]
    rating[pairs] += np.bincount(pair, share * (rating[later] - rating[pairs][pair])) / (np.bincount(pair, share) + 1)
    if weight is not None:
        np.maximum.at(weight, pairs[pair], weight[later])


def _by_mark(starts: Ints, rating: Floats) -> tuple[Ints, Floats, Ints, Callable[[Any], Any]]:
    """Give a shard's `first_mark`, `mark` and `first_row`, and a function that puts a column in the shard's order.

    This sorts each rater's distinct values, which are far fewer than their rows, and then scatters the rows to them.
    """
    slots = np.full(4 * int(np.diff(starts).max()), -1, np.int32)
    found, uses, first_found = np.empty(len(rating)), np.empty(len(rating), np.int64), np.zeros(len(starts), np.int64)
    found_of_row = np.empty(len(rating), np.uint32)
    _list_values(rating.view(np.int64), starts, slots, found.view(np.int64), uses, first_found, found_of_row)
    found, counts = found[: first_found[-1]], np.diff(first_found)

    by_value = np.argsort(found).astype(np.uint32)
    owner = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
    order = scatter(owner.take(by_value), first_found[:-1].copy(), by_value).astype(np.intp)
    found, first_row, place = found.take(order), starts_of(uses.take(order)), np.empty(len(order), np.int64)
    place[order] = first_row[:-1]

    def arranged(column: Any) -> Any:
        return scatter(found_of_row, place.copy(), column)

    largest = np.maximum(abs(found[first_found[:-1]]), abs(found[first_found[1:] - 1]))
    is_tied = np.diff(found, prepend=0) <= np.repeat(ROUNDING * largest, counts)
    is_tied[first_found[:-1]] = False
    if len(tied := np.flatnonzero(is_tied)):
        return (
            first_found - np.searchsorted(tied, first_found),
            np.delete(found, tied),
            np.delete(first_row, tied),
            arranged,
        )
    return first_found, found, first_row, arranged


@kernel
def _list_values(
    bits: Ints, starts: Ints, slots: Places, found: Ints, uses: Ints, first_found: Ints, of_row: Codes
) -> None:
    """List each rater's distinct values, through a hash table in which earlier raters' entries count as empty."""
    count = 0
    for rater in range(len(starts) - 1):
        own, mask, shift = count, 1, 63
        while mask < 2 * (starts[rater + 1] - starts[rater]) - 1:
            mask, shift = 2 * mask + 1, shift - 1
        for row in range(np.uint64(starts[rater]), np.uint64(starts[rater + 1])):
            value = bits[row]
            slot = ((value ^ (value >> 29)) * -0x61C8864680B583EB >> shift) & mask
            entry = slots[np.uint64(slot)]
            while entry >= own and found[np.uint32(entry)] != value:
                slot = (slot + 1) & mask
                entry = slots[slot]
            if entry < own:
                found[count], uses[count] = value, 1
                slots[slot] = count
                of_row[row] = count
                count += 1
            else:
                uses[np.uint32(entry)] += 1
                of_row[row] = entry
        first_found[rater + 1] = count
