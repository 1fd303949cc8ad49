"""Raban's rating estimator."""

from dataclasses import dataclass

from commonscale.core.arrays import Floats, Ints
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.fit import Converted, Fit, contribution
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.methods.base import Caveats, Fitted, Method
from commonscale.methods.ranking import Ranking


@dataclass(frozen=True, kw_only=True)
class RatingEstimator(Method):
    """Moves each rating from its rater's scale `F_u` to the consensus scale `Q`, and averages.

    Step 1, the primitive score, is an item's mean of `Q(F_u(r))`. Step 2 is `scores`. The source is
    Daniel Raban, "How should we aggregate ratings? Accounting for personal rating scales via Wasserstein barycenters",
    arXiv:2410.00865.
    """

    name = "rating-estimator"
    summary = "Raban's estimator, which moves each rater to the Wasserstein barycenter of all."
    description = (
        "A score is an average of marks that were first moved from each rater's personal scale to a common one."
    )
    needs_raters = True
    caveats = Caveats(
        assumes_even_batches=True,
        lone_rating="takes a lone rating for that rater's best, so even a 1-star vote counts as a top vote",
        constant_rater="This method counts each of those as a top mark.",
    )
    always_rescales = True
    is_incremental = True

    def fit(self, ratings: Ratings) -> Fit:
        ratings.require_raters("The rating-estimator method")
        rule = Transport(self.consensus(ratings))
        sums = ratings.engine.total(contribution, rule)
        return Fit(rule, sums, bounds=ratings.summary.range, consensus=rule.consensus)

    def scores(self, fitted: Fitted, below: Ints, through: Ints) -> Floats:
        """Give `Q(G(primitive))`, where `G` is the distribution function of all primitive scores."""
        given = fitted.ratings.summary.range
        return fitted.consensus.transport(below, through, len(below)).clip(given.low, given.high)

    def extra_columns(self, ranked: Ranking) -> dict[str, Floats]:
        return {"primitive": ranked.estimate}


@dataclass(frozen=True)
class Transport:
    """Gives each mark the value that the consensus scale has at the same quantile."""

    consensus: QuantileFunction

    def __call__(self, shard: Shard) -> Converted:
        return Converted(self.consensus.transport(*shard.places()))


METHOD = RatingEstimator
