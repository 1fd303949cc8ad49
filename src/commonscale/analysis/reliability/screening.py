"""The screening of observers by kurtosis in Recommendation ITU-R BT.500. It only reports, and changes no score."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from commonscale.core.arrays import Floats, Mask, ratio
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard

NORMAL_KURTOSIS = (2, 4)
# How many standard deviations make an outlier, where a unit's marks pass for normal and where they do not.
NORMAL_LIMIT, OTHER_LIMIT = 2, sqrt(20)
# A rater is rejected if more than the first share of their marks are outliers, and these lean less than the second.
MOST_OUTLIERS, ONE_SIDED = 0.05, 0.3
# Whole marks can land exactly on a limit, and rounding must not decide their side.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Screening:
    """What it takes to screen any shard's raters."""

    mean: Floats
    limit: Floats
    """For each output, the distance from its mean at which a mark is an outlier."""
    rejects_all: bool = False

    @classmethod
    def of(cls, ratings: Ratings) -> "Screening":
        summary = ratings.by_output.summary
        width = summary.range.width or 1.0
        squares, fourth_powers = ratings.engine.total(_central_sums, summary.item_mean, width)
        kurtosis = summary.n * ratio(fourth_powers, squares**2)
        is_normal = (kurtosis >= NORMAL_KURTOSIS[0] - ROUNDING) & (kurtosis <= NORMAL_KURTOSIS[1] + ROUNDING)
        deviation = np.sqrt(ratio(squares, summary.n - 1))
        limit = np.where(is_normal, NORMAL_LIMIT, OTHER_LIMIT) * deviation * width * (1 - ROUNDING)
        # Read to the letter, the rule makes each mark of a unanimous panel an outlier on both sides.
        screening = cls(summary.item_mean, np.where(deviation > ROUNDING, limit, np.inf))
        return replace(screening, rejects_all=not ratings.engine.total(screening._n_accepted))

    def rejected(self, shard: Shard) -> Mask:
        """Say which raters are rejected. If that would be everyone, there is no panel to stray from, and nobody is."""
        output, starts = shard.by_output.item, shard.rater_rows[:-1]
        distance, limit = shard.per_row(shard.mark) - self.mean.take(output), self.limit.take(output)
        above, below = (np.add.reduceat(side >= limit, starts, dtype=np.int64) for side in (distance, -distance))
        outliers = above + below
        is_erratic = (outliers / shard.n > MOST_OUTLIERS) & (abs(above - below) / np.maximum(outliers, 1) < ONE_SIDED)
        rejected: Mask = is_erratic & (not self.rejects_all)
        return rejected

    def _n_accepted(self, shard: Shard) -> int:
        return int(np.count_nonzero(~self.rejected(shard)))


def _central_sums(shard: Shard, mean: Floats, width: float) -> tuple[Floats, ...]:
    """Sum the second and fourth powers of each output's deviations, as shares of the `width` lest they overflow."""
    outputs = shard.by_output
    squares = ((shard.per_row(shard.mark) - mean.take(outputs.item)) / width) ** 2
    return tuple(np.bincount(outputs.item, power, outputs.n_items).astype(float) for power in (squares, squares**2))
