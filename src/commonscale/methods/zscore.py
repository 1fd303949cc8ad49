"""The mean z-score."""

from dataclasses import dataclass

from commonscale.core.arrays import ratio
from commonscale.core.fit import Converted, Fit, contribution
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.methods.base import Caveats, Method


@dataclass(frozen=True, kw_only=True)
class ZScore(Method):
    """Standardises each rater's ratings, and maps the items' means back by the mean and deviation of all ratings."""

    name = "zscore"
    summary = "The mean of the ratings, once each rater's are standardised."
    description = "A score is an average of marks that were first adjusted for each rater's own level and spread."
    needs_raters = True
    caveats = Caveats(
        assumes_even_batches=True,
        lone_rating="takes a lone rating for an average one, whatever it is",
        constant_rater="This method counts each of those as an average mark.",
    )

    def fit(self, ratings: Ratings) -> Fit:
        ratings.require_raters("The zscore method")
        rule = Standardise(ratings.summary.mean, ratings.summary.variance**0.5)
        return Fit(rule, ratings.engine.total(contribution, rule))


@dataclass(frozen=True)
class Standardise:
    """Gives every rater this mean and this standard deviation. A constant rater's ratings all become the mean."""

    mean: float
    spread: float

    def __call__(self, shard: Shard) -> Converted:
        z = ratio(shard.centred(shard.mark), shard.per_mark(shard.spread()))
        return Converted(self.mean + self.spread * z)


METHOD = ZScore
