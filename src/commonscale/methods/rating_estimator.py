"""Step 1 of Raban's rating estimator: an item's mean of `Q(F_u(r))`. Step 2 is in `ranking`."""

from dataclasses import dataclass

from commonscale.core.barycenter import QuantileFunction, jumps
from commonscale.core.fit import Converted, Fit, contribution
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.settings import Options


@dataclass(frozen=True)
class Transport:
    consensus: QuantileFunction

    def __call__(self, shard: Shard) -> Converted:
        return Converted(self.consensus.transport(*shard.places()))


def consensus_of(ratings: Ratings, options: Options) -> QuantileFunction:
    """`Q(p)` = the mean over raters of `Q_u(p)`."""
    ratings.require_raters("The consensus scale")
    method = options.quantile_method or "inverted_cdf"
    return QuantileFunction.barycenter(
        ratings.engine.total(jumps, ratings.summary.sizes), ratings.summary.n_raters, method
    )


def fit(ratings: Ratings, options: Options) -> Fit:
    ratings.require_raters("The rating-estimator method")
    rule = Transport(consensus_of(ratings, options))
    return Fit(rule, ratings.engine.total(contribution, rule), bounds=ratings.summary.range, consensus=rule.consensus)
