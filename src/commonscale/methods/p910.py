"""The subject model of ITU-T P.910."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.fit import Converted, Fit, Rule, contribution
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import item_table, sum_by_rater
from commonscale.core.shard import Shard
from commonscale.methods.base import Caveats, Fitted, Method

# These three, and the plain iteration, are part of the reference implementation's values.
VARIANCE_FLOOR = 1e-8
TOLERANCE = 1e-8
MAX_SWEEPS = 1000
# The iteration runs all its sweeps wherever a rater rated once, so a quick fit gets a budget of sweeps times ratings.
QUICK_WORK = 200_000_000
FEWEST_QUICK_SWEEPS = 30


@dataclass(frozen=True, kw_only=True)
class P910(Method):
    """Removes each rater's bias, and weighs them by the inverse of the variance of what is left.

    The source is Annex E of ITU-T Recommendation P.910, and the values are those of Netflix's sureal.
    """

    name = "p910"
    summary = "ITU-T P.910 Annex E, which removes each rater's bias and weighs them by their consistency."
    description = (
        "A score is an average that allows for harsh and generous raters, and counts consistent raters for more."
    )
    needs_raters = True
    caveats = Caveats(
        unbounded_weights="P.910 gives them a weight of up to 1e8, so they alone decide their items. "
        "That is the standard's value on sparse data."
    )
    has_margins = True

    def fit(self, ratings: Ratings) -> Fit:
        return _iterate(ratings, MAX_SWEEPS)

    def quick_fit(self, ratings: Ratings) -> Fit:
        return _iterate(ratings, min(max(FEWEST_QUICK_SWEEPS, QUICK_WORK // ratings.summary.n_ratings), MAX_SWEEPS))

    def margins(self, fitted: Fitted) -> Floats:
        """Follow the standard, whose standard error is the deviation of an item's residuals over the root of `n`.

        It would call a single rating exact, so that has no margin here.
        """
        n, fit = fitted.ratings.summary.n, fitted.fit
        mean, mean_square = fitted.ratings.engine.total(_residual_sums, fit.rule, fit.estimate) / n
        error = np.sqrt(np.maximum(mean_square - mean**2, 0) / n)
        return np.where(n > 1, NormalDist().inv_cdf(0.5 + self.coverage / 2) * error, np.nan)


@dataclass(frozen=True)
class Debias:
    """Measures each rater's bias and inconsistency against the items' qualities."""

    quality: Floats
    """The qualities, as an `item_table`."""
    mean_bias: float = 0.0

    def __call__(self, shard: Shard) -> Converted:
        sums = sum_by_rater(shard, shard.mark, self.quality)
        bias = sums.residuals / shard.n
        inconsistency = np.maximum(sums.squares / shard.n - bias**2, 0)
        return Converted(shard.mark, 1 / (inconsistency + VARIANCE_FLOOR), bias - self.mean_bias)


def _iterate(ratings: Ratings, most_sweeps: int) -> Fit:
    ratings.require_raters("The p910 method")
    engine, quality = ratings.engine, ratings.summary.item_mean
    for _ in range(most_sweeps):
        previous, sums = quality, engine.total(contribution, Debias(item_table(quality)))
        weight, total = sums.T
        quality = total / weight
        if converged := bool(np.linalg.norm(quality - previous) < TOLERANCE):
            break
    # The standard centres the biases on zero, which moves every quality by their mean.
    mean_bias = engine.total(_total_bias, item_table(quality)) / ratings.summary.n_raters
    sums = np.column_stack([weight, total + mean_bias * weight])
    return Fit(Debias(item_table(previous), mean_bias), sums, resolution=1e-9, converged=converged)


def _total_bias(shard: Shard, quality: Floats) -> float:
    return float((sum_by_rater(shard, shard.mark, quality).residuals / shard.n).sum())


def _residual_sums(shard: Shard, rule: Rule, quality: Floats) -> Floats:
    """Give two rows, with the sums of each item's residuals and of their squares."""
    value, _, bias = rule(shard)
    assert bias is not None
    residual = shard.per_row(value - shard.per_mark(bias)) - quality.take(shard.item)
    return np.array([np.bincount(shard.item, each, shard.n_items) for each in (residual, residual**2)])


METHOD = P910
