"""ITU-T P.910 Annex E: remove each rater's bias, and weigh them by the inverse of their inconsistency."""

from dataclasses import dataclass

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.fit import Converted, Fit, contribution
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import item_table, sum_by_rater
from commonscale.core.shard import Shard
from commonscale.settings import Options

# These three, and the plain iteration, are part of the reference implementation's values.
VARIANCE_FLOOR = 1e-8
TOLERANCE = 1e-8
MAX_SWEEPS = 1000


@dataclass(frozen=True)
class Debias:
    quality: Floats
    """An `item_table`."""
    mean_bias: float = 0.0

    def __call__(self, shard: Shard) -> Converted:
        residuals, squares = sum_by_rater(shard, shard.mark, self.quality)[:2] / shard.n
        inconsistency = np.maximum(squares - residuals**2, 0)
        return Converted(shard.mark, 1 / (inconsistency + VARIANCE_FLOOR), residuals - self.mean_bias)


def fit(ratings: Ratings, options: Options, most_sweeps: int | None = None) -> Fit:
    ratings.require_raters("The p910 method")
    engine, quality = ratings.engine, ratings.summary.item_mean
    for _ in range(min(most_sweeps or MAX_SWEEPS, MAX_SWEEPS)):
        previous, sums = quality, engine.total(contribution, Debias(item_table(quality)))
        quality = sums[:, 1] / sums[:, 0]
        if converged := bool(np.linalg.norm(quality - previous) < TOLERANCE):
            break
    mean_bias = engine.total(_total_bias, item_table(quality)) / ratings.summary.n_raters
    sums[:, 1] += mean_bias * sums[:, 0]
    return Fit(Debias(item_table(previous), mean_bias), sums, resolution=1e-9, converged=converged)


def _total_bias(shard: Shard, quality: Floats) -> float:
    return float((sum_by_rater(shard, shard.mark, quality)[0] / shard.n).sum())
