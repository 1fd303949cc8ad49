"""The extended skew-normal distribution as a prior: a normal bump whose upper tail fades out at a ceiling.

Its density is proportional to `φ((q - location) / sqrt(variance)) * Φ((ceiling - q) / sqrt(blur))`. With a normal
likelihood the posterior is of the same family, so all that is needed has a closed form.
"""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats
from commonscale.core.normal import inverse_mills_ratio, log_cdf


class Moments(NamedTuple):
    mean: Floats
    variance: Floats
    third: Floats
    """The third central moment, which is never positive."""


class Gradient(NamedTuple):
    """The slopes of each item's log-likelihood."""

    location: Floats
    log_variance: Floats
    ceiling: Floats
    log_blur: Floats


class _Tail(NamedTuple):
    """Where the ceiling lies for a normal distribution: `z` times `width` above its mean."""

    width: Floats
    z: Floats
    log_mass: Floats
    """The log of the share of the distribution that the ceiling leaves."""
    hazard: Floats
    """The slope of that in `z`."""


class SkewNormal(NamedTuple):
    """A distribution for each item's quality."""

    location: Floats
    variance: Floats
    ceiling: Floats
    blur: float

    def given(self, average: Floats, noise: Floats) -> "SkewNormal":
        """Give the posterior, once each item's `average` has been seen with an error whose variance is `noise`."""
        reliability = self.variance / (self.variance + noise)
        return self._replace(
            location=self.location + reliability * (average - self.location), variance=reliability * noise
        )

    def take(self, items: Codes) -> "SkewNormal":
        return SkewNormal(self.location[items], self.variance[items], self.ceiling[items], self.blur)

    def in_units(self, origin: float, unit: float) -> "SkewNormal":
        """Give the distribution of `origin + unit * q`."""
        return SkewNormal(
            origin + unit * self.location, unit**2 * self.variance, origin + unit * self.ceiling, unit**2 * self.blur
        )

    def moments(self) -> Moments:
        width, z, _, hazard = self._tail()
        reach, bend = self.variance / width, hazard * (hazard + z)
        third = -(reach * reach * reach) * (bend * (2 * hazard + z) - hazard)
        return Moments(self.location - reach * hazard, self.variance - reach * reach * bend, third)

    def drawn(self, first: Floats, second: Floats) -> Floats:
        """Turn two independent standard normals for each item, in rows, into draws. They follow the `first` closely.

        The distribution is that of a normal `q`, given that `q` plus some blur stays under the ceiling. Where a draw
        does not, that sum is moved to its place in the truncated distribution, and `q` moves with it.
        """
        from scipy.special import log_ndtr, ndtri_exp

        width, limit, log_mass, _ = self._tail()
        spread = np.sqrt(self.variance)
        blurred = (spread * first + self.blur**0.5 * second) / width
        row, item = np.nonzero(blurred > limit)
        over = blurred[row, item]
        log_share = np.log(-np.expm1(np.minimum(log_ndtr(-over) - log_ndtr(-limit)[item], -1e-12)))
        draws: Floats = self.location + spread * first
        draws[row, item] += (self.variance / width)[item] * (ndtri_exp(log_mass[item] + log_share) - over)
        return draws

    def log_likelihood(self, average: Floats, noise: Floats) -> tuple[float, Gradient]:
        """Give the marginal log-likelihood of the averages, and each item's part of its gradient."""
        total, residual = self.variance + noise, average - self.location
        after, before = self.given(average, noise)._tail(), self._tail()
        value = (after.log_mass - before.log_mass - (np.log(total) + residual**2 / total) / 2).sum()
        pull_after, pull_before = after.hazard / after.width, before.hazard / before.width
        spread_after, spread_before = pull_after * after.z / after.width / 2, pull_before * before.z / before.width / 2
        surprise, shrinkage = residual / total, noise / total
        by_variance = (surprise**2 - 1 / total) / 2 - shrinkage * (pull_after * surprise + shrinkage * spread_after)
        return float(value), Gradient(
            location=surprise - shrinkage * pull_after + pull_before,
            log_variance=self.variance * (by_variance + spread_before),
            ceiling=pull_after - pull_before,
            log_blur=self.blur * (spread_before - spread_after),
        )

    def _tail(self) -> _Tail:
        width = np.sqrt(self.blur + self.variance)
        log_mass = log_cdf(z := (self.ceiling - self.location) / width)
        return _Tail(width, z, log_mass, inverse_mills_ratio(z, log_mass))
