"""What a method finds. Every method's estimate is a weighted mean of converted ratings and a prior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from commonscale.core.arrays import Codes, Floats
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.discounts import Discounts
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.core.summary import Range


class Converted(NamedTuple):
    """What a shard's ratings count as: each is `value - leniency`, and has its rater's `weight`."""

    value: Floats
    """One for each mark."""
    weight: Floats | None = None
    """One for each rater, or None if all weigh 1."""
    leniency: Floats | None = None
    """One for each rater, or None if the method does not measure it."""


class Rule(Protocol):
    """Converts any raters' ratings, from those ratings alone and what the fit has learned."""

    def __call__(self, shard: Shard, /) -> Converted: ...


class Interval(NamedTuple):
    """The ends of an interval for each item."""

    low: Floats
    high: Floats


class Covariance(NamedTuple):
    """The covariance of the errors in all items' estimates: `diag(own) + loadings @ loadings.T`."""

    own: Floats
    loadings: Floats
    """A row for each item. It describes the errors that items share, through their raters and contexts."""
    freedom: float = inf
    """The degrees of freedom with which its size was estimated."""


class Posterior(Protocol):
    """What a model believes about the items' true qualities, beyond its estimates."""

    def interval(self, coverage: float, items: Codes) -> Interval:
        """Give the intervals that hold the true qualities of these items with this probability."""

    def covariance(self, ratings: Ratings, rng: np.random.Generator) -> Covariance:
        """Work out how the items' errors go together."""

    def draws(self, ratings: Ratings, rng: np.random.Generator, n_draws: int) -> Iterator[Floats]:
        """Draw all the items' true qualities jointly, in blocks that have a row for each draw."""


class Adjusted(NamedTuple):
    """Single ratings, once their outputs are taken into account."""

    converted: Floats
    kept: Floats | float = 1.0
    """The share of its weight that each keeps."""


Adjustment = Callable[[Codes, Floats], Adjusted]
"""Changes single converted ratings in the light of their outputs, whose codes it is given first."""


class ContextEffects(NamedTuple):
    """What a method that allows for contexts found in them."""

    effect: Floats
    """How much higher ratings are in each context than in the average one."""
    output_score: Floats
    """The rating that each output can expect from the average rater."""
    deviations: dict[str, float]
    """The standard deviation of each part of a rating."""


@dataclass(frozen=True)
class Fit:
    """The estimates of one method on one set of ratings, in a form that `explain` can take apart."""

    rule: Rule
    sums: Floats
    """A row for each item, with its `weight` and its `total`."""
    prior_mean: Floats | float = 0.0
    prior_weight: Floats | float = 0.0
    bounds: Range | None = None
    """What the scores are clipped to."""
    resolution: float = 1e-12
    """Estimates that are closer than this share of the scale's width are tied."""
    consensus: QuantileFunction | None = None
    """Raban's consensus scale, if the method needed it."""
    posterior: Posterior | None = None
    adjustment: Adjustment | None = None
    discounts: Discounts = field(default_factory=Discounts.none)
    """Their items are those of `Ratings.by_output`."""
    contexts: ContextEffects | None = None
    usual_weight: float = 1.0
    """What one rating by an ordinary rater weighs."""
    converged: bool = True

    @property
    def weight(self) -> Floats:
        """For each item, the weight of all its ratings."""
        return self.sums[:, 0]

    @property
    def total(self) -> Floats:
        """For each item, the weighted sum of its converted ratings."""
        return self.sums[:, 1]

    @cached_property
    def estimate(self) -> Floats:
        """The scores before any clipping or rescaling."""
        return (self.total + self.prior_weight * self.prior_mean) / (self.weight + self.prior_weight)


def contribution(shard: Shard, rule: Rule) -> Floats:
    """Give a shard's part of `Fit.sums`."""
    return sum_by_item(shard, *rule(shard), shard.weight)
