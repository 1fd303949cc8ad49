"""The sampling variance of the difference between two items' averages. Errors that both share cancel in it.

With two items that all raters rated, this is the variance of the paired t-test. `methods.clustered` has the terms.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints, ratio
from commonscale.core.fit import Converted, Rule
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.methods.clustered import (
    FEWEST_FREEDOM,
    ROUNDING,
    Clustering,
    Residuals,
    Scatter,
    Variance,
    Weighted,
    clusterings,
    satterthwaite,
    two_way,
    with_leniency,
)

MOST_ROWS_AT_ONCE = 100  # the products of so few items with each other are cheapest as one product of matrices


class Pairs(NamedTuple):
    """The codes of the items that are compared."""

    item: Codes
    other: Codes

    def sum(self, per_item: Floats) -> Floats:
        return per_item[self.item] + per_item[self.other]

    def difference(self, per_item: Floats) -> Floats:
        return per_item[self.item] - per_item[self.other]

    def geometric_mean(self, per_item: Floats) -> Floats:
        return np.sqrt(per_item[self.item] * per_item[self.other])


class _Products(NamedTuple):
    """Sums over the clusters, of the products of two items' cells."""

    shares: Floats
    influences: Floats
    """These two have an entry for each pair."""
    disagreement: float
    expected_disagreement: float
    """Over all pairs of items, half the squared gap between their residuals, and what that is for a variance of 1."""


class _OneWay(NamedTuple):
    """The variance of each pair's difference, under one clustering."""

    own: Variance
    pooled: Floats
    """What it would be if all items scattered alike."""


def paired_variance(ratings: Ratings, rule: Rule, pairs: Pairs) -> Variance:
    """Give the variance of each pair's difference, where the ratings are converted by this rule.

    Weights that were fitted favour the raters whose residuals happen to be small. So the scatter is measured without
    them, and multiplied by Kish's design effect of unequal weights.
    """
    weighted = Residuals.of(ratings, partial(with_leniency, rule))
    residuals = Residuals.of(ratings, partial(with_leniency, partial(_without_weights, rule)))

    def one_way(clustering: Clustering) -> Variance:
        scatter = Scatter.of(ratings, residuals, clustering)
        value, freedom = _one_way(ratings, residuals, clustering, scatter, pairs).own
        uneven = Scatter.of(ratings, weighted, clustering).shares_squared
        return Variance(value * pairs.sum(uneven) / pairs.sum(scatter.shares_squared), freedom)

    return two_way(ratings, one_way)


def _without_weights(rule: Rule, shard: Shard) -> Converted:
    return rule(shard)._replace(weight=None)


def relative_variance(ratings: Ratings, adjusted: Callable[[Shard], Weighted], pairs: Pairs) -> Variance:
    """Say how many times as much each pair scatters as the usual one, in ratings `adjusted` for raters and contexts."""
    residuals = Residuals.of(ratings, adjusted)
    parts = [
        _one_way(ratings, residuals, clustering, Scatter.of(ratings, residuals, clustering).with_fitted_prior(), pairs)
        for clustering in clusterings(ratings)
    ]
    own = np.sum([part.own.value for part in parts], axis=0)
    relative = ratio(own, np.sum([part.pooled for part in parts], axis=0), np.nan)
    # The model's variance may rest on either part alone, as on the few raters whose taste it allows for.
    return Variance(relative, np.min([part.own.freedom for part in parts], axis=0))


def _one_way(ratings: Ratings, residuals: Residuals, clustering: Clustering, scatter: Scatter, pairs: Pairs) -> _OneWay:
    contexts = ratings.contexts
    if contexts is not None and clustering is Clustering.CONTEXT:
        share, influence = ratings.engine.total(residuals.by_output)
        products = _products(contexts.item, contexts.context, share, influence, scatter.kept, pairs)
    else:
        context = contexts.context if contexts is not None and clustering is Clustering.BOTH else None
        products = ratings.engine.total(_shard_products, residuals, context, scatter.kept, pairs)

    expected = products.expected_disagreement
    pooled_covariance = (
        scatter.pooled - scatter.above_zero(products.disagreement / expected) if expected > ROUNDING else 0.0
    )
    covariance = pairs.geometric_mean(scatter.own_factor) * products.influences
    covariance += pairs.geometric_mean(scatter.prior_share) * pooled_covariance * products.shares
    first, second = (Variance(*(column[codes] for column in scatter.variance)) for codes in pairs)
    apart = first.value + second.value
    # A cluster that holds both items tells of their difference only once.
    overlap = (products.shares / pairs.geometric_mean(scatter.shares_squared)) ** 2
    most_freedom = np.maximum(scatter.freedom.sum() - overlap * pairs.geometric_mean(scatter.freedom), FEWEST_FREEDOM)
    freedom = np.minimum(satterthwaite(apart, first, second) / (1 + overlap), most_freedom)
    pooled = scatter.pooled * pairs.sum(scatter.shares_squared) - 2 * pooled_covariance * products.shares
    return _OneWay(Variance(np.maximum(apart - 2 * covariance, 0), freedom), pooled)


def _shard_products(shard: Shard, residuals: Residuals, context: Ints | None, kept: Floats, pairs: Pairs) -> _Products:
    """Sum over a shard's raters, or with each output's `context` over the pairs of a rater and a context."""
    sizes = np.diff(residuals.starts(shard))
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    if context is not None:
        cluster = np.unique(context[shard.by_output.item] * len(sizes) + cluster, return_inverse=True)[1]
    return _products(shard.item, cluster, *residuals.rows(shard), kept, pairs)


def _products(
    item: Codes | Ints, cluster: Ints, share: Floats, influence: Floats, kept: Floats, pairs: Pairs
) -> _Products:
    from scipy.sparse import csr_array

    shape = len(kept), int(cluster.max()) + 1
    shares, influences = (csr_array((each, (item, cluster)), shape=shape) for each in (share, influence))
    total = shares.sum(axis=0)
    squares = influences.power(2).multiply(shares.power(-1)).sum(axis=0)
    return _Products(
        _row_products(shares, pairs),
        _row_products(influences, pairs),
        float((total * squares - influences.sum(axis=0) ** 2).sum()),
        float((total * (kept @ shares) - kept @ shares.power(2)).sum()),
    )


def _row_products(matrix: Any, pairs: Pairs) -> Floats:
    """Give the inner product of each pair's rows in a sparse matrix, without a copy of a row that many pairs have."""
    (items, item_at), (others, other_at) = (np.unique(codes, return_inverse=True) for codes in pairs)
    if len(others) > MOST_ROWS_AT_ONCE:
        return np.asarray(matrix[pairs.item].multiply(matrix[pairs.other]).sum(axis=1))
    return np.asarray((matrix[items] @ matrix[others].T).toarray()[item_at, other_at])
