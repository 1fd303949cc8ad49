"""An interval for each score: from the method's posterior or its formula, or by resampling raters."""

import numpy as np

from commonscale.core.arrays import Codes, Floats
from commonscale.core.fit import Interval, Posterior
from commonscale.methods import Fitted


def posterior_interval(fitted: Fitted, posterior: Posterior, items: Codes) -> Interval:
    """Put the model's own intervals through the clipping or rescaling that the estimates went through."""
    return Interval(*map(fitted.on_scale, posterior.interval(fitted.method.coverage, items)))


def margin_interval(fitted: Fitted, margins: Floats, items: Codes) -> Interval:
    """Reach so far to either side of each estimate. Where the margin is not known, the interval is the whole scale."""
    estimate, margin, scale = fitted.fit.estimate[items], margins[items], fitted.ratings.bounds
    low = np.where(np.isnan(margin), np.minimum(estimate, scale.low), estimate - margin)
    high = np.where(np.isnan(margin), np.maximum(estimate, scale.high), estimate + margin)
    if fitted.method.rescale or fitted.fit.bounds is None:
        return Interval(fitted.on_scale(low), fitted.on_scale(high))
    # A mean stays among the ratings that were given, but the truth may be anywhere on the scale.
    return Interval(low.clip(scale.low, scale.high), high.clip(scale.low, scale.high))


def bootstrap_interval(fitted: Fitted, scores: Floats, items: Codes) -> Interval:
    """Give percentile intervals. `scores` has a row for each refit, with NaN for an item that it lacks."""
    ordered, last = np.sort(scores, axis=0), np.isfinite(scores).sum(axis=0) - 1
    tail, score = np.floor(last * (1 - fitted.method.coverage) / 2).astype(np.int64), fitted.ranking.score
    low, high = np.take_along_axis(ordered, np.array([tail, last - tail]), axis=0)
    return Interval(np.fmin(low, score)[items], np.fmax(high, score)[items])
