"""Turns a fit's estimates into ranks and final scores."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.fit import Fit
from commonscale.core.summary import Range

FLOAT_ERROR = 1e-14  # what a sum of ratings may be off by, as a share of their size


class Ranking(NamedTuple):
    """The items' places and scores, in order of their codes."""

    estimate: Floats
    """The score before any clipping or rescaling. The rank follows this."""
    rank: Ints
    """1 is best. Tied items share the best of their places."""
    score: Floats


def ranking(fit: Fit, given: Range, rescale_to: QuantileFunction | None) -> Ranking:
    """Rank the estimates. `given` is the range of the ratings.

    With `rescale_to`, this is step 2 of the rating estimator: the score is `Q(G(estimate))`, where `G` is the
    distribution function of all estimates.
    """
    estimate = fit.estimate
    rounding = fit.resolution * given.width + FLOAT_ERROR * max(abs(given.low), abs(given.high))
    below, through = places(estimate, rounding)
    score = estimate if rescale_to is None else rescale_to.transport(below, through, len(estimate))
    bounds = fit.bounds if rescale_to is None else given
    return Ranking(estimate, len(estimate) - through + 1, clipped(score, bounds))


def clipped(values: Floats, bounds: Range | None) -> Floats:
    return values if bounds is None else np.clip(values, bounds.low, bounds.high)


def places(values: Floats, rounding: float) -> tuple[Ints, Ints]:
    """Count the values that are lower than each, and those that are not higher. Values within `rounding` are tied."""
    order = np.argsort(values)
    starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf, append=np.inf) > rounding)
    below, through = np.empty((2, len(values)), np.int64)
    below[order] = np.repeat(starts[:-1], np.diff(starts))
    through[order] = np.repeat(starts[1:], np.diff(starts))
    return below, through
