"""The sampling variance of items' averages, where ratings that share a rater or a context have errors in common.

This is the two-way cluster-robust variance of Cameron, Gelbach and Miller, "Robust inference with multiway clustering"
(2011). Few clusters say little of their own variance, so each item's is moderated by that of all items, as in Smyth,
"Linear models and empirical Bayes methods for assessing differential expression" (2004).

A *cell* holds one item's ratings in one cluster. Its *share* is its part of the item's weight, and its *influence* is
its share times its mean residual.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints, ratio
from commonscale.core.fit import Fit, Rule
from commonscale.core.kernel import kernel
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard

PRIOR_FREEDOM = 4  # what the variance of all items counts for, beside an item's own degrees of freedom
MOST_PRIOR_FREEDOM = 30
FEWEST_FREEDOM = 0.5  # with fewer degrees of freedom in all, the ratings cannot show their error
ROUNDING = 1e-12


class Variance(NamedTuple):
    """Estimated variances, and their degrees of freedom. Both are NaN where the ratings cannot tell."""

    value: Floats
    freedom: Floats

    def reach(self, coverage: float) -> Floats:
        """Give half the width of Student's interval."""
        from scipy.special import stdtrit

        # The quantile is slow to find, and a long list has few distinct degrees of freedom once they are rounded.
        freedom, at = np.unique(self.freedom.round(2), return_inverse=True)
        reach: Floats = stdtrit(freedom, 0.5 + coverage / 2)[at] * np.sqrt(self.value)
        return reach


class Clustering(Enum):
    """What the ratings of one cluster have in common."""

    RATER = auto()
    CONTEXT = auto()
    BOTH = auto()
    """Without raters, each rating is such a cluster."""


def clusterings(ratings: Ratings) -> list[Clustering]:
    """Give the ways in which ratings share errors. With a single judge or context, an answer is about that one."""
    n_contexts = 0 if ratings.contexts is None else len(ratings.contexts.ids)
    levels = {Clustering.RATER: ratings.summary.n_raters, Clustering.CONTEXT: n_contexts}
    return [clustering for clustering, n in levels.items() if n > 1] or [Clustering.BOTH]


def two_way(ratings: Ratings, one_way: Callable[[Clustering], Variance]) -> Variance:
    """Add up what raters and contexts contribute, and count once what both show. Neither may lower the variance."""
    if len(present := clusterings(ratings)) == 1:
        return one_way(present[0])
    by_rater, by_context, by_both = map(one_way, Clustering)
    value = np.maximum(by_rater.value, by_both.value) + np.maximum(by_context.value - by_both.value, 0)
    return Variance(value, satterthwaite(value, by_rater, by_context))


def satterthwaite(total: Floats, *parts: Variance) -> Floats:
    """Give the degrees of freedom of a variance that was made of these independent estimates."""
    spread = np.sum([part.value**2 / part.freedom for part in parts], axis=0)
    freedom: Floats = np.minimum(ratio(total**2, spread, np.inf), np.sum([part.freedom for part in parts], axis=0))
    return freedom


class Weighted(NamedTuple):
    """What each of a shard's ratings counts as, and for how much."""

    value: Floats
    weight: Floats | float


def with_leniency(rule: Rule, shard: Shard) -> Weighted:
    """Convert ratings, but leave any leniency in.

    It cancels between items that share their raters. Elsewhere it stands in for the error of estimating it.
    """
    value, of_rater, _ = rule(shard)
    weight = 1.0 if of_rater is None else np.repeat(of_rater, shard.n)
    return Weighted(shard.per_row(value), weight if shard.weight is None else weight * shard.weight)


@dataclass(frozen=True)
class Residuals:
    """How the ratings lie around their items' averages. It holds no ratings, so it can travel to the shards."""

    weighted: Callable[[Shard], Weighted]
    weight: Floats
    average: Floats
    has_raters: bool

    @classmethod
    def of(cls, ratings: Ratings, weighted: Callable[[Shard], Weighted], sums: Floats | None = None) -> "Residuals":
        """Find the items' averages, unless `sums` like those of a `Fit` are at hand."""
        weight, total = ratings.engine.total(_item_sums, weighted) if sums is None else sums.T.copy()
        return cls(weighted, weight, total / weight, ratings.summary.n_raters > 1)

    def rows(self, shard: Shard) -> tuple[Floats, Floats]:
        """Give each rating's share and influence."""
        value, weight = self.weighted(shard)
        share = weight / self.weight.take(shard.item)
        return share, share * (value - self.average.take(shard.item))

    def by_output(self, shard: Shard) -> Floats:
        """Give two rows, with each output's share and influence."""
        return np.array([np.bincount(shard.by_output.item, each, shard.n_outputs) for each in self.rows(shard)])

    def starts(self, shard: Shard) -> Ints:
        """Give where each rater's ratings start. Without raters to compare, each rating stands alone."""
        return shard.rater_rows if self.has_raters else np.arange(len(shard.item) + 1)


@dataclass(frozen=True)
class Scatter:
    """How each item's cells scatter, under one clustering."""

    shares_squared: Floats
    shares_cubed: Floats
    influences_squared: Floats
    overall_variance: float
    """The variance of all ratings."""
    prior_freedom: float = PRIOR_FREEDOM

    @classmethod
    def of(cls, ratings: Ratings, residuals: Residuals, clustering: Clustering) -> "Scatter":
        contexts, engine = ratings.contexts, ratings.engine
        if contexts is None or clustering is Clustering.RATER:
            squared, cubed, influences = engine.total(_cell_sums, residuals, by_output=False)
        elif clustering is Clustering.BOTH:
            squared, cubed, influences = map(contexts.sum_by_item, engine.total(_cell_sums, residuals, by_output=True))
        else:
            share, influence = engine.total(residuals.by_output)
            squared, cubed, influences = map(contexts.sum_by_item, (share**2, share**3, influence**2))
        return cls(squared, cubed, influences, ratings.summary.variance)

    def with_fitted_prior(self) -> "Scatter":
        """Trust the pooled variance more where the items' own differ little beyond chance, by the method of moments.

        An effect that all items share would hide how they differ, so the residuals must be free of those.
        """
        relative = ratio(self.influences_squared, self.kept * self.shares_squared * self.pooled, 1.0)
        freedom = self.freedom[self.freedom > 0]
        excess = float((self.freedom * (relative - 1) ** 2).sum()) / 2 - (len(freedom) - 1)
        fitted = float((freedom + 2).sum()) / excess if excess > 0 else np.inf
        return replace(self, prior_freedom=min(max(fitted, PRIOR_FREEDOM), MOST_PRIOR_FREEDOM))

    @cached_property
    def freedom(self) -> Floats:
        """Each item's effective number of cells, less one."""
        freedom = 1 / self.shares_squared - 1
        return np.where(freedom > ROUNDING**0.5, freedom, 0)

    @cached_property
    def kept(self) -> Floats:
        """The part of an item's variance that its residuals show, as they are measured from its own average."""
        kept = 1 - 2 * self.shares_cubed / self.shares_squared + self.shares_squared
        return np.maximum(kept, 0) * (self.freedom > 0)

    @cached_property
    def pooled(self) -> float:
        """The variance of one cell's mean, from all items."""
        if self.freedom.sum() < FEWEST_FREEDOM:
            return np.nan
        return self.above_zero(float(self.influences_squared.sum() / (self.kept * self.shares_squared).sum()))

    def above_zero(self, variance: float) -> float:
        """Doubt a perfect agreement, which a coarse scale gives by chance: the next rating may vary as all do."""
        is_perfect = variance <= ROUNDING * self.overall_variance
        return self.overall_variance / (float(self.freedom.sum()) + 1) if is_perfect else variance

    @cached_property
    def prior_share(self) -> Floats:
        """How far each item's variance rests on the pooled one."""
        return self.prior_freedom / (self.freedom + self.prior_freedom)

    @cached_property
    def own_factor(self) -> Floats:
        """What the squares of an item's own influences count for."""
        return ratio(1 - self.prior_share, self.kept)

    @cached_property
    def variance(self) -> Variance:
        value = self.own_factor * self.influences_squared + self.prior_share * self.pooled * self.shares_squared
        return Variance(value, np.minimum(self.freedom + self.prior_freedom, self.freedom.sum() or np.nan))


def item_variance(ratings: Ratings, fit: Fit) -> Variance:
    """Give the variance of each item's average, for a fit that measures no leniency."""
    residuals = Residuals.of(ratings, partial(with_leniency, fit.rule), fit.sums)
    return two_way(ratings, lambda clustering: Scatter.of(ratings, residuals, clustering).variance)


def _item_sums(shard: Shard, weighted: Callable[[Shard], Weighted]) -> Floats:
    value, weight = weighted(shard)
    terms = np.broadcast_arrays(weight, weight * value)
    return np.array([np.bincount(shard.item, term, shard.n_items) for term in terms])


def _cell_sums(shard: Shard, residuals: Residuals, *, by_output: bool) -> Floats:
    """Give the three rows of a `Scatter`, where a cell is one rater's ratings of one item or output."""
    coded = shard.by_output if by_output else shard
    sums = np.zeros((coded.n_items, 5))
    _add_cells(coded.item, residuals.starts(shard), *residuals.rows(shard), sums)
    return sums[:, :3].T


@kernel
def _add_cells(item: Codes, starts: Ints, share: Floats, influence: Floats, sums: Floats) -> None:
    # The last two columns hold the cell at hand, so that one cache line has all that concerns an item.
    for rater in range(len(starts) - 1):
        for row in range(starts[rater], starts[rater + 1]):
            sums[item[row], 3] += share[row]
            sums[item[row], 4] += influence[row]
        for row in range(starts[rater], starts[rater + 1]):
            code = item[row]
            cell_share, cell_influence = sums[code, 3], sums[code, 4]
            sums[code, 0] += cell_share * cell_share
            sums[code, 1] += cell_share * cell_share * cell_share
            sums[code, 2] += cell_influence * cell_influence
            sums[code, 3] = sums[code, 4] = 0
