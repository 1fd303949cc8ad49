"""How far apart pairs of items are, and how sure that is: by the method's posterior, or else by its residuals."""

from functools import partial
from typing import NamedTuple

import numpy as np

from commonscale.analysis.paired import Pairs, paired_variance, relative_variance
from commonscale.analysis.tables import Tables
from commonscale.core.arrays import Floats, ratio
from commonscale.core.fit import Fit
from commonscale.core.shard import Shard
from commonscale.methods import Fitted
from commonscale.methods.clustered import Variance, Weighted

LEAST_KEPT = 0.5  # near 0, the noise of the posterior's draws would decide the test


class Contrasts(NamedTuple):
    """What is known of the difference in each pair."""

    quality: Floats
    """For each item, the estimate that the intervals are centred on."""
    error: Variance
    """The variance of the error in the difference of two of those."""
    observed: Floats
    """The difference of the two averages, which no prior has pulled."""
    sampling: Variance
    """The variance of `observed`, were the two items equal."""

    @classmethod
    def of(cls, fitted: Fitted, pairs: Pairs) -> "Contrasts":
        fit, ratings = fitted.fit, fitted.ratings
        average = fit.total / fit.weight
        observed = pairs.difference(average)
        with ratings.engine:
            if fit.posterior is None:
                sampling = paired_variance(ratings, fit.rule, pairs)
                return cls(average, sampling, observed, sampling)
            own, loadings, freedom = fit.posterior.covariance(ratings, np.random.default_rng(fitted.method.seed))
            relative = relative_variance(ratings, partial(_adjusted, Tables.of(fitted)), pairs)
        error = pairs.sum(own) + sum(pairs.difference(column) ** 2 for column in loadings.T)
        # The model gives all items one noise, but some divide their raters, and some fail on a few contexts.
        factor, freedoms = np.nan_to_num(relative.value, nan=1), np.fmin(relative.freedom, freedom)
        from_noise = pairs.sum(fit.weight / (fit.weight + fit.prior_weight)) / 2  # the rest is from the prior
        return cls(
            fit.estimate,
            Variance(error * (1 + from_noise * (factor - 1)), np.minimum(freedoms / from_noise**2, freedom)),
            observed,
            Variance(_without_prior(fit, error, pairs) * factor, freedoms),
        )


def _adjusted(tables: Tables, shard: Shard) -> Weighted:
    table = tables.ratings(shard)
    return Weighted(table["converted"].to_numpy(), table["weight"].to_numpy())


def _without_prior(fit: Fit, error: Floats, pairs: Pairs) -> Floats:
    """Divide the prior out of a posterior variance. A test of shrunk scores would find too few differences.

    The averages have the variance that their weights imply. The doubt about raters and contexts raises it, and it falls
    by as much of the difference as the fit has put down to them.
    """
    if not np.any(fit.prior_weight):
        return error
    own = 1 / (fit.weight + fit.prior_weight)
    kept = np.maximum(1 - ratio(error - pairs.sum(own), pairs.sum(1 / fit.prior_weight - own)), LEAST_KEPT)
    return pairs.sum(1 / fit.weight) * error / pairs.sum(own) * kept
