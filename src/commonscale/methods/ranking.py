"""From a fit's estimates to ranks and final scores."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.fit import Fit
from commonscale.core.summary import Range


class Ranking(NamedTuple):
    estimate: Floats
    rank: Ints
    """1 is best. Tied items share the best of their places."""
    score: Floats


def ranking(fit: Fit, extent: Range, rescale_to: QuantileFunction | None) -> Ranking:
    """With `rescale_to`, this is step 2 of the rating estimator: `Q(G(estimate))`."""
    estimate = fit.estimate
    rounding = fit.resolution * extent.width + 1e-14 * max(abs(extent.low), abs(extent.high))
    below, through = places(estimate, rounding)
    score = estimate if rescale_to is None else rescale_to.transport(below, through, len(estimate))
    bounds = fit.bounds if rescale_to is None else extent
    return Ranking(estimate, len(estimate) - through + 1, clipped(score, bounds))


def clipped(values: Floats, bounds: Range | None) -> Floats:
    return values if bounds is None else np.clip(values, bounds.low, bounds.high)


def places(values: Floats, rounding: float) -> tuple[Ints, Ints]:
    """How many values are lower than each, and how many are not higher. Those within `rounding` are tied."""
    order = np.argsort(values)
    starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf, append=np.inf) > rounding)
    below, through = np.empty((2, len(values)), np.int64)
    below[order] = np.repeat(starts[:-1], np.diff(starts))
    through[order] = np.repeat(starts[1:], np.diff(starts))
    return below, through
