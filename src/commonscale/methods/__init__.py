"""The scoring methods. Each has a `fit` that maps pure functions over the shards and adds the results."""

from dataclasses import dataclass, replace
from functools import cached_property

from commonscale.core.barycenter import QuantileFunction
from commonscale.core.fit import Fit
from commonscale.core.ratings import Ratings
from commonscale.methods import bayesian, calibrated, mean, p910, rating_estimator, zscore
from commonscale.methods.ranking import Ranking, ranking
from commonscale.settings import Options

FITTERS = {
    "calibrated": calibrated.fit,
    "rating-estimator": rating_estimator.fit,
    "bayesian": bayesian.fit,
    "mean": mean.fit,
    "zscore": zscore.fit,
    "p910": p910.fit,
}


@dataclass(frozen=True)
class Fitted:
    """Ratings with their fit. Higher is better here, whatever the user's scale."""

    ratings: Ratings
    options: Options
    fit: Fit

    @classmethod
    def of(cls, ratings: Ratings, options: Options) -> "Fitted":
        fit = FITTERS[options.method](ratings, options)
        if options.rescale:  # now, while the shards are at hand
            fit = replace(fit, consensus=rating_estimator.consensus_of(ratings, options))
        return cls(ratings, options, fit)

    @cached_property
    def consensus(self) -> QuantileFunction:
        return self.fit.consensus or rating_estimator.consensus_of(self.ratings, self.options)

    @property
    def is_rescaled(self) -> bool:
        return self.options.rescale or self.options.method == "rating-estimator"

    @cached_property
    def ranking(self) -> Ranking:
        return ranking(self.fit, self.ratings.summary.range, self.consensus if self.is_rescaled else None)
