"""The counts and plain averages that every method starts from."""

from dataclasses import dataclass
from math import inf

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.passes import sum_by_item
from commonscale.core.shard import Shard


@dataclass(frozen=True)
class Extent:
    """The lowest and the highest of some values. A sum of extents covers both."""

    low: float = inf
    high: float = -inf

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(min(self.low, other.low), max(self.high, other.high))

    @property
    def width(self) -> float:
        return self.high - self.low


@dataclass(frozen=True)
class Tally:
    n: Floats
    """Per item: the number of ratings."""
    item_mean: Floats
    n_ratings: int
    n_raters: int
    """0 where the data names none."""
    sizes: Ints
    """The distinct numbers of ratings that raters have."""
    extent: Extent
    mean: float
    variance: float

    @classmethod
    def of(cls, engine: Engine[Shard], *, has_raters: bool) -> "Tally":
        sums, n_raters, sizes, extent = engine.total(_count)
        n, total = sums.T.copy()
        mean = float(total.sum() / n.sum())
        variance = engine.total(_squares, mean) / float(n.sum()) if extent.width else 0.0
        item_mean = np.clip(total / n, extent.low, extent.high)
        return cls(n, item_mean, int(n.sum()), n_raters * has_raters, np.array(sorted(sizes)), extent, mean, variance)


def _count(shard: Shard) -> tuple[Floats, int, set[int], Extent]:
    extent = Extent(float(shard.mark.min()), float(shard.mark.max()))
    return sum_by_item(shard, shard.mark), len(shard.rater), set(np.flatnonzero(np.bincount(shard.n)).tolist()), extent


def _squares(shard: Shard, centre: float) -> float:
    return float(((shard.mark - centre) ** 2 * shard.uses).sum())
