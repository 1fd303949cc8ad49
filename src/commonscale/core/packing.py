"""Turns the rows of some whole raters into a shard."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints, starts_of, starts_of_equals
from commonscale.core.grouping import group_by
from commonscale.core.kernel import kernel
from commonscale.core.shard import Shard

# An average of repeats, or of criteria, must tie with the same mark given outright.
ROUNDING = 4e-15


class Rows(NamedTuple):
    rater: Codes
    item: Codes
    rating: Floats


def pack(rows: Rows, n_items: int, duplicates: str | None) -> tuple[Shard, Codes]:
    """The shard, and a (rater, item) line for each row that repeated a pair. `duplicates=None` merges nothing."""
    rater, starts, item, rating = _by_rater(rows)
    repeated = np.empty((0, 2), np.uint32)
    if duplicates and len(repeats := _find_repeats(item, starts, n_items)):
        later = repeats[:, 0]
        repeated = np.column_stack([rater[np.searchsorted(starts, later, "right") - 1], item[later]])
        rating = np.delete(_merge(rating, later, repeats[:, 1], duplicates), later)
        item, starts = np.delete(item, later), starts - np.searchsorted(later, starts)
    first_mark, mark, mark_of_row = _find_marks(rating, starts)
    item, first_row = group_by(mark_of_row, len(mark), item)
    return Shard(rater, first_mark, mark, first_row, item, n_items), repeated


def _by_rater(rows: Rows) -> tuple[Codes, Ints, Codes, Floats]:
    rater, item, rating = rows
    if (rater[1:] >= rater[:-1]).all():
        starts = starts_of_equals(rater)
        return rater[starts[:-1]], starts, item, rating.astype(np.float64)
    lowest = rater.min()
    order, starts = group_by(rater - lowest, int(rater.max() - lowest) + 1)
    counts = np.diff(starts)
    present = np.flatnonzero(counts).astype(np.uint32)
    return present + lowest, starts_of(counts[present]), item.take(order), rating.take(order).astype(np.float64)


def _find_repeats(item: Codes, starts: Ints, n_items: int) -> Codes:
    repeats = np.empty((len(item), 2), np.uint32)
    return repeats[: _list_repeats(item, starts, np.full(n_items, -1, np.int32), repeats)]


@kernel
def _list_repeats(item: Codes, starts: Ints, first_seen: "np.typing.NDArray[np.int32]", repeats: Codes) -> int:
    """List each row whose rater has rated its item before, with the row in which they first did."""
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


def _merge(rating: Floats, later: Codes, first: Codes, duplicates: str) -> Floats:
    """The ratings, with the first row of each repeated pair standing for all of them."""
    pairs, last, pair = np.unique(first[::-1], return_index=True, return_inverse=True)
    later = later[::-1]
    if duplicates == "last":
        rating[pairs] = rating[later[last]]
    else:
        rating[pairs] += np.bincount(pair, rating[later] - rating[pairs][pair]) / (np.bincount(pair) + 1)
    return rating


def _find_marks(rating: Floats, starts: Ints) -> tuple[Ints, Floats, Codes]:
    """Where each rater's marks start, their values in rising order, and the mark of each row."""
    slots = np.full(4 * int(np.diff(starts).max()), -1, np.int32)
    found, first_found = np.empty(len(rating)), np.zeros(len(starts), np.int64)
    found_of_row = np.empty(len(rating), np.uint32)
    _list_values(rating.view(np.int64), starts, slots, found.view(np.int64), first_found, found_of_row)
    found, counts = found[: first_found[-1]], np.diff(first_found)

    by_value = np.argsort(found).astype(np.uint32)
    owner = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
    order, _ = group_by(owner.take(by_value), len(counts), by_value)
    found = found.take(order)

    largest = np.maximum(abs(found[first_found[:-1]]), abs(found[first_found[1:] - 1]))
    is_new = np.diff(found, prepend=0) > np.repeat(ROUNDING * largest, counts)
    is_new[first_found[:-1]] = True
    rising = np.cumsum(is_new, dtype=np.uint32) - np.uint32(1)
    mark_of_found = np.empty_like(rising)
    mark_of_found[order] = rising
    first_mark = np.append(rising[first_found[:-1]], int(rising[-1]) + 1).astype(np.int64)
    return first_mark, found[is_new], mark_of_found.take(found_of_row)


@kernel
def _list_values(
    bits: Ints, starts: Ints, slots: "np.typing.NDArray[np.int32]", found: Ints, first_found: Ints, of_row: Codes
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
                found[count] = value
                slots[slot] = count
                of_row[row] = count
                count += 1
            else:
                of_row[row] = entry
        first_found[rater + 1] = count
