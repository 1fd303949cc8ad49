"""All that a rater adds to the running sums of live scores. With a sign of -1 it takes them out again."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.core.summary import Range, Summary
from commonscale.methods.incremental import IncrementalFit

WATCHED_QUANTILES = np.append((np.arange(15) + 0.5) / 15, 1)


class RunningSums(NamedTuple):
    """The sums from which scores follow, and those that show when a full fit is due."""

    converted: Floats
    """A row for each item, with the method's own sums."""
    plain: Floats
    """A row for each item, with the number of its ratings and their sum."""
    weighted: Floats
    """A row for each item, with the sums of its weights, its weighted ratings and its squared weights, if any."""
    n_raters: float
    scales: Floats
    """The sum of the personal scales, at the watched quantiles."""
    squares: float
    """The sum of the ratings' squared distances from the mean that they had at the last fit."""
    at_ends: Floats
    """How many ratings equal the lowest, and how many the highest, of the last fit."""
    range: Range
    """The range of the ratings, which only widens."""

    @property
    def n(self) -> Floats:
        """For each item, the number of its ratings."""
        return self.plain[:, 0]

    def for_items(self, n_items: int) -> "RunningSums":
        """Make room for new items."""
        converted, plain, weighted = (
            np.pad(sums, ((0, n_items - len(sums)), (0, 0))) for sums in (self.converted, self.plain, self.weighted)
        )
        return self._replace(converted=converted, plain=plain, weighted=weighted)


def running_sums(
    shard: Shard, signs: Floats, incremental: IncrementalFit, at_fit: Summary, is_weighted: bool
) -> RunningSums:
    """Give a shard's part of the sums. `signs` has an entry for each rater's code."""
    sign = signs[shard.rater]
    uses = shard.per_mark(sign) * shard.uses
    rows = shard.rater_rows[:-1, None] + np.ceil(shard.n[:, None] * WATCHED_QUANTILES).astype(np.int64)
    return RunningSums(
        converted=incremental.sums(shard, sign),
        plain=sum_by_item(shard, shard.mark, sign),
        weighted=_weighted_sums(shard, sign) if is_weighted else np.empty((shard.n_items, 0)),
        n_raters=float(sign.sum()),
        scales=np.einsum("r,rp->p", sign, shard.mark[np.searchsorted(shard.first_row, rows) - 1]),
        squares=float((uses * (shard.mark - at_fit.mean) ** 2).sum()),
        at_ends=np.array([uses[shard.mark == end].sum() for end in (at_fit.range.low, at_fit.range.high)]),
        range=Range(float(shard.mark.min()), float(shard.mark.max())),
    )


def _weighted_sums(shard: Shard, sign: Floats) -> Floats:
    squares = sum_by_item(shard, shard.mark, sign, by_row=None if shard.weight is None else shard.weight**2)
    return np.column_stack([sum_by_item(shard, shard.mark, sign, by_row=shard.weight), squares[:, 0]])
