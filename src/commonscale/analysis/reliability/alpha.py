"""Krippendorff's alpha, from each unit's sum and sum of squares (Krippendorff 2011, "Computing Krippendorff's
alpha-reliability"). No table of coincidences is needed, so continuous marks cost no more memory than stars.
"""

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
import polars as pl

from commonscale.analysis.reliability.estimate import UPPER_QUANTILE, Estimate
from commonscale.core.arrays import Floats, Ints, ratio, starts_of_equals
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard

INTERVAL, ORDINAL = "alpha (interval)", "alpha (ordinal)"
# Ranks are exact up to so many distinct marks. Past that they are interpolated, so that the sums stay small.
MOST_VALUES = 1 << 16
FEWEST_UNITS = 3  # for an interval


def interval_alpha(units: Ratings) -> Estimate:
    """Compute alpha with the squared difference of two marks as their distance. All units must be pairable."""
    return _alpha(INTERVAL, units.summary.n, *units.engine.total(_mark_sums, units.summary.mean))


def ordinal_alpha(units: Ratings) -> Estimate:
    """Compute alpha with the ordinal distance, which is the squared difference of two marks' midranks."""
    histogram = units.engine.total(_histogram)
    return _alpha(ORDINAL, units.summary.n, *units.engine.total(_rank_sums, histogram.values, histogram.midranks - 0.5))


def _alpha(name: str, n: Floats, sums: Floats, squares: Floats) -> Estimate:
    """Compute `1 - D_o / D_e` from each unit's count, sum and sum of squares, with a jackknife over the units."""
    disagreement = np.maximum(n * squares - sums**2, 0) / (n - 1)
    by_unit = np.array([n, sums, squares, disagreement])
    totals = by_unit.sum(axis=1, keepdims=True)
    alpha = float(_alpha_of_totals(*totals)[0])
    if len(n) < FEWEST_UNITS:
        return Estimate(name, alpha)
    error = sqrt((len(n) - 1) * _alpha_of_totals(*(totals - by_unit)).var())
    return Estimate(name, alpha, *_interval(alpha, error, n))


def _alpha_of_totals(n: Floats, sums: Floats, squares: Floats, disagreement: Floats) -> Floats:
    spread = squares - sums**2 / n
    return 1 - ratio(disagreement / n, spread / (n - 1) * (spread > 1e-12 * squares), nan)


def _interval(alpha: float, error: float, n: Floats) -> tuple[float, float]:
    """Give a t interval on the scale of Fisher's z for an intraclass correlation, where alpha is nearly normal."""
    from scipy.special import expit, stdtrit

    if not error > 0 or alpha == 1:  # the jackknife has seen no variation, which is not the same as certainty
        return nan, nan
    floor = min(-1 / (n.mean() - 1), alpha - error)
    above, below = alpha - floor, 1 - alpha
    margin = stdtrit(len(n) - 1, UPPER_QUANTILE) * error * (1 / above + 1 / below)
    low, high = floor + (1 - floor) * expit(np.log(above / below) + np.array([-margin, margin]))
    return max(low, -1), high


def _mark_sums(shard: Shard, mean: float) -> tuple[Floats, Floats]:
    return _sums(shard, shard.mark - mean)


def _rank_sums(shard: Shard, values: Floats, ranks: Floats) -> tuple[Floats, Floats]:
    return _sums(shard, np.interp(shard.mark, values, ranks))


def _sums(shard: Shard, value: Floats) -> tuple[Floats, Floats]:
    return sum_by_item(shard, value)[:, 1], sum_by_item(shard, value**2)[:, 1]


@dataclass(frozen=True)
class _Histogram:
    """Distinct marks in order, with their numbers of ratings. Past `MOST_VALUES`, near neighbours are pooled."""

    values: Floats
    counts: Ints

    @classmethod
    def of(cls, values: Floats, counts: Ints) -> "_Histogram":
        table = pl.DataFrame({"value": values, "count": counts}).group_by("value").sum().sort("value")
        exact = cls(table["value"].to_numpy(), table["count"].to_numpy())
        if len(table) <= MOST_VALUES:
            return exact
        # Pooling by midrank leaves a much used mark on its own, so that its rank stays sharp.
        starts = starts_of_equals((exact.midranks * MOST_VALUES).astype(np.int64))[:-1]
        pooled = np.add.reduceat(exact.counts, starts)
        return cls(np.add.reduceat(exact.values * exact.counts, starts) / pooled, pooled)

    @property
    def midranks(self) -> Floats:
        """The share of the ratings below each value, plus half of the share at it."""
        shares: Floats = (np.cumsum(self.counts) - self.counts / 2) / self.counts.sum()
        return shares

    def __add__(self, other: "_Histogram") -> "_Histogram":
        return self.of(np.concatenate([self.values, other.values]), np.concatenate([self.counts, other.counts]))


def _histogram(shard: Shard) -> _Histogram:
    return _Histogram.of(shard.mark, shard.uses)
