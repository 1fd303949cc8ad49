"""Each rater's leniency and precision, from their own ratings and the present view of the items."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints, ratio
from commonscale.core.fit import Converted
from commonscale.core.kernel import kernel
from commonscale.core.reductions import sum_by_item, sum_by_rater
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.items import Prior
from commonscale.methods.calibrated.normalisation import Normalisation, Normalised

NOISE_PRIOR = 10  # a rater's noise is taken to be the usual one, with the force of so many ratings


class ItemReference(NamedTuple):
    """All that a rater is measured against."""

    items: Floats
    """An `item_table`: quality, its variance, the reference for leniency, and that less its linked group's mean."""
    noise_variance: float
    leniency_variance: float


class Raters(NamedTuple):
    leniency: Floats
    leniency_variance: Floats
    precision: Floats
    weight: Floats
    """Precision times trust."""
    squares: Floats
    """The expected sum of squared noise."""
    batch: Floats
    """The sum, over the rater's items, of how far each is above its group."""
    item_variance: Floats
    """The sum of the variances of the rater's items."""


def measure(normalised: Normalised, reference: ItemReference) -> Raters:
    shard, value, trust, total = normalised
    sums = sum_by_rater(shard, value, reference.items)
    item_variance, expected, batch = sums.columns
    found = np.empty((4, len(total)))
    _estimate(
        shard.n,
        total - expected,
        sums.residuals,
        sums.squares + item_variance,
        reference.noise_variance,
        reference.leniency_variance,
        found,
    )
    leniency, variance, precision, squares = found
    return Raters(leniency, variance, precision, trust * precision, squares, batch, item_variance)


@kernel
def _estimate(
    sizes: Ints,
    excesses: Floats,
    residual_sums: Floats,
    square_sums: Floats,
    noise: float,
    leniency_variance: float,
    found: Floats,
) -> None:
    """Leniency and precision each depend on the other. Three rounds settle them."""
    for rater in range(len(sizes)):
        n, residuals, excess = float(sizes[rater]), residual_sums[rater], excesses[rater]
        precision = 1 / noise
        for _ in range(3):
            variance = 1 / (n * precision + 1 / leniency_variance)
            leniency = precision * variance * excess
            squares = square_sums[rater] + leniency * (n * leniency - 2 * residuals) + n * variance
            precision = (n + NOISE_PRIOR) / (squares + NOISE_PRIOR * noise)
        found[0, rater], found[1, rater], found[2, rater], found[3, rater] = leniency, variance, precision, squares


class Sweep(NamedTuple):
    """What one pass over the raters sums to."""

    sums: Floats
    leniency: float
    leniency_squares: float
    leniency_variance: float
    leniency_by_rating: float
    squares: float
    between_batches: float


def sweep(normalised: Normalised, reference: ItemReference) -> Sweep:
    raters, n = measure(normalised, reference), normalised.shard.n
    terms = (
        raters.leniency,
        raters.leniency**2,
        raters.leniency_variance,
        n * raters.leniency,
        raters.squares,
        raters.batch**2 / n,
    )
    sums = sum_by_item(normalised.shard, normalised.value, raters.weight, raters.leniency)
    return Sweep(sums, *(float(term.sum()) for term in terms))


def batch_sums(shard: Shard, raters: Raters) -> Floats:
    """Per item: its weight in its raters' batches, and the weighted sum of those batches."""
    return sum_by_item(shard, np.zeros(len(shard.mark)), raters.weight / shard.n, -raters.batch)


def batch_mean_of(batches: Floats, precision: Floats, reference: ItemReference) -> Floats:
    """Per item: how good its raters' other items are, from the `batch_sums`."""
    return ratio(batches[:, 1] - batches[:, 0] * reference.items[:, 3], precision)


@dataclass(frozen=True)
class Calibrate:
    """The fitted rule."""

    normalisation: Normalisation
    reference: ItemReference
    level: float
    """The leniency of the average rater, whose scale the scores are on."""
    prior: Prior

    def __call__(self, shard: Shard) -> Converted:
        return self.measured(shard)[0]

    def measured(self, shard: Shard) -> tuple[Converted, Raters]:
        normalised = self.normalisation(shard)
        raters = measure(normalised, self.reference)
        return Converted(normalised.value, raters.weight, raters.leniency - self.level), raters

    def among(self, codes: Ints, n_items: int) -> "Calibrate":
        """For more items, among which the fitted ones have these codes. Only the prior is reliability of the others."""
        centre = self.reference.items[:, 0].mean()
        table = np.tile([centre, self.prior.variance, centre, 0], (n_items, 1))
        table[codes] = self.reference.items
        return replace(self, reference=self.reference._replace(items=table))
