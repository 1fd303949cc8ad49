"""What a method finds. Every method's estimate is a weighted mean of converted ratings and a prior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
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


class Posterior(Protocol):
    """What a model believes about the items' true qualities, beyond its estimates."""

    def interval(self, coverage: float, items: Codes) -> Interval:
        """Give the intervals that hold the true qualities of these items with this probability."""

    def draws(self, ratings: Ratings, rng: np.random.Generator, n_draws: int) -> Iterator[Floats]:
        """Draw all the items' true qualities jointly, in blocks that have a row for each draw."""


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
    adjustment: Callable[[Codes, Floats], Floats] | None = None
    """Changes single converted ratings in the light of their items, whose codes it is given first."""
    discounts: Discounts = field(default_factory=Discounts.none)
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
    return sum_by_item(shard, *rule(shard))
