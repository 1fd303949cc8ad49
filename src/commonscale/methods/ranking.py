"""Turns a fit's estimates into ranks."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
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


def places(fit: Fit, given: Range) -> tuple[Ints, Ints]:
    """Count the estimates that are lower than each, and those that are not higher.

    Those that differ by rounding alone are tied. `given` is the range of the ratings.
    """
    values, rounding = fit.estimate, fit.resolution * given.width + FLOAT_ERROR * max(abs(given.low), abs(given.high))
    order = np.argsort(values)
    starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf, append=np.inf) > rounding)
    below, through = np.empty((2, len(values)), np.int64)
    below[order] = np.repeat(starts[:-1], np.diff(starts))
    through[order] = np.repeat(starts[1:], np.diff(starts))
    return below, through
