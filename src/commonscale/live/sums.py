"""All that a rater adds to the running sums. With a sign of -1 it takes them out again."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.fit import Rule
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.core.summary import Range, Summary
from commonscale.methods.calibrated.raters import Calibrate, batch_sums

WATCHED_SHARES = np.append((np.arange(15) + 0.5) / 15, 1)


class Sums(NamedTuple):
    converted: Floats
    """Per item: as in `Fit.sums`."""
    plain: Floats
    """Per item: the number of its ratings, and their sum."""
    batches: Floats
    """Per item, for calibrated: its `batch_sums`."""
    n_raters: float
    scales: Floats
    """The sum of the personal scales, at the watched shares."""
    squares: float
    at_ends: Floats
    """How many ratings are the lowest, and the highest, of the fitted ones."""
    range: Range
    """It only widens."""

    def for_items(self, n_items: int) -> "Sums":
        """With room for new items."""
        converted, plain, batches = (np.vstack([sums, np.zeros((n_items - len(sums), 2))]) for sums in self[:3])
        return self._replace(converted=converted, plain=plain, batches=batches)


def sums_of(shard: Shard, signs: Floats, rule: Rule, fitted: Summary) -> Sums:
    """`signs` is by rater code."""
    sign = signs[shard.rater]
    if isinstance(rule, Calibrate):
        (value, weight, leniency), raters = rule.measured(shard)
        batches = batch_sums(shard, raters._replace(weight=sign * raters.weight))
    else:
        (value, weight, leniency), batches = rule(shard), np.zeros((shard.n_items, 2))
    uses, ends = shard.per_mark(sign) * shard.uses, (fitted.range.low, fitted.range.high)
    rows = shard.rater_rows[:-1, None] + np.ceil(shard.n[:, None] * WATCHED_SHARES).astype(np.int64)
    return Sums(
        converted=sum_by_item(shard, value, sign if weight is None else sign * weight, leniency),
        plain=sum_by_item(shard, shard.mark, sign),
        batches=batches,
        n_raters=float(sign.sum()),
        scales=np.einsum("r,rp->p", sign, shard.mark[np.searchsorted(shard.first_row, rows) - 1]),
        squares=float((uses * (shard.mark - fitted.mean) ** 2).sum()),
        at_ends=np.array([uses[shard.mark == end].sum() for end in ends]),
        range=Range(float(shard.mark.min()), float(shard.mark.max())),
    )
