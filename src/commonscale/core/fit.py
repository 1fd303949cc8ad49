"""What a method finds. Every method's estimate is a weighted mean of converted ratings and a prior."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from commonscale.core.arrays import Floats
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.core.summary import Range


class Converted(NamedTuple):
    """What a shard's ratings count as: `value - leniency`, with `weight`. None means 1 and 0 for all."""

    value: Floats
    """Per mark."""
    weight: Floats | None = None
    """Per rater."""
    leniency: Floats | None = None
    """Per rater."""


class Rule(Protocol):
    """Converts any raters' ratings, from those ratings alone and what the fit has learned."""

    def __call__(self, shard: Shard, /) -> Converted: ...


def contribution(shard: Shard, rule: Rule) -> Floats:
    """A shard's part of `Fit.sums`."""
    return sum_by_item(shard, *rule(shard))


@dataclass(frozen=True)
class Fit:
    rule: Rule
    sums: Floats
    """Per item, two columns: the weight of its ratings, and their weighted sum once converted."""
    prior_mean: Floats | float = 0.0
    prior_weight: float = 0.0
    bounds: Range | None = None
    """What the scores are clipped to."""
    resolution: float = 1e-12
    """Estimates closer than this share of the scale's width are tied."""
    consensus: QuantileFunction | None = None
    """The published consensus scale, if the method needed it."""
    variance: Floats | None = None
    """Per item: the variance of the estimate's error, if the method knows it."""
    usual_weight: float = 1.0
    """What one rating by an ordinary rater weighs."""
    converged: bool = True

    @property
    def estimate(self) -> Floats:
        """The score before any clipping or rescaling."""
        return (self.sums[:, 1] + self.prior_weight * self.prior_mean) / (self.sums[:, 0] + self.prior_weight)
