"""The Bayesian average, with a prior that is fitted to the items."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.fixed_point import fixed_point

STEEPEST = 1.3  # batch_mean is itself shrunk, so the true slope can pass 1


class Shrunk(NamedTuple):
    centre: float
    quality: Floats
    variance: Floats
    prior_variance: float
    """An improved estimate."""


def shrink(average: Floats, precision: Floats, prior_variance: float, first_guess: float) -> Shrunk:
    """One step towards the prior that fits. `first_guess` of its variance counts as one more item."""
    variance = 1 / (precision + 1 / prior_variance)
    reliability = precision * variance
    centre = float((reliability * average).sum() / reliability.sum())
    offset = reliability * (average - centre)
    return Shrunk(centre, centre + offset, variance, float(((offset**2).sum() + first_guess) / (reliability.sum() + 1)))


class Prior(NamedTuple):
    """An item's quality is expected to be `intercept + slope * batch_mean`."""

    intercept: float
    slope: float
    variance: float

    def mean(self, batch_mean: Floats) -> Floats:
        return self.intercept + self.slope * batch_mean


def prior_by_batch(
    average: Floats, precision: Floats, batch_mean: Floats, prior_variance: float, first_guess: float, unevenness: float
) -> Prior:
    """What to expect of an item, given how good its raters' other items were.

    Where batches were dealt unevenly, the rest of a batch says what to expect of an item. The slope is fitted, and
    then scaled by `unevenness`, as items of one rater also share the error in that rater's leniency.
    """

    def step(log_variance: Floats) -> tuple[Floats, Prior]:
        variance = first_guess * float(np.exp(log_variance[0]))
        weight = 1 / (variance + 1 / precision)
        usual = float(np.average(batch_mean, weights=weight))
        lead = batch_mean - usual
        slope = (weight * lead * (average - average.mean())).sum() / ((weight * lead**2).sum() + 1e-9)
        slope = unevenness * min(max(slope, 0), STEEPEST)
        shrunk = shrink(average - slope * lead, precision, variance, first_guess)
        return np.log([shrunk.prior_variance / first_guess]), Prior(shrunk.centre - slope * usual, slope, variance)

    return fixed_point(step, np.log([prior_variance / first_guess]), 1e-5)[0]
