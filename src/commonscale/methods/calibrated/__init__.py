"""The default method: the rating estimator and the Bayesian average, joined. `docs/calibrated.md` has the formulas."""

from dataclasses import dataclass, replace

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.fit import Converted, Fit, contribution
from commonscale.core.fixed_point import fixed_point
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.methods.base import Caveats, Fitted, Method
from commonscale.methods.bayesian import Bayesian
from commonscale.methods.calibrated.incremental import RunningCalibrated
from commonscale.methods.calibrated.items import prior_by_batch, shrink
from commonscale.methods.calibrated.normalisation import Normalisation, Normalised
from commonscale.methods.calibrated.posterior import NormalPosterior
from commonscale.methods.calibrated.random_effects import RandomEffects, noise_variance
from commonscale.methods.calibrated.raters import Calibrate, ItemReference, batch_mean_of, batch_sums, measure
from commonscale.methods.calibrated.variance import error_variance
from commonscale.methods.incremental import IncrementalFit
from commonscale.methods.mean import plain_fit


@dataclass(frozen=True, kw_only=True)
class Calibrated(Method):
    """Moves each rater towards the consensus scale, fits their leniency and noise, and shrinks thinly rated items."""

    name = "calibrated"
    summary = "Allows for personal scales, uneven batches and few ratings, and gives intervals."
    description = (
        "A score is an average that allows for harsh and generous raters, and is cautious about items with few ratings."
    )
    caveats = Caveats(ignores_sample_size=False, constant_rater="They get little weight.")
    has_posterior = True
    is_incremental = True
    reproducibility = 1e-7

    def fit(self, ratings: Ratings) -> Fit:
        if ratings.summary.variance == 0:
            found = plain_fit(ratings.summary)
            return replace(found, posterior=NormalPosterior(found, np.zeros(len(found.sums))))
        if ratings.rater_ids is None:
            found = _without_raters(ratings)
        else:
            normalisation = Normalisation.of(ratings)
            with ratings.engine.derive(normalisation.blend) as blended:
                normalisation = normalisation.fitted_to(blended)
                with blended.derive(normalisation.widen) as normalised:
                    found = _with_raters(ratings, normalisation, normalised)
        return replace(found, bounds=ratings.bounds, resolution=1e-9)

    def incremental(self, fitted: Fitted, codes: Ints, n_items: int) -> IncrementalFit:
        return RunningCalibrated(fitted.fit, codes).for_items(n_items)

    def describe(self, ratings: Ratings) -> str:
        return Bayesian.description if ratings.rater_ids is None else self.description


METHOD = Calibrated


def _with_raters(ratings: Ratings, normalisation: Normalisation, normalised: Engine[Normalised]) -> Fit:
    summary = ratings.summary
    (state, reference, swept), converged = RandomEffects(normalised, summary, ratings.components).solve()

    # Weighing by ratings keeps a few one-time raters from moving the level of every score.
    level = swept.leniency_by_rating / summary.n_ratings
    average, precision = state.average + level, state.precision
    batch_mean = batch_mean_of(normalised.total(_batches, reference), precision, reference)
    prior = prior_by_batch(
        average, precision, batch_mean, state.quality_variance, summary.variance / 3, 1 - state.within_to_between
    )
    rule = Calibrate(normalisation, reference, level + swept.leniency / summary.n_raters, prior)
    sums = np.column_stack([precision, precision * average])
    found = Fit(rule, sums, prior.mean(batch_mean), 1 / prior.variance, usual_weight=1 / reference.noise_variance)
    variance = error_variance(normalised, reference, found, ratings.components, state.within_to_between)
    return replace(found, posterior=NormalPosterior(found, variance), converged=converged)


def _batches(normalised: Normalised, reference: ItemReference) -> Floats:
    return batch_sums(normalised.shard, measure(normalised, reference))


@dataclass(frozen=True)
class Weigh:
    precision: float

    def __call__(self, shard: Shard) -> Converted:
        return Converted(shard.mark, np.full(len(shard.rater), self.precision))


def _without_raters(ratings: Ratings) -> Fit:
    """No leniency and one noise for all, which leaves a Bayesian average whose prior is fitted."""
    summary, third = ratings.summary, ratings.summary.variance / 3
    within_items = max(
        summary.n_ratings * summary.variance - (summary.n * (summary.item_mean - summary.mean) ** 2).sum(), 0
    )

    def step(logs: Floats) -> tuple[Floats, tuple[float, float, float]]:
        prior_variance, noise = third * np.exp(logs)
        shrunk = shrink(summary.item_mean, summary.n / noise, prior_variance, third)
        squares = within_items + (summary.n * ((summary.item_mean - shrunk.quality) ** 2 + shrunk.variance)).sum()
        variances = np.array([shrunk.prior_variance, noise_variance(squares, summary)])
        return np.log(variances / third), (shrunk.centre, 1 / prior_variance, 1 / noise)

    (centre, prior_weight, precision), converged = fixed_point(step, np.zeros(2), 1e-5)
    sums = ratings.engine.total(contribution, Weigh(precision))
    found = Fit(Weigh(precision), sums, centre, prior_weight, usual_weight=precision, converged=converged)
    return replace(found, posterior=NormalPosterior(found, 1 / (found.weight + prior_weight)))
