"""The parts of a score's uncertainty that the noise in its own ratings does not account for."""

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.ratings import Ratings
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.item_sums import rater_sums
from commonscale.methods.calibrated.prior import Estimates, Evidence
from commonscale.methods.calibrated.raters import NOISE_PRIOR, ItemReference, Measured

# These were set by simulation, so that intervals cover as often as they say. The first two are how much the errors of
# neighbouring raters add to an item's own raters': where batches are uneven, and besides that in a chain.
UNEVEN, CHAIN = 0.6, 2.8
# With no item rated twice, the share of an average that is signal is unknown, and has about this variance.
UNKNOWN_RELIABILITY, REPEATS_TO_HALVE_IT = 0.18, 5


def inherited_variance(
    from_raters: Floats,
    reference: ItemReference,
    ratings: Ratings,
    estimates: Estimates,
    within_to_between: float,
) -> Floats:
    """Give the variance that each item inherits from its raters, whose leniency and precision are only estimates.

    `from_raters` are the summed `rater_variances`.
    """
    raters, of_leniency, of_precision, precision = from_raters.T
    # Where batches are uneven, raters overlap with the same few others, and the fewer, the more their errors add up.
    overlap = 1 + (1 - within_to_between) * (UNEVEN + CHAIN / np.maximum(ratings.summary.n - 1, 1) ** 3)
    of_level = level_variance(ratings.components, raters, estimates, reference)[ratings.components]
    # The error reaches an estimate through its own ratings, and through its prior as far as that follows its batches.
    of_prior = estimates.variance * estimates.prior_weight
    gain = 1 - of_prior * within_to_between
    variance: Floats = (
        gain**2 * (overlap * of_leniency / precision**2 + of_level) + estimates.variance**2 * of_precision
    )
    return variance


def level_variance(components: Ints, raters: Floats, estimates: Estimates, reference: ItemReference) -> Floats:
    """Give the variance of each component's level: all its items could be better, and all its raters stricter.

    `raters` has each item's share of its raters, who each count 1 in all.
    """
    precision = np.bincount(components, estimates.prior_weight + raters / reference.leniency_variance)
    variance: Floats = 1 / precision
    return variance


def unidentified_variance(summary: Summary, estimates: Estimates, evidence: Evidence) -> Floats:
    """Give the variance from not knowing how far to shrink, which only repeated ratings of items can show."""
    repeats = summary.n_ratings - len(summary.n)
    return UNKNOWN_RELIABILITY / (1 + repeats / REPEATS_TO_HALVE_IT) * (evidence.average - estimates.prior_mean) ** 2


def rater_variances(measured: Measured, leniency_variance: float) -> Floats:
    """Give each item's share of its raters, the variances that their leniency and precision add, and their weight."""
    (normalised, raters), n = measured, measured.normalised.shard.n
    # Ratings of uncertain items say less about the rater: this is the diagonal of the Schur complement.
    information = np.maximum(n * raters.precision - raters.precision * raters.weight * raters.item_variance, 0)
    of_leniency = raters.weight**2 / (information + 1 / leniency_variance)
    of_precision = 2 * raters.weight / (n + NOISE_PRIOR - 2)
    return rater_sums(normalised, 1 / n, of_leniency, of_precision, raters.weight)
