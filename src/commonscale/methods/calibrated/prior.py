"""What to expect of an item before its own ratings are seen, fitted to all items, and the scores that follow."""

from dataclasses import dataclass, replace
from math import exp, log
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.optimise import maximise
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import weight_sums
from commonscale.methods.calibrated.skew_normal import SkewNormal

MOST_ITEMS = 50_000  # a prior with seven parameters needs no more, so beyond this it is fitted to a sample
POPULAR = 8  # ratings; the prior rises with log n at one rate below this, and at another above
FEWEST = 0.5  # ratings; an item whose ratings weigh even less is not expected to be worse for that
# A thin item's score stays on the side of the site's average where its plain mean is: see `_beside_the_stars`.
PLAIN_LEAD, KEPT_LEAD, STEEPNESS = 0.1, 0.05, 4


class Evidence(NamedTuple):
    """What the ratings say of each item."""

    average: Floats
    precision: Floats
    batch_mean: Floats
    """How far the rest of its raters' batches lie above the average."""
    n: Floats
    plain_mean: Floats
    """In these two, a rating counts by its weight, and if discounted only as much as it keeps."""


class Estimates(NamedTuple):
    """Each item's estimate, and the normal prior that would give it the same mean and variance, for `explain`."""

    mean: Floats
    variance: Floats
    prior_mean: Floats
    prior_weight: Floats
    posterior: SkewNormal


class _Parameters(NamedTuple):
    """The prior's parameters, in standard deviations of the ratings from their mean.

    The three slopes in `log n` are positive, or one lucky vote could teach the prior that thin items are the best.
    """

    intercept: float
    ceiling: float
    log_variance: float
    log_blur: float
    log_thin_slope: float
    log_popular_slope: float
    log_ceiling_slope: float


# A weak normal hyperprior decides where items are too few to. Its ceiling is measured from the highest rating.
HYPERPRIOR_MEAN = _Parameters(0, 0, log(1 / 3), log(0.09), log(0.05), log(0.05), log(0.03))
HYPERPRIOR_PRECISION = np.array(_Parameters(0.01, 1, 0.5, 1, 1, 1, 4))


class _Features(NamedTuple):
    """What the prior of each item depends on. On a panel the chair sets an item's count, so the last two are 0."""

    by_batch: Floats
    below_popular: Floats
    above_popular: Floats


@dataclass(frozen=True)
class Prior:
    """A `SkewNormal` for each item, which follows its batches and, on a site, its popularity."""

    origin: float
    unit: float
    """The mean and the standard deviation of the ratings."""
    openness: float
    batch_slope: float
    usual_batch: float
    parameters: _Parameters

    @classmethod
    def fitted_to(cls, evidence: Evidence, ratings: Ratings, batch_slope: float, openness: float) -> "Prior":
        """Find the parameters of greatest posterior density, by the marginal likelihood of the items' averages."""
        summary, unit = ratings.summary, ratings.summary.variance**0.5
        if summary.weighted is not None:
            # A light rating is heeded less, but scatters no more. If it seemed to, no variance would be left for items.
            total, squares = ratings.engine.total(weight_sums).T
            evidence = evidence._replace(precision=evidence.precision * total / squares)
        if (stride := -(-len(evidence.n) // MOST_ITEMS)) > 1:
            evidence = Evidence(*(column[ratings.item_places % stride == 0] for column in evidence))
        start = HYPERPRIOR_MEAN._replace(ceiling=(summary.range.high - summary.mean) / unit)
        prior, centre = (
            cls(summary.mean, unit, openness, batch_slope, float(evidence.batch_mean.mean()), start),
            np.array(start),
        )
        features, seen = prior._features(evidence), prior._standardised(evidence)

        def objective(point: Floats) -> tuple[float, Floats]:
            value, slopes = _log_likelihood(_Parameters(*point), features, *seen)
            pull = HYPERPRIOR_PRECISION * (point - centre)
            return value - pull @ (point - centre) / 2, slopes.sum(axis=1) - pull

        slopes = _log_likelihood(start, features, *seen)[1]  # their outer product estimates the Fisher information
        curvature = np.einsum("ai,bi->ab", slopes, slopes) + np.diag(HYPERPRIOR_PRECISION + 1)
        return replace(prior, parameters=_Parameters(*maximise(objective, centre, curvature).tolist()))

    @property
    def variance(self) -> float:
        """The variance of the normal bump, before the ceiling cuts it."""
        return exp(self.parameters.log_variance) * self.unit**2

    def shrink(self, evidence: Evidence) -> Estimates:
        """Combine each item's own ratings with the prior."""
        posterior = _distributions(self.parameters, self._features(evidence)).given(*self._standardised(evidence))
        moments = posterior.moments()
        mean = self.origin + self.unit * self._beside_the_stars(moments.mean, evidence)
        variance = moments.variance * self.unit**2
        prior_weight = np.maximum(1 / variance - evidence.precision, 1 / self.variance)  # the bound stops rounding
        prior_mean = mean + (mean - evidence.average) * evidence.precision / prior_weight
        return Estimates(mean, variance, prior_mean, prior_weight, posterior.in_units(self.origin, self.unit))

    def _beside_the_stars(self, mean: Floats, evidence: Evidence) -> Floats:
        """On a site, keep a score on the same side of the average as the stars that are shown beside it.

        This holds once the item's plain mean leads by `PLAIN_LEAD * sqrt(n)`, so only for thin items. The bound then
        keeps a little of that lead, which spares ties. Nearer the average it falls away steeply, and has no jump.
        """
        if not self.openness:
            return mean
        lead, needed = (evidence.plain_mean - self.origin) / self.unit, PLAIN_LEAD * np.sqrt(evidence.n)
        floor = KEPT_LEAD * lead - STEEPNESS * np.maximum(needed - lead, 0)
        cap = KEPT_LEAD * lead + STEEPNESS * np.maximum(needed + lead, 0)
        moved: Floats = mean + self.openness * (np.minimum(np.maximum(mean, floor), cap) - mean)
        return moved

    def _features(self, evidence: Evidence) -> _Features:
        popularity = self.openness * np.log(np.maximum(evidence.n, FEWEST) / POPULAR)
        by_batch = self.batch_slope * (evidence.batch_mean - self.usual_batch) / self.unit
        by_batch *= np.minimum(evidence.n, 1)  # a batch says no more of an item than the ratings that put it there
        return _Features(by_batch, np.minimum(popularity, 0), np.maximum(popularity, 0))

    def _standardised(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """Give the items' averages, and the variances of their errors."""
        return (evidence.average - self.origin) / self.unit, 1 / (evidence.precision * self.unit**2)


def _distributions(parameters: _Parameters, features: _Features) -> SkewNormal:
    by_batch, below, above = features
    by_popularity = exp(parameters.log_thin_slope) * below + exp(parameters.log_popular_slope) * above
    return SkewNormal(
        location=parameters.intercept + by_batch + by_popularity,
        variance=np.full(len(by_batch), exp(parameters.log_variance)),
        ceiling=parameters.ceiling + exp(parameters.log_ceiling_slope) * (below + above),
        blur=exp(parameters.log_blur),
    )


def _log_likelihood(
    parameters: _Parameters, features: _Features, average: Floats, noise: Floats
) -> tuple[float, Floats]:
    """Give the marginal log-likelihood, and a row for each parameter with each item's part of its slope."""
    value, gradient = _distributions(parameters, features).log_likelihood(average, noise)
    _, below, above = features
    slopes = [
        gradient.location,
        gradient.ceiling,
        gradient.log_variance,
        gradient.log_blur,
        exp(parameters.log_thin_slope) * below * gradient.location,
        exp(parameters.log_popular_slope) * above * gradient.location,
        exp(parameters.log_ceiling_slope) * (below + above) * gradient.ceiling,
    ]
    return value, np.array(slopes)
