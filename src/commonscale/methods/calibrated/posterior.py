"""Intervals and joint draws of the items' true qualities."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints, ratio
from commonscale.core.fit import Covariance, Interval
from commonscale.core.ratings import Ratings
from commonscale.methods.calibrated.gibbs import inherited_errors
from commonscale.methods.calibrated.prior import Estimates
from commonscale.methods.calibrated.raters import Calibrate
from commonscale.methods.calibrated.skew_normal import SkewNormal

BLOCK_CELLS = 1 << 18  # draws times items that are made at once


def normal_draws(covariance: Covariance, places: Ints, rng: np.random.Generator, n_draws: int) -> Iterator[Floats]:
    """Draw all items' errors jointly, in blocks. `places` ties the noise to the items' ids."""
    block = max(1, BLOCK_CELLS // len(places))
    for done in range(0, n_draws, block):
        size = min(block, n_draws - done)
        own = rng.standard_normal((size, len(places)), np.float32).take(places, axis=1)
        # A random blend of the loadings has their covariance, so that a few chains give many draws.
        shared = rng.standard_normal((size, covariance.loadings.shape[1])) @ covariance.loadings.T
        yield shared + np.sqrt(covariance.own) * own


@dataclass(frozen=True)
class SkewedPosterior:
    """Each item's skew-normal posterior, widened by the uncertainty about its raters, which items share."""

    estimates: Estimates
    own_variance: Floats
    inherited_variance: Floats
    """The part of the variance that an item shares with the other items of its raters."""
    rule: Calibrate | None = None
    """This is None where the data names no raters."""

    def interval(self, coverage: float, items: Codes) -> Interval:
        """Take the quantiles from a mirrored log-normal with the same three moments, as they have no closed form."""
        z, (mean, variance, third) = NormalDist().inv_cdf(0.5 + coverage / 2), self._widened.take(items).moments()
        spread = np.sqrt(variance)
        shape = np.maximum(-third / (3 * variance * spread), 1e-9)  # a log-normal's skewness is about 3 times its shape
        stretch = spread / np.sqrt(np.expm1(shape**2))
        low, high = (mean - stretch * np.expm1(-shape * (end + shape / 2)) for end in (-z, z))
        return Interval(np.minimum(low, self.estimates.mean[items]), np.maximum(high, self.estimates.mean[items]))

    def covariance(self, ratings: Ratings, rng: np.random.Generator) -> Covariance:
        n_items = len(self.own_variance)
        chains = inherited_errors(ratings, self.rule, self.estimates, rng) if self.rule else np.zeros((n_items, 1))
        # The chains only say how errors go together. Their size is that of the intervals.
        chains *= np.sqrt(ratio(self.inherited_variance, (chains**2).sum(axis=1)))[:, None]
        return Covariance(self.own_variance, chains, max(ratings.summary.n_ratings - n_items, 1))

    def draws(self, ratings: Ratings, rng: np.random.Generator, n_draws: int) -> Iterator[Floats]:
        spread = np.sqrt(self.own_variance + self.inherited_variance)
        for errors in normal_draws(self.covariance(ratings, rng), ratings.item_places, rng, n_draws):
            blur = rng.standard_normal(errors.shape).take(ratings.item_places, axis=1)
            yield self._widened.drawn(errors / spread, blur)

    @cached_property
    def _widened(self) -> SkewNormal:
        posterior, total = self.estimates.posterior, self.own_variance + self.inherited_variance
        return posterior._replace(variance=posterior.variance * total / self.estimates.variance)


@dataclass(frozen=True)
class AllEqual:
    """The posterior where all ratings are the same, so that any order of the items is as likely as any other."""

    value: Floats

    def interval(self, coverage: float, items: Codes) -> Interval:
        return Interval(self.value[items], self.value[items])

    def covariance(self, ratings: Ratings, rng: np.random.Generator) -> Covariance:
        return Covariance(np.zeros(len(self.value)), np.zeros((len(self.value), 1)))

    def draws(self, ratings: Ratings, rng: np.random.Generator, n_draws: int) -> Iterator[Floats]:
        return (rng.random((1, len(self.value)))[:, ratings.item_places] for _ in range(n_draws))
