"""An interval for each score: from the model where the method has one, else by resampling raters."""

from statistics import NormalDist

import numpy as np

from commonscale.analysis.tables import Interval
from commonscale.core.arrays import Floats
from commonscale.methods import Fitted
from commonscale.methods.ranking import clipped


def model_interval(scored: Fitted, variance: Floats) -> Interval:
    estimate, score = scored.ranking.estimate, scored.ranking.score
    reach = NormalDist().inv_cdf(0.5 + scored.options.level / 2) * np.sqrt(variance)
    if not scored.is_rescaled:
        return Interval(clipped(estimate - reach, scored.fit.bounds), clipped(estimate + reach, scored.fit.bounds))
    order = np.argsort(estimate)  # each end gets the score that an item would have there
    low, high = (np.interp(end, estimate[order], score[order]) for end in (estimate - reach, estimate + reach))
    return Interval(np.minimum(low, score), np.maximum(high, score))


def bootstrap_interval(scored: Fitted, scores: Floats) -> Interval:
    """`scores` has a row for each refit, with NaN for an item that it lacks."""
    ordered, last = np.sort(scores, axis=0), np.isfinite(scores).sum(axis=0) - 1
    tail, score = np.floor(last * (1 - scored.options.level) / 2).astype(np.int64), scored.ranking.score
    low, high = np.take_along_axis(ordered, np.array([tail, last - tail]), axis=0)
    return Interval(np.fmin(low, score), np.fmax(high, score))
