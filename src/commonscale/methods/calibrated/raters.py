"""Each rater's leniency and precision, from their own ratings and the present view of the items."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.fit import Converted
from commonscale.core.passes import sum_by_item, sum_by_rater
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.shape import Shape, Shaped

NOISE_PRIOR = 10  # a rater's noise is taken to be the usual one, with the force of so many ratings


class Yardstick(NamedTuple):
    """All that a rater is measured against."""

    items: Floats
    """An `item_table`: quality, its variance, the yardstick for leniency, and that less its linked group's mean."""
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
    item_doubt: Floats
    """The sum of the variances of the rater's items."""


def measure(shaped: Shaped, yardstick: Yardstick) -> Raters:
    shard, value, trust, total = shaped
    n = shard.n.astype(np.float64)
    residuals, residual_squares, item_doubt, expected, batch = sum_by_rater(shard, value, yardstick.items)
    excess = total - expected
    precision = np.full(len(n), 1 / yardstick.noise_variance)
    for _ in range(3):
        variance = 1 / (n * precision + 1 / yardstick.leniency_variance)
        leniency = precision * variance * excess
        squares = residual_squares + item_doubt + leniency * (n * leniency - 2 * residuals) + n * variance
        precision = (n + NOISE_PRIOR) / (squares + NOISE_PRIOR * yardstick.noise_variance)
    return Raters(leniency, variance, precision, trust * precision, squares, batch, item_doubt)


class Sweep(NamedTuple):
    """What one pass over the raters sums to."""

    sums: Floats
    leniency: float
    leniency_squares: float
    leniency_variance: float
    leniency_by_rating: float
    squares: float
    between_batches: float


def sweep(shaped: Shaped, yardstick: Yardstick) -> Sweep:
    raters, n = measure(shaped, yardstick), shaped.shard.n
    terms = (
        raters.leniency,
        raters.leniency**2,
        raters.leniency_variance,
        n * raters.leniency,
        raters.squares,
        raters.batch**2 / n,
    )
    sums = sum_by_item(shaped.shard, shaped.value, raters.weight, raters.leniency)
    return Sweep(sums, *(float(term.sum()) for term in terms))


@dataclass(frozen=True)
class Calibrate:
    """The fitted rule."""

    shape: Shape
    yardstick: Yardstick
    level: float
    """The leniency of the average rater, whose scale the scores are on."""

    def __call__(self, shard: Shard) -> Converted:
        shaped = self.shape(shard)
        raters = measure(shaped, self.yardstick)
        return Converted(shaped.value, raters.weight, raters.leniency - self.level)
