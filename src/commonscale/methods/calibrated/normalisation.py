"""Normalisation, once: move each rater's marks towards the consensus scale, as far as their record justifies."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.barycenter import Jumps, QuantileFunction, jumps
from commonscale.core.engine import Engine
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard

HALF_RELIABLE = 15  # after so many ratings beyond the first, a personal scale is half reliability
MOST_WIDENING = 0.25
# A rater is idle to the degree that their marks are both narrow and repetitive.
NARROW = 0.4  # as a share of the usual spread
REPETITIVE = 0.6  # as the chance that two of their marks differ


class Normalised(NamedTuple):
    shard: Shard
    value: Floats
    """Per mark: the rating, with its rater's mean kept and the consensus shape blended in."""
    trust: Floats
    """Per rater: near 0 for a long record of one mark, which looks precise but says nothing."""
    total: Floats
    """Per rater: the sum of their ratings, which shaping leaves as it is."""


@dataclass(frozen=True)
class Normalisation:
    consensus: QuantileFunction | None = None
    """None if no rater's marks vary."""
    usual_spread: float = 0.0
    widening: float = 0.0
    """Averaging the consensus over tied and few marks narrows it. This gives the raters, in all, their spread back."""

    @classmethod
    def of(cls, ratings: Ratings) -> "Normalisation":
        total_jumps, weight, spread = ratings.engine.total(_weighted_scales, ratings.summary.sizes)
        return (
            cls(QuantileFunction.barycenter(total_jumps, weight, "tie_average"), spread / weight) if weight else cls()
        )

    def __call__(self, shard: Shard) -> Normalised:
        return self.widen(self.blend(shard))

    def fitted_to(self, blended: Engine[Normalised]) -> "Normalisation":
        lost, reach = blended.total(_lost_spread)
        return replace(self, widening=min(max(lost / reach, 0.0), MOST_WIDENING)) if reach else self

    def widen(self, blended: Normalised) -> Normalised:
        shard, value, _, total = blended
        widening = self.widening * _reliability(shard) * shard.varies
        return blended._replace(value=value + shard.per_mark(widening) * (value - shard.per_mark(total / shard.n)))

    def blend(self, shard: Shard) -> Normalised:
        total = shard.rater_mean(shard.mark) * shard.n
        if self.consensus is None:
            return Normalised(shard, shard.mark, np.ones(len(shard.rater)), total)
        reliability, places = _reliability(shard), shard.places()
        moved = shard.centred(self.consensus.transport(*places) - shard.mark)
        variety = 1 - shard.rater_mean(shard.uses / places[2])
        effort = np.maximum(shard.spread() / (NARROW * self.usual_spread), variety / REPETITIVE)
        effort = np.square(np.square(np.minimum(effort, 1)))
        trust = effort + (1 - effort) * np.square(np.square(1 - reliability))
        return Normalised(shard, shard.mark + shard.per_mark(reliability) * moved, trust, total)


def _reliability(shard: Shard) -> Floats:
    beyond_first = shard.n - 1
    return beyond_first / (beyond_first + HALF_RELIABLE)


def _weighted_scales(shard: Shard, sizes: Ints) -> tuple[Jumps, float, float]:
    weight = _reliability(shard) * shard.varies
    return jumps(shard, sizes, weight), float(weight.sum()), float((weight * shard.spread()).sum())


def _lost_spread(blended: Normalised) -> tuple[float, float]:
    shard = blended.shard
    left = shard.n * shard.spread(blended.value)
    return float((shard.n * shard.spread() - left).sum()), float((_reliability(shard) * left).sum())
