"""Empirical Bayes with a normal prior, which is enough for all but the final scores."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.fixed_point import fixed_point
from commonscale.core.summary import Summary

STEEPEST = 1.3  # a batch's mean is itself shrunk, so the true slope can pass 1
USUAL_SLOPE, SLOPE_PRECISION = 0.7, 4  # a normal prior, without which one mark could swing a small panel's slope


class Shrunk(NamedTuple):
    """The items' posterior means and variances, and an improved estimate of the prior that gave them."""

    centre: float
    quality: Floats
    variance: Floats
    prior_variance: float


def first_guess(summary: Summary) -> float:
    """Guess the variance of quality, of leniency or of noise, before the data has spoken: each has an equal share."""
    return summary.variance / 3


def shrink(average: Floats, precision: Floats, prior_variance: float, guess: float) -> Shrunk:
    """Take one step towards the prior that fits. The first `guess` of its variance counts as one more item."""
    variance = 1 / (precision + 1 / prior_variance)
    reliability = precision * variance
    centre = float((reliability * average).sum() / reliability.sum())
    offset = reliability * (average - centre)
    return Shrunk(centre, centre + offset, variance, float(((offset**2).sum() + guess) / (reliability.sum() + 1)))


def batch_slope(
    average: Floats, precision: Floats, others: Floats, prior_variance: float, summary: Summary, unevenness: float
) -> float:
    """Regress the items on how good their raters' `others` were.

    Where batches were dealt unevenly, the rest of a batch says what to expect of an item. The slope is scaled by
    `unevenness`, as the items of one rater also share the error in that rater's leniency.
    """
    guess = first_guess(summary)

    def step(log_variance: Floats) -> tuple[Floats, float]:
        variance = guess * float(np.exp(log_variance[0]))
        weight = 1 / (variance + 1 / precision)
        lead = others - (weight * others).sum() / weight.sum()
        products = (weight * lead * (average - average.mean())).sum() + SLOPE_PRECISION * USUAL_SLOPE
        slope = products / ((weight * lead**2).sum() + SLOPE_PRECISION)
        slope = unevenness * min(max(slope, 0), STEEPEST)
        return np.log([shrink(average - slope * lead, precision, variance, guess).prior_variance / guess]), slope

    return fixed_point(step, np.log([prior_variance / guess]), 1e-5)[0] if unevenness else 0.0
