"""Runs the steps of the default method."""

from dataclasses import dataclass, replace

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.discounts import Discounts
from commonscale.core.engine import Engine
from commonscale.core.fit import Converted, Fit
from commonscale.core.fixed_point import fixed_point
from commonscale.core.openness import openness
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.campaigns import Screening, screened
from commonscale.methods.calibrated.huber import robust_averages
from commonscale.methods.calibrated.item_sums import rater_sums
from commonscale.methods.calibrated.normalisation import Normalisation, Normalised
from commonscale.methods.calibrated.posterior import AllEqual, SkewedPosterior
from commonscale.methods.calibrated.prior import Evidence, Prior
from commonscale.methods.calibrated.random_effects import RandomEffects, noise_variance
from commonscale.methods.calibrated.raters import MOST_WEIGHT, Calibrate, Measured
from commonscale.methods.calibrated.shrinkage import batch_slope, first_guess, shrink
from commonscale.methods.calibrated.variance import inherited_variance, rater_variances, unidentified_variance
from commonscale.methods.mean import plain_fit

RESOLUTION = 1e-9


@dataclass(frozen=True, kw_only=True)
class CalibratedFit(Fit):
    """A fit to known raters, with all that live scores need to follow it."""

    rule: Calibrate
    posterior: SkewedPosterior
    prior: Prior
    screening: Screening | None
    """This is None where campaigns are not looked for."""


def fit_with_raters(ratings: Ratings, *, discount_campaigns: bool) -> CalibratedFit:
    screening = screened(ratings) if discount_campaigns else None
    normalisation = Normalisation.of(ratings, screening.discounts if screening else Discounts.none())
    with ratings.engine.derive(normalisation.blend) as blended:
        normalisation = normalisation.fitted_to(blended)
        with blended.derive(normalisation.finish) as normalised:
            return _fit_normalised(ratings, normalised, normalisation, screening)


def _fit_normalised(
    ratings: Ratings, normalised: Engine[Normalised], normalisation: Normalisation, screening: Screening | None
) -> CalibratedFit:
    summary, discounts = ratings.summary, normalisation.discounts
    n, plain_mean = discounts.remaining(summary)
    how_open = openness(discounts.remaining(replace(summary, weighted=None))[0], summary.n_raters)
    (state, reference, swept), converged = RandomEffects(normalised, summary, ratings.components).solve()
    # Weighing by ratings keeps a few one-time raters from moving the level of every score.
    state = state._replace(average=state.average + swept.leniency_by_rating / summary.n_ratings)
    level = swept.leniency_by_rating / summary.n_ratings + swept.leniency / summary.n_raters
    reference = reference._replace(most_weight=MOST_WEIGHT * swept.precision_by_rating / summary.n_ratings)
    with normalised.derive(Measured.of, reference) as measured:
        limits, precision, average = robust_averages(measured, state, level, summary, how_open)
        others_mean, batch_mean = measured.total(_batches, reference.lead).T / precision
        from_raters = measured.total(rater_variances, reference.leniency_variance)

    slope = batch_slope(average, precision, others_mean, state.quality_variance, summary, 1 - state.within_to_between)
    evidence = Evidence(average, precision, batch_mean, n, plain_mean)
    # A batch's mean that held the item itself would seem to predict it better than it does.
    prior = Prior.fitted_to(evidence._replace(batch_mean=others_mean), ratings, slope, how_open)
    estimates, rule = prior.shrink(evidence), Calibrate(normalisation, reference, level, limits)
    inherited = inherited_variance(from_raters, reference, ratings, estimates, state.within_to_between)
    own = estimates.variance + unidentified_variance(summary, estimates, evidence)
    return CalibratedFit(
        rule=rule,
        sums=np.column_stack([precision, precision * average]),
        prior_mean=estimates.prior_mean,
        prior_weight=estimates.prior_weight,
        bounds=ratings.bounds,
        resolution=RESOLUTION,
        posterior=SkewedPosterior(estimates, own, inherited, rule),
        adjustment=rule.adjusted,
        discounts=discounts,
        usual_weight=1 / reference.noise_variance,
        converged=converged,
        prior=prior,
        screening=screening,
    )


def _batches(measured: Measured, lead: Floats) -> Floats:
    """Give two weighted sums for each item of the leads of its raters' other items: exactly, and as `batch_sums`."""
    normalised, raters = measured
    n, by_row = normalised.shard.n, normalised.shard.weight
    per_rater = raters.weight / n, raters.weight * raters.batch / n, raters.weighted_rest(n)
    share, whole_batches, rest = rater_sums(normalised, *per_rater, by_row=by_row).T
    return np.column_stack([whole_batches - share * lead, rest])


def fit_without_raters(ratings: Ratings) -> Fit:
    """Fit with no leniency and one noise for all, which leaves a Bayesian average whose prior is fitted."""
    summary, guess = ratings.summary, first_guess(ratings.summary)
    n, mean = summary.n, summary.item_mean

    def step(logs: Floats) -> tuple[Floats, float]:
        quality_variance, noise = guess * np.exp(logs)
        shrunk = shrink(mean, n / noise, quality_variance, guess)
        squares = summary.within_squares + (n * ((mean - shrunk.quality) ** 2 + shrunk.variance)).sum()
        return np.log(np.array([shrunk.prior_variance, noise_variance(squares, summary)]) / guess), 1 / noise

    precision, converged = fixed_point(step, np.zeros(2), 1e-5)
    weight, weighted_mean = summary.weight, summary.weighted_mean
    evidence = Evidence(weighted_mean, weight * precision, np.zeros(len(n)), weight, weighted_mean)
    estimates = Prior.fitted_to(evidence, ratings, 0.0, openness(n, int(n.max()))).shrink(evidence)
    own = estimates.variance + unidentified_variance(summary, estimates, evidence)
    return Fit(
        rule=_Weigh(precision),
        sums=precision * np.column_stack([weight, weight * weighted_mean]),
        prior_mean=estimates.prior_mean,
        prior_weight=estimates.prior_weight,
        bounds=ratings.bounds,
        resolution=RESOLUTION,
        posterior=SkewedPosterior(estimates, own, np.zeros(len(n))),
        usual_weight=precision,
        converged=converged,
    )


@dataclass(frozen=True)
class _Weigh:
    """Gives every rating the same weight."""

    precision: float

    def __call__(self, shard: Shard) -> Converted:
        return Converted(shard.mark, np.full(len(shard.rater), self.precision))


def fit_all_equal(ratings: Ratings) -> Fit:
    """Fit ratings that are all the same, from which nothing can be learned."""
    return replace(plain_fit(ratings.summary), rule=_all_alike, posterior=AllEqual(ratings.summary.item_mean))


def _all_alike(shard: Shard) -> Converted:
    """Give every rater the usual weight and no leniency."""
    return Converted(shard.mark, np.ones(len(shard.rater)), np.zeros(len(shard.rater)))
