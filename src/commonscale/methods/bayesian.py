"""The Bayesian average: `(C*m + n*mean) / (C + n)`."""

from dataclasses import replace

from commonscale.core.arrays import Floats
from commonscale.core.fit import Fit
from commonscale.core.ratings import Ratings
from commonscale.core.summary import Range
from commonscale.methods import mean
from commonscale.settings import Options


def fit(ratings: Ratings, options: Options) -> Fit:
    prior_mean, prior_weight = prior(ratings.summary.n, ratings.summary.item_mean, options)
    bounds = ratings.summary.range + Range(prior_mean, prior_mean)
    return replace(mean.fit(ratings, options), prior_mean=prior_mean, prior_weight=prior_weight, bounds=bounds)


def prior(n: Floats, item_mean: Floats, options: Options) -> tuple[float, float]:
    """By default `m` is the mean of the item means, and `C` the mean number of ratings per item."""
    prior_mean = item_mean.mean() if options.prior_mean is None else options.sign * options.prior_mean
    prior_weight = n.mean() if options.prior_weight is None else options.prior_weight
    return float(prior_mean), float(prior_weight)
