"""The default method: the rating estimator and the Bayesian average, joined. `docs/calibrated.md` has the formulas."""

from dataclasses import dataclass, replace

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.engine import Engine
from commonscale.core.fit import Converted, Fit, contribution
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.summary import Range
from commonscale.methods import mean
from commonscale.methods.calibrated.doubt import error_variance
from commonscale.methods.calibrated.items import prior_by_company, shrink
from commonscale.methods.calibrated.level import Model, noise_variance
from commonscale.methods.calibrated.raters import Calibrate, Yardstick, batch_sums, company_of, measure
from commonscale.methods.calibrated.settle import settle
from commonscale.methods.calibrated.shape import Shape, Shaped
from commonscale.settings import Options


def fit(ratings: Ratings, options: Options) -> Fit:
    summary = ratings.summary
    if summary.variance == 0:
        return replace(mean.fit(ratings, options), variance=np.zeros(len(summary.n)))
    if ratings.rater_ids is None:
        found = _without_raters(ratings)
    else:
        shape = Shape.of(ratings)
        with ratings.engine.derive(shape.blend) as blended:
            shape = shape.fitted_to(blended)
            with blended.derive(shape.widen) as shaped:
                found = _with_raters(ratings, shape, shaped)
    bounds = summary.range if options.scale is None else Range(*Range(*options.scale).signed(options.sign))
    return replace(found, bounds=bounds, resolution=1e-9)


def _with_raters(ratings: Ratings, shape: Shape, shaped: Engine[Shaped]) -> Fit:
    summary = ratings.summary
    (beliefs, yardstick, swept), converged = Model(shaped, summary, ratings.components).solve()

    # Weighing by ratings keeps a few one-time raters from moving the level of every score.
    level = swept.leniency_by_rating / summary.n_ratings
    average, precision = beliefs.average + level, beliefs.precision
    company = company_of(shaped.total(_batches, yardstick), precision, yardstick)
    prior = prior_by_company(
        average, precision, company, beliefs.quality_variance, summary.variance / 3, 1 - beliefs.mixing
    )
    rule = Calibrate(shape, yardstick, level + swept.leniency / summary.n_raters, prior)
    sums = np.column_stack([precision, precision * average])
    found = Fit(rule, sums, prior.mean(company), 1 / prior.variance, usual_weight=1 / yardstick.noise_variance)
    variance = error_variance(shaped, yardstick, found, ratings.components, beliefs.mixing)
    return replace(found, variance=variance, converged=converged)


def _batches(shaped: Shaped, yardstick: Yardstick) -> Floats:
    return batch_sums(shaped.shard, measure(shaped, yardstick))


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

    (centre, prior_weight, precision), converged = settle(step, np.zeros(2), 1e-5)
    sums = ratings.engine.total(contribution, Weigh(precision))
    variance = 1 / (sums[:, 0] + prior_weight)
    return Fit(
        Weigh(precision), sums, centre, prior_weight, variance=variance, usual_weight=precision, converged=converged
    )
