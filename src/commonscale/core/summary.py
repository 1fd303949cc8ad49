"""The counts and plain averages that every method starts from."""

from dataclasses import dataclass
from math import inf

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard


@dataclass(frozen=True)
class Range:
    """The lowest and the highest of some values. A sum of ranges covers both."""

    low: float = inf
    high: float = -inf

    def __add__(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))

    @property
    def width(self) -> float:
        return self.high - self.low

    def signed(self, sign: int) -> tuple[float, float]:
        """Give the lower and the higher end, once all values are multiplied by `sign`."""
        low, high = sorted(sign * end + 0.0 for end in (self.low, self.high))  # adding 0 turns -0.0 into 0.0
        return low, high


@dataclass(frozen=True)
class Summary:
    """What one pass over the ratings shows, before any method is fitted."""

    n: Floats
    """Each item's number of ratings."""
    item_mean: Floats
    n_ratings: int
    n_raters: int
    """This is 0 where the data names no raters."""
    sizes: Ints
    """The distinct numbers of ratings that raters have."""
    range: Range
    mean: float
    variance: float
    weighted: Floats | None = None
    """Where ratings have weights, a row for each item with their sum, and the weighted sum of the ratings."""

    @property
    def weight(self) -> Floats:
        """What each item's ratings count for together. Without weights, this is their number."""
        return self.n if self.weighted is None else self.weighted[:, 0]

    @property
    def weighted_mean(self) -> Floats:
        return self.item_mean if self.weighted is None else self.weighted[:, 1] / self.weight

    @property
    def within_squares(self) -> float:
        """The sum of the ratings' squared distances from the means of their items."""
        return max(self.n_ratings * self.variance - float((self.n * (self.item_mean - self.mean) ** 2).sum()), 0)

    @classmethod
    def of(cls, engine: Engine[Shard], *, has_raters: bool) -> "Summary":
        sums, n_raters, sizes, given, moments = engine.total(_count)
        n, total = sums[:, :2].T.copy()
        weighted = sums[:, 2:].copy() if sums.shape[1] > 2 else None
        mean, variance = moments.mean, moments.squares / moments.n if given.width else 0.0
        item_mean = np.clip(total / n, given.low, given.high)
        return cls(
            n, item_mean, int(n.sum()), n_raters * has_raters, np.array(sorted(sizes)), given, mean, variance, weighted
        )


@dataclass(frozen=True)
class _Moments:
    """The count, mean and sum of squares of some ratings. Two are added by the formula of Chan, Golub and LeVeque."""

    n: int
    mean: float
    squares: float
    """They are taken around the mean, which keeps them exact where the ratings are far from 0."""

    def __add__(self, other: "_Moments") -> "_Moments":
        n, gap = self.n + other.n, other.mean - self.mean
        return _Moments(n, self.mean + gap * other.n / n, self.squares + other.squares + gap**2 * self.n * other.n / n)


def _count(shard: Shard) -> tuple[Floats, int, set[int], Range, _Moments]:
    sums, sizes = sum_by_item(shard, shard.mark), set(np.flatnonzero(np.bincount(shard.n)).tolist())
    mean = float(sums[:, 1].sum()) / len(shard.item)
    moments = _Moments(len(shard.item), mean, float(((shard.mark - mean) ** 2 * shard.uses).sum()))
    if shard.weight is not None:
        sums = np.column_stack([sums, sum_by_item(shard, shard.mark, by_row=shard.weight)])
    return sums, len(shard.rater), sizes, Range(float(shard.mark.min()), float(shard.mark.max())), moments
