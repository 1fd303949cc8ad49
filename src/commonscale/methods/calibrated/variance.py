"""How far the scores may be from the truth: by noise in an item's own ratings, and by error in its raters' leniency."""

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.fit import Fit
from commonscale.core.reductions import sum_by_item
from commonscale.methods.calibrated.normalisation import Normalised
from commonscale.methods.calibrated.raters import NOISE_PRIOR, ItemReference, measure


def error_variance(
    engine: Engine[Normalised], reference: ItemReference, fit: Fit, components: Ints, within_to_between: float
) -> Floats:
    own = own_variance(fit)
    raters, from_raters = engine.total(_from_raters, reference, within_to_between).T
    of_component = component_variance(components, raters, fit.prior_weight, reference.leniency_variance)
    variance: Floats = own + own**2 * from_raters + (own * fit.weight) ** 2 * of_component[components]
    return variance


def own_variance(fit: Fit) -> Floats:
    """Per item: the variance of its error if all leniencies were reliability."""
    return 1 / (fit.weight + fit.prior_weight)


def component_variance(components: Ints, raters: Floats, prior_weight: float, leniency_variance: float) -> Floats:
    """Per linked group: the doubt about its level. All its items could be better, and all its raters stricter."""
    variance: Floats = 1 / (
        np.bincount(components) * prior_weight + np.bincount(components, raters) / leniency_variance
    )
    return variance


def _from_raters(normalised: Normalised, reference: ItemReference, within_to_between: float) -> Floats:
    """Per item: its share of its raters, who each count 1 in all; and the variance they add to its weighted sum."""
    shard, raters = normalised.shard, measure(normalised, reference)
    # Ratings of doubtful items say less about the rater: this is the diagonal of the Schur complement.
    reliability = np.maximum(shard.n * raters.precision - raters.precision * raters.weight * raters.item_variance, 0)
    # Where batches are uneven, raters overlap with the same few others, whose errors then add up.
    of_leniency = (2 - within_to_between) * raters.weight**2 / (reliability + 1 / reference.leniency_variance)
    of_precision = 2 * raters.weight / (shard.n + NOISE_PRIOR - 2)
    return sum_by_item(shard, np.zeros(len(shard.mark)), 1 / shard.n, -(of_leniency + of_precision) * shard.n)
