"""Bounds the effect of any one rating on its item, as Huber's estimator does.

This takes a fixed number of rounds once the raters are measured. Inside their iteration, each item would converge at a
rate of its own, which defeats the acceleration. The ratings' own weights enter here too, so that raters are measured on
all their ratings alike.
"""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.engine import Engine
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.item_sums import rating_sums
from commonscale.methods.calibrated.random_effects import State
from commonscale.methods.calibrated.raters import Measured
from commonscale.methods.calibrated.shrinkage import first_guess, shrink

ROUNDS = 3
REACH = 2  # a rating has little further effect from so many standard deviations of noise off its item's quality
# Nor has it beyond the ends of the scale. On a panel a harsh judge's top mark may pass them by so many deviations.
PANEL_MARGIN = 0.5


class Robust(NamedTuple):
    """Each item's low and high limit, and the weight and the average of its converted ratings within them."""

    limits: Floats
    precision: Floats
    average: Floats


def robust_averages(
    measured: Engine[Measured], state: State, level: float, summary: Summary, openness: float
) -> Robust:
    """Start from the averages in `state`. `level` is the leniency of the rater whose scale they are on."""
    average, precision = state.average, state.precision
    for _ in range(ROUNDS):
        _, quality, variance, _ = shrink(average, precision, state.quality_variance, first_guess(summary))
        limits = limits_around(quality, variance + state.noise_variance, summary, openness)
        precision, total = measured.total(_sums, level, limits).T
        average = total / precision
    return Robust(limits, precision, average)


def limits_around(expected: Floats, variance: Floats, summary: Summary, openness: float) -> Floats:
    """Give a row with the low and the high limit for each item, whose ratings have this mean and variance."""
    reach, margin = REACH * np.sqrt(variance), (1 - openness) * PANEL_MARGIN * summary.variance**0.5
    limits = np.column_stack([expected - reach, expected + reach])
    return limits.clip(summary.range.low - margin, summary.range.high + margin)


def _sums(measured: Measured, level: float, limits: Floats) -> Floats:
    normalised, raters = measured
    return rating_sums(normalised, raters.weight, raters.leniency - level, limits, normalised.shard.weight)
