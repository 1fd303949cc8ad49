"""Watches for what the running sums miss: when items move, their raters' leniency follows, and then so do the items."""

import numpy as np

from commonscale.core.arrays import Floats, Mask, ratio
from commonscale.core.engine import Engine
from commonscale.core.reductions import item_table, sum_by_item, sum_by_rater
from commonscale.core.shard import Shard
from commonscale.engines.threads import Threads

TOLERANCE = 0.003  # as a share of the scale's width
MOST_PAST_TOLERANCE = 0.005  # as a share of the items
ROWS_PER_CALL = 30_000  # what a call may spend, on average, on the raters who did not change


class LeniencyDrift:
    """Estimates how far each item would move if its raters' leniency were measured anew."""

    def __init__(self, shards: Engine[Shard], n_ratings: int, width: float) -> None:
        """`shards` are those of the last fit, and `width` is that of the scale."""
        self._shards, self._n_ratings, self._width = shards, n_ratings, width
        self._largest = np.zeros(0)  # for each item, the largest drift seen since the fit
        self._budget = 0  # in rows, saved up for a pass over all raters

    def is_too_large(self, moved: Floats, n: Floats, changed: Threads[Shard], is_present: Mask) -> bool:
        """Say whether a full fit is due.

        `moved` is how far each item is from the last fit, and `n` how many ratings it has. `changed` holds the old and
        the new records of the raters who just changed, and `is_present` tells the new ones by their code.
        """
        table = item_table(moved)
        present = Threads(shard for shard in changed.shards if is_present[shard.rater].any())
        n_seen, drift = (present if present.shards else changed).total(_inherited_moves, table, is_present).T
        self._budget += ROWS_PER_CALL + int(n_seen.sum())
        self._record(drift, n)
        if self._budget >= self._n_ratings:
            self._budget = 0
            self._record(self._shards.total(_inherited_moves, table)[:, 1], n)
        return bool((self._largest[n > 0] > TOLERANCE * self._width).mean() > MOST_PAST_TOLERANCE)

    def _record(self, sums: Floats, n: Floats) -> None:
        if len(n) > len(self._largest):
            self._largest = np.append(self._largest, np.zeros(len(n) - len(self._largest)))
        known = self._largest[: len(sums)]
        np.maximum(known, ratio(sums, n[: len(sums)]), out=known)


def _inherited_moves(shard: Shard, moved: Floats, is_present: Mask | None = None) -> Floats:
    """Give a row for each item: the number of its raters, and the sum of how far their items have moved on average."""
    nothing = np.zeros(len(shard.mark))
    mean_move = sum_by_rater(shard, nothing, moved).residuals / (shard.n + 1)
    return sum_by_item(shard, nothing, None if is_present is None else 1.0 * is_present[shard.rater], mean_move)
