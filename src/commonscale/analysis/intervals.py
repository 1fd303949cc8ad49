"""An interval for each score: from the model where the method has one, and otherwise by resampling raters."""

import numpy as np

from commonscale.core.arrays import Codes, Floats
from commonscale.core.fit import Interval, Posterior
from commonscale.methods import Fitted


def posterior_interval(fitted: Fitted, posterior: Posterior, items: Codes) -> Interval:
    """Put the model's own intervals through the clipping or rescaling that the estimates went through."""
    return Interval(*map(fitted.on_scale, posterior.interval(fitted.method.coverage, items)))


def bootstrap_interval(fitted: Fitted, scores: Floats, items: Codes) -> Interval:
    """Give percentile intervals. `scores` has a row for each refit, with NaN for an item that it lacks."""
    ordered, last = np.sort(scores, axis=0), np.isfinite(scores).sum(axis=0) - 1
    tail, score = np.floor(last * (1 - fitted.method.coverage) / 2).astype(np.int64), fitted.ranking.score
    low, high = np.take_along_axis(ordered, np.array([tail, last - tail]), axis=0)
    return Interval(np.fmin(low, score)[items], np.fmax(high, score)[items])
