"""The mean z-score, mapped back by the mean and standard deviation of all ratings."""

from dataclasses import dataclass

from commonscale.core.arrays import ratio
from commonscale.core.fit import Converted, Fit, contribution
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.settings import Options


@dataclass(frozen=True)
class Standardise:
    mean: float
    spread: float

    def __call__(self, shard: Shard) -> Converted:
        z = ratio(shard.centred(shard.mark), shard.per_mark(shard.spread()))
        return Converted(self.mean + self.spread * z)


def fit(ratings: Ratings, options: Options) -> Fit:
    ratings.require_raters("The zscore method")
    rule = Standardise(ratings.summary.mean, ratings.summary.variance**0.5)
    return Fit(rule, ratings.engine.total(contribution, rule))
