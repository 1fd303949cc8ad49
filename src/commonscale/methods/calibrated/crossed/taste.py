"""Allows for a rater who likes one item in every context, as a judge does who marks all its criteria high.

Such ratings share an error that more contexts do not average away, and only more raters do.
"""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.kernel import kernel
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.crossed.effects import Leniency, OutputReference
from commonscale.methods.calibrated.normalisation import Normalised


class Pairs(NamedTuple):
    """Sums over the pairs of a rater and an item."""

    by_item: Floats
    """For each item, the sum of its raters' squared shares, and that of each times the variance of their leniency."""
    n: int
    squares: float
    """The sum of each pair's number of ratings times the square of their mean residual."""

    def taste_variance(self, summary: Summary, noise: float) -> float:
        """Estimate the variance of a rater's taste for an item, as an analysis of variance does."""
        freedom, size = self.n - len(summary.n) - summary.n_raters + 1, summary.n_ratings / self.n
        if not summary.n_raters or freedom <= 0 or size <= 1:
            return 0.0
        # Where pairs are seldom repeated the estimate is wild, but taste is a part of the noise and cannot exceed it.
        return min(max(self.squares / freedom - noise, 0) / (size - 1), noise)


def pair_sums(normalised: Normalised, reference: OutputReference, item_of_output: Ints, weight: Floats) -> Pairs:
    """Sum over a shard's pairs. `weight` has, for each output, the share of its item's score that one rating makes."""
    shard, leniency = normalised.shard, Leniency.of(normalised, reference)
    residual = shard.per_row(normalised.value - shard.per_mark(leniency.mean)) - reference.outputs[:, 0].take(
        shard.item
    )
    share = weight.take(shard.item) * np.repeat(normalised.trust, shard.n) * normalised.row_weights()
    by_item, totals = np.zeros((int(item_of_output.max()) + 1, 2)), np.zeros(2)
    item, pair = item_of_output.take(shard.item), np.zeros((len(by_item), 3))
    _add_pairs(item, shard.rater_rows, residual, share, leniency.variance, pair, by_item, totals)
    return Pairs(by_item, int(totals[0]), float(totals[1]))


@kernel
def _add_pairs(
    item: Ints,
    starts: Ints,
    residual: Floats,
    share: Floats,
    variance: Floats,
    pair: Floats,
    by_item: Floats,
    totals: Floats,
) -> None:
    for rater in range(len(variance)):
        for row in range(starts[rater], starts[rater + 1]):
            pair[item[row], 0] += 1
            pair[item[row], 1] += residual[row]
            pair[item[row], 2] += share[row]
        for row in range(starts[rater], starts[rater + 1]):
            code = item[row]
            n, residuals, weight = pair[code, 0], pair[code, 1], pair[code, 2]
            if n:
                totals[0] += 1
                totals[1] += residuals * residuals / n
                by_item[code, 0] += weight * weight
                by_item[code, 1] += weight * weight * variance[rater]
                pair[code, 0] = pair[code, 1] = pair[code, 2] = 0
