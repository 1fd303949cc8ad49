"""Finds the raters of an item, which records by rater cannot tell."""

import numpy as np

from commonscale.core.arrays import Ints, ranges
from commonscale.core.counting_sort import sort_by_key
from commonscale.core.shard import Shard


class RatersByItem:
    """An inverted index of a snapshot, and of the ratings that have come since. It forgets none that have gone."""

    def __init__(self, shards: list[Shard], raters: list[str]) -> None:
        """`raters` are the keys, by their codes in the shards."""
        self._keys = raters
        self._indexes = [sort_by_key(shard.item, shard.n_items, np.repeat(shard.rater, shard.n)) for shard in shards]
        self._later: dict[int, set[str]] = {}

    def add(self, rater: str, items: list[int]) -> None:
        for item in items:
            self._later.setdefault(item, set()).add(rater)

    def raters(self, items: Ints) -> list[str]:
        """Give the keys of all who have rated any of these items. The order is fixed, so that sums repeat exactly."""
        found = set[str]().union(*(self._later.get(item, ()) for item in items.tolist()))
        for raters, starts in self._indexes:
            known = items[items < len(starts) - 1]
            rows = ranges(starts[known], starts[known + 1] - starts[known])
            found.update(map(self._keys.__getitem__, raters[rows].tolist()))
        return sorted(found)
