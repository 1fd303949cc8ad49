"""Intraclass correlations, named as by Shrout and Fleiss (1979), with the F intervals of McGraw and Wong (1996)."""

from math import nan
from typing import NamedTuple

from commonscale.analysis.reliability.anova import Anova, MeanSquare, anova
from commonscale.analysis.reliability.estimate import UPPER_QUANTILE, Estimate
from commonscale.core.ratings import Ratings

# With fewer degrees of freedom than this, coarse marks often fit without any error by luck.
FEWEST_FOR_EXACT_FIT = 10


class Correlations(NamedTuple):
    single: Estimate = Estimate("ICC(2,1)")
    mean: Estimate = Estimate("ICC(2,k)")
    consistency: Estimate = Estimate("ICC(3,1)")


def intraclass_correlations(units: Ratings) -> Correlations:
    """Compute the correlations of pairable units. `k` is the harmonic mean of their numbers of raters."""
    if len(units.summary.n) < 2:
        return Correlations()
    table, k = anova(units), 1 / float((1 / units.summary.n).mean())
    if table.raters is None:
        single = _consistency("ICC(1,1)", table)
        return Correlations(single, _of_mean("ICC(1,k)", single, k), single)
    single = _absolute_agreement("ICC(2,1)", table, table.raters)
    return Correlations(single, _of_mean("ICC(2,k)", single, k), _consistency("ICC(3,1)", table))


def _consistency(name: str, table: Anova) -> Estimate:
    return _correlation(name, table, table.error.value, table.error.freedom)


def _absolute_agreement(name: str, table: Anova, raters: MeanSquare) -> Estimate:
    units, error = table.units, table.error
    noise = error.value + (raters.value - error.value) / raters.size
    if noise == 0:
        return _correlation(name, table, noise, error.freedom)
    # The units' mean square is set against a mix of the other two, which has Satterthwaite's degrees of freedom.
    from_raters = (units.value - error.value) / noise * raters.value / raters.size
    variance = from_raters**2 / raters.freedom + (units.value - from_raters) ** 2 / error.freedom
    return _correlation(name, table, noise, max(units.value**2 / variance, 1) if variance else error.freedom)


def _correlation(name: str, table: Anova, noise: float, noise_freedom: float) -> Estimate:
    """Give the units' variance as a share of itself plus the variance `noise`."""
    from scipy.special import fdtri

    units, error = table.units, table.error

    def share(mean_square: float) -> float:
        variance = (mean_square - error.value) / units.size
        return variance / (variance + noise) if variance + noise > 0 else nan

    if error.value == 0 and error.freedom < FEWEST_FOR_EXACT_FIT:
        return Estimate(name, share(units.value))
    low = units.value / fdtri(units.freedom, noise_freedom, UPPER_QUANTILE)
    high = units.value * fdtri(noise_freedom, units.freedom, UPPER_QUANTILE)
    return Estimate(name, share(units.value), share(low), share(high))


def _of_mean(name: str, single: Estimate, k: float) -> Estimate:
    """Step up to the mean of `k` ratings by the Spearman-Brown formula, which has no value below `-1 / (k - 1)`."""
    values = (float(single), single.low, single.high)
    return Estimate(name, *(k * one / (1 + (k - 1) * one) if (k - 1) * one > -1 else nan for one in values))
