"""Quantile normalisation: moves each rater's marks towards the consensus scale, as far as their record justifies."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.barycenter import Jumps, QuantileFunction, jumps
from commonscale.core.discounts import Discounts
from commonscale.core.engine import Engine
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard

HALF_RELIABLE = 15  # after so many ratings beyond the first, a personal scale is half known
MOST_WIDENING = 0.25
# A rater is idle to the degree that their marks are both narrow and repetitive.
NARROW = 0.4  # as a share of the usual spread
REPETITIVE = 0.6  # as the chance that two of their marks differ
TELLING_RECORD = 7  # so many equal marks halve a rater's weight; a few can be chance
# A mark is winsorised from so many standard deviations beyond the most extreme one to expect in a record of its length.
LEEWAY = 1.25
SPREAD_PRIOR = 0.5  # there, a rater's spread is taken to be the usual one, with the force of so many ratings
BEYOND_LIMIT = 0.25  # the share of its excess that a winsorised mark keeps, so that a higher mark still counts for more
# The largest of n normal values is about this many standard deviations, by Blom's formula. It is tabulated by log n.
_LENGTHS = np.unique(np.geomspace(1, 1e9, 400).round())
_LARGEST_OF = np.array([NormalDist().inv_cdf((n - 0.375) / (n + 0.25)) for n in _LENGTHS])


class Discounted(NamedTuple):
    """The few ratings of a shard that keep only some of their weight."""

    row: Ints
    mark: Ints
    rater: Ints
    """These three are positions in the shard."""
    lost: Floats
    """The share of its weight that each loses."""


class Normalised(NamedTuple):
    """A shard whose marks are ready to be compared between raters."""

    shard: Shard
    value: Floats
    """Each mark, with the shape of the consensus blended in."""
    trust: Floats
    """A factor of each rater's weight. It is near 0 for a long record of one mark, which only looks precise."""
    total: Floats
    """The sum of each rater's values."""
    discounted: Discounted | None = None

    def row_weights(self) -> Floats:
        """Give each rating's own weight, less any discount."""
        weight = np.ones(len(self.shard.item)) if self.shard.weight is None else self.shard.weight.copy()
        if self.discounted is not None:
            weight[self.discounted.row] *= 1 - self.discounted.lost
        return weight


@dataclass(frozen=True)
class Normalisation:
    """All that turns a shard into a `Normalised` one, in two steps since the second is fitted to the first."""

    discounts: Discounts
    consensus: QuantileFunction | None = None
    """If this is None, as where no rater's marks vary, all marks stay as they are."""
    usual_spread: float = 0.0
    widening: float = 0.0
    """Averaging the consensus over tied and few marks narrows it. This gives the raters, in all, their spread back."""

    @classmethod
    def of(cls, ratings: Ratings, discounts: Discounts) -> "Normalisation":
        total_jumps, weight, spread = ratings.engine.total(_weighted_scales, ratings.summary.sizes)
        if not weight:
            return cls(discounts)
        return cls(discounts, QuantileFunction.barycenter(total_jumps, weight, "tie_average"), spread / weight)

    @classmethod
    def of_effort(cls, ratings: Ratings, discounts: Discounts) -> "Normalisation":
        """Leave all marks as they are, and only weigh each rater's effort."""
        weight, spread = ratings.engine.total(_weighted_spreads)
        return cls(discounts, usual_spread=spread / weight if weight else 0.0)

    def __call__(self, shard: Shard) -> Normalised:
        return self.finish(self.blend(shard))

    def blend(self, shard: Shard) -> Normalised:
        """Mix each mark with its value on the consensus scale. Each rater's mean stays as it is."""
        total = shard.rater_mean(shard.mark) * shard.n
        if self.consensus is None:
            return Normalised(shard, shard.mark, self._trust(shard), total)
        moved = shard.centred(self.consensus.transport(*shard.places()) - shard.mark)
        return Normalised(shard, shard.mark + shard.per_mark(_reliability(shard)) * moved, self._trust(shard), total)

    def _trust(self, shard: Shard) -> Floats:
        if not self.usual_spread:
            return np.ones(len(shard.rater))
        variety = 1 - shard.rater_mean(shard.uses) / shard.n
        effort = np.maximum(shard.spread() / (NARROW * self.usual_spread), variety / REPETITIVE)
        effort = np.square(np.square(np.minimum(effort, 1)))
        trust: Floats = effort + (1 - effort) / (1 + np.square(np.square(shard.n / TELLING_RECORD)))
        return trust

    def fitted_to(self, blended: Engine[Normalised]) -> "Normalisation":
        lost, reach = blended.total(_lost_spread)
        return replace(self, widening=min(max(lost / reach, 0.0), MOST_WIDENING)) if reach else self

    def finish(self, blended: Normalised) -> Normalised:
        """Widen and winsorise the blended marks, and find the ratings that are discounted."""
        shard, mean = blended.shard, blended.total / blended.shard.n
        if self.consensus is None:
            return blended._replace(discounted=self._discounted(shard))
        widening = 1 + self.widening * _reliability(shard) * shard.varies
        deviation = self._winsorised(shard, shard.per_mark(widening) * (blended.value - shard.per_mark(mean)))
        value = shard.per_mark(mean) + deviation
        return Normalised(shard, value, blended.trust, shard.rater_mean(value) * shard.n, self._discounted(shard))

    def _winsorised(self, shard: Shard, deviation: Floats) -> Floats:
        """Pull in the marks that lie far from a rater's others, such as one 10 among 1s.

        Each limit comes from the record without its most extreme rating on that side, which would otherwise vouch for
        itself.
        """
        n, n_others = shard.n, np.maximum(shard.n - 1, 1)
        squares = shard.rater_mean(deviation**2) * n
        reach = np.interp(n, _LENGTHS, _LARGEST_OF) + LEEWAY
        limits = []
        for side, extreme in ((-1, deviation[shard.first_mark[:-1]]), (1, deviation[shard.first_mark[1:] - 1])):
            others_squares = np.maximum(squares - extreme**2 * n / n_others, 0)
            variance = (others_squares + SPREAD_PRIOR * self.usual_spread**2) / (n_others - 1 + SPREAD_PRIOR)
            distance = np.maximum(reach * np.sqrt(variance * n / n_others) - abs(extreme) / n_others, 0)
            limits.append(shard.per_mark(side * np.where(n > 2, distance, np.inf)))
        return softly_clipped(deviation, limits[0], limits[1], BEYOND_LIMIT)

    def _discounted(self, shard: Shard) -> Discounted | None:
        if not len(self.discounts.item):
            return None
        is_suspect = np.zeros(shard.n_items, bool)
        is_suspect[self.discounts.item] = True
        row = np.flatnonzero(is_suspect.take(shard.item))
        mark = np.searchsorted(shard.first_row, row, "right") - 1
        rater = np.searchsorted(shard.first_mark, mark, "right") - 1
        lost = 1 - self.discounts.kept_of(shard.item[row], shard.n[rater])
        hit = np.flatnonzero(lost)
        return Discounted(row[hit], mark[hit], rater[hit], lost[hit])


def softly_clipped(values: Floats, low: Floats, high: Floats, slope: float) -> Floats:
    """Clip the values, but let them keep a share `slope` of their excess."""
    inside: Floats = np.minimum(np.maximum(values, low), high)
    return inside + slope * (values - inside)


def _reliability(shard: Shard) -> Floats:
    """Say how well each rater's personal scale is known, from 0 to 1."""
    beyond_first = shard.n - 1
    return beyond_first / (beyond_first + HALF_RELIABLE)


def _weighted_scales(shard: Shard, sizes: Ints) -> tuple[Jumps, float, float]:
    return jumps(shard, sizes, _reliability(shard) * shard.varies), *_weighted_spreads(shard)


def _weighted_spreads(shard: Shard) -> tuple[float, float]:
    weight = _reliability(shard) * shard.varies
    return float(weight.sum()), float((weight * shard.spread()).sum())


def _lost_spread(blended: Normalised) -> tuple[float, float]:
    """Give the spread that blending took from the raters, and how much a widening of 1 would give back."""
    shard = blended.shard
    left = shard.n * shard.spread(blended.value)
    return float((shard.n * shard.spread() - left).sum()), float((_reliability(shard) * left).sum())
