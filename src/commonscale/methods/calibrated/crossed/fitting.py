"""Runs the steps of the default method where there are contexts."""

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.contexts import Contexts
from commonscale.core.discounts import Discounts
from commonscale.core.engine import Engine
from commonscale.core.fit import ContextEffects, Fit
from commonscale.core.ratings import Ratings
from commonscale.methods.calibrated.campaigns import screened
from commonscale.methods.calibrated.crossed.effects import CrossedEffects, Leniency, OutputReference, Variances
from commonscale.methods.calibrated.crossed.posterior import NormalPosterior
from commonscale.methods.calibrated.crossed.rule import AllowForContexts
from commonscale.methods.calibrated.crossed.taste import pair_sums
from commonscale.methods.calibrated.fitting import RESOLUTION
from commonscale.methods.calibrated.huber import limits_around
from commonscale.methods.calibrated.item_sums import rating_sums
from commonscale.methods.calibrated.normalisation import Normalisation, Normalised
from commonscale.methods.calibrated.shrinkage import shrink


def fit_in_contexts(ratings: Ratings, contexts: Contexts, *, discount_campaigns: bool) -> Fit:
    """Fit to the marks as they were given, without quantile normalisation.

    A rater's marks here show their contexts as much as their scale, and moving them to the consensus loses accuracy.
    """
    normalisation = Normalisation(Discounts.none())
    with ratings.by_output.engine as outputs:
        if ratings.rater_ids is not None:
            discounts = screened(ratings.by_output).discounts if discount_campaigns else Discounts.none()
            normalisation = Normalisation.of_effort(ratings, discounts)
        with outputs.derive(normalisation) as normalised:
            return _fit_normalised(ratings, contexts, normalised, normalisation)


def _fit_normalised(
    ratings: Ratings, contexts: Contexts, normalised: Engine[Normalised], normalisation: Normalisation
) -> Fit:
    summary, item = ratings.summary, contexts.item
    solution, converged = CrossedEffects(normalised, contexts, summary).solve()
    reference, variances = solution.reference, solution.reference.variances
    # The scores are on the scale of the average rating's rater and context, as the plain means are.
    level, effect = solution.leniency_by_rating / summary.n_ratings, solution.state.context_effect
    expected, uncertainty = reference.outputs[:, :2].T
    limits = limits_around(expected + level, uncertainty + variances.noise, summary, openness=0)
    n, total = normalised.total(_final_sums, reference, level, limits).T
    effect = effect - float(np.average(effect[contexts.context], weights=ratings.by_output.summary.n))
    ease, precision = effect[contexts.context], variances.output_precision(n)
    average = total / n - ease

    of_outputs = contexts.sum_by_item(precision)
    pairs = normalised.total(pair_sums, reference, item, precision / n / of_outputs[item])
    taste = pairs.taste_variance(summary, variances.noise)
    of_taste, of_leniency = (pairs.by_item * (taste, 1)).T
    item_precision = of_outputs / (1 + of_outputs * of_taste)
    item_average = contexts.sum_by_item(precision * average) / of_outputs
    shrunk = shrink(item_average, item_precision, variances.item, 0)

    information = of_outputs * solution.item_information / solution.items.precision
    error_precision = information / (1 + information * (of_taste + of_leniency))
    kept = precision / n * variances.noise * (item_precision / of_outputs)[item]
    rule = AllowForContexts(normalisation, reference, level, limits, ease, kept)
    quality = shrunk.quality[item]
    output_score = quality + ease + variances.output * precision * (average - quality)
    return Fit(
        rule=rule,
        sums=np.column_stack([item_precision, item_precision * item_average]),
        prior_mean=shrunk.centre,
        prior_weight=1 / variances.item,
        bounds=ratings.bounds,
        resolution=RESOLUTION,
        posterior=NormalPosterior(shrunk, _variance(error_precision, variances), solution.freedom, rule, n),
        adjustment=rule.adjusted,
        discounts=normalisation.discounts,
        contexts=ContextEffects(
            effect, output_score, {part: value**0.5 for part, value in variances._asdict().items() if value}
        ),
        usual_weight=1 / variances.noise,
        converged=converged,
    )


def _final_sums(normalised: Normalised, reference: OutputReference, level: float, limits: Floats) -> Floats:
    """Give the outputs' sums, with each rating within its limits and with its own weight."""
    leniency = Leniency.of(normalised, reference).mean - level
    return rating_sums(normalised, normalised.trust, leniency, limits, normalised.shard.weight)


def _variance(precision: Floats, variances: Variances) -> Floats:
    """Give each item's posterior variance, with the part that it takes over from the uncertain mean of all items."""
    variance = 1 / (precision + 1 / variances.item)
    reliability = precision * variance
    total: Floats = variance + (1 - reliability) ** 2 * variances.item / (reliability.sum() + 1)
    return total
