"""The ratings that a method took for a campaign, and how much of their weight they keep."""

from dataclasses import dataclass

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.summary import Summary


@dataclass(frozen=True)
class Discounts:
    """For each of some items, the ratings by raters whose records have from `shortest` to `longest` ratings."""

    item: Ints
    """The items' codes, in rising order."""
    shortest: Ints
    longest: Ints
    kept: Floats
    """The share of their weight that these ratings keep."""
    n: Floats
    """How many they are."""
    total: Floats
    """Their sum, as they were given."""
    expected: Floats
    """How many such raters an item usually draws, beside as many other ratings."""

    @classmethod
    def none(cls) -> "Discounts":
        codes, values = np.empty(0, np.int64), np.empty(0)
        return cls(codes, codes, codes, values, values, values, values)

    def kept_of(self, item: Codes | Ints, record_length: Ints) -> Floats:
        """Give the share of its weight that each of some ratings keeps."""
        if not len(self.item):
            return np.ones(len(item))
        at = np.minimum(np.searchsorted(self.item, item), len(self.item) - 1)
        is_hit = (self.item[at] == item) & (self.shortest[at] <= record_length) & (record_length <= self.longest[at])
        return np.where(is_hit, self.kept[at], 1.0)

    def remaining(self, summary: Summary) -> tuple[Floats, Floats]:
        """Give all items' counts and plain means, in which a rating counts as much as it keeps.

        Where ratings have weights, a discounted one is taken to have the mean weight of its item's.
        """
        if not len(self.item):
            return summary.weight, summary.weighted_mean
        n, total = summary.weight.copy(), summary.weight * summary.weighted_mean
        lost = (1 - self.kept) * n[self.item] / summary.n[self.item]
        n[self.item] -= lost * self.n
        total[self.item] -= lost * self.total
        return n, (total / n).clip(summary.range.low, summary.range.high)
