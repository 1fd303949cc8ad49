"""Each rater's leniency and precision, from their own ratings and the present view of the items."""

from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.fit import Adjusted, Converted
from commonscale.core.kernel import kernel
from commonscale.core.reductions import sum_by_rater
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.item_sums import limited, rater_sums, rating_sums
from commonscale.methods.calibrated.normalisation import Normalisation, Normalised

NOISE_PRIOR = 10  # a rater's noise is taken to be the usual one, with the force of so many ratings
MOST_WEIGHT = 1.25  # times the mean over all ratings, because a rater who copies the displayed averages looks precise


class ItemReference(NamedTuple):
    """All that a rater is measured against."""

    items: Floats
    """An `item_table` of each item's quality, the variance of that, its reference for leniency, and its `lead`."""
    noise_variance: float
    leniency_variance: float
    most_weight: float = inf

    @property
    def lead(self) -> Floats:
        """How far each item's reference lies above the mean of its component."""
        return self.items[:, 3]


class Raters(NamedTuple):
    """The estimates for each rater of a shard."""

    leniency: Floats
    leniency_variance: Floats
    precision: Floats
    weight: Floats
    """The precision, capped, times the trust."""
    squares: Floats
    """The expected sum of the squares of their noise."""
    batch: Floats
    """The sum of the leads of their items."""
    item_variance: Floats
    """The sum of the variances of their items."""

    def weighted_rest(self, n: Ints) -> Floats:
        """Give what each adds to the `batch_sums` of their `n` items."""
        return self.weight * self.batch * (n - 1) / n**2


def measure(normalised: Normalised, reference: ItemReference) -> Raters:
    """Estimate each rater's leniency and precision."""
    shard, noise = normalised.shard, reference.noise_variance
    sums = sum_by_rater(shard, normalised.value, reference.items)
    item_variance, expected, batch = sums.columns
    found, excess = np.empty((4, len(shard.n))), normalised.total - expected
    _estimate(shard.n, excess, sums.residuals, sums.squares + item_variance, noise, reference.leniency_variance, found)
    leniency, variance, precision, squares = found
    weight = normalised.trust * np.minimum(precision, reference.most_weight)
    return Raters(leniency, variance, precision, weight, squares, batch, item_variance)


@kernel
def _estimate(
    sizes: Ints, excess: Floats, residuals: Floats, raw_squares: Floats, noise: float, prior: float, found: Floats
) -> None:
    """Leniency and precision each depend on the other, and three rounds settle them. `prior` is a variance."""
    for rater in range(len(sizes)):
        n, precision = float(sizes[rater]), 1 / noise
        for _ in range(3):
            variance = 1 / (n * precision + 1 / prior)
            leniency = precision * variance * excess[rater]
            squares = raw_squares[rater] + leniency * (n * leniency - 2 * residuals[rater]) + n * variance
            precision = (n + NOISE_PRIOR) / (squares + NOISE_PRIOR * noise)
        found[0, rater], found[1, rater], found[2, rater], found[3, rater] = leniency, variance, precision, squares


class Measured(NamedTuple):
    """A shard, with the estimates for its raters."""

    normalised: Normalised
    raters: Raters

    @classmethod
    def of(cls, normalised: Normalised, reference: ItemReference) -> "Measured":
        return cls(normalised, measure(normalised, reference))


class Sweep(NamedTuple):
    """The sums of one pass over the raters."""

    sums: Floats
    """The `rating_sums` of each item."""
    leniency: float
    leniency_squares: float
    leniency_variance: float
    leniency_by_rating: float
    precision_by_rating: float
    squares: float
    between_batches: float


def sweep(normalised: Normalised, reference: ItemReference) -> Sweep:
    raters, n = measure(normalised, reference), normalised.shard.n
    terms = (
        raters.leniency,
        raters.leniency**2,
        raters.leniency_variance,
        n * raters.leniency,
        n * raters.precision,
        raters.squares,
        raters.batch**2 / n,
    )
    sums = rating_sums(normalised, raters.weight, raters.leniency)
    return Sweep(sums, *(float(term.sum()) for term in terms))


def batch_sums(normalised: Normalised, raters: Raters) -> Floats:
    """Give each item's weighted sum, over its raters, of the lead that the rest of their batch has.

    The rest is averaged over which item is left out, so items with the same raters get the same sum. Leaving out the
    item itself would make rivals each other's prior, and let the lower-marked one win.
    """
    return rater_sums(normalised, raters.weighted_rest(normalised.shard.n), by_row=normalised.shard.weight)[:, 0]


@dataclass(frozen=True)
class Calibrate:
    """The fitted `Rule`."""

    normalisation: Normalisation
    reference: ItemReference
    level: float
    """The leniency of the average rater, whose scale the scores are on."""
    limits: Floats
    """For each item, the low and the high limit beyond which a converted rating has little further effect on it."""

    def __call__(self, shard: Shard) -> Converted:
        normalised = self.normalisation(shard)
        raters = measure(normalised, self.reference)
        return Converted(normalised.value, raters.weight, raters.leniency - self.level)

    def adjusted(self, item: Codes, converted: Floats) -> Adjusted:
        """Pull in the converted ratings that lie beyond the limits of their items."""
        return Adjusted(limited(converted, self.limits[item]))

    def among(self, codes: Ints, n_items: int, quality_variance: float) -> "Calibrate":
        """Extend the rule to more items, among which the fitted ones have these codes. The others are average."""
        reference, discounts = self.reference, self.normalisation.discounts
        centre = reference.items[:, 0].mean()
        items = np.tile([centre, quality_variance, centre, 0], (n_items, 1))
        limits = np.tile([self.limits.min(), self.limits.max()], (n_items, 1))
        items[codes], limits[codes] = reference.items, self.limits
        normalisation = replace(self.normalisation, discounts=replace(discounts, item=codes[discounts.item]))
        return Calibrate(normalisation, reference._replace(items=items), self.level, limits)
