"""Watches for what the running sums miss: when items move, their raters' leniency follows, and then so do the items."""

import numpy as np

from commonscale.core.arrays import Floats, Mask, ratio
from commonscale.core.engine import Engine
from commonscale.core.reductions import item_table, sum_by_item, sum_by_rater
from commonscale.core.shard import Shard

LOUD, MOST_LOUD = 0.003, 0.005  # a share of the scale's width, and of the items
ROWS_PER_CALL = 30_000  # what a call may spend, on average, on the raters who did not change


class Echo:
    def __init__(self, shards: Engine[Shard], n_ratings: int, width: float) -> None:
        """`shards` are those of the last fit."""
        self.shards, self.n_ratings, self.width = shards, n_ratings, width
        self.loudest, self.credit = np.zeros(0), 0

    def is_loud(self, moved: Floats, n: Floats, changed: Engine[Shard], is_present: Mask) -> bool:
        """`moved` says how far each item is from the last fit, and `n` how many ratings it has."""
        table = item_table(moved)
        echo = changed.total(_follow, table, is_present)
        self.credit += ROWS_PER_CALL + int(echo[:, 0].sum())
        self._hear(echo[:, 1], n)
        if self.credit >= self.n_ratings:
            self.credit = 0
            self._hear(self.shards.total(_follow, table)[:, 1], n)
        return bool((self.loudest[n > 0] > LOUD * self.width).mean() > MOST_LOUD)

    def _hear(self, sums: Floats, n: Floats) -> None:
        if len(n) > len(self.loudest):
            self.loudest = np.append(self.loudest, np.zeros(len(n) - len(self.loudest)))
        known = self.loudest[: len(sums)]
        np.maximum(known, ratio(sums, n[: len(sums)]), out=known)


def _follow(shard: Shard, moved: Floats, is_present: Mask | None = None) -> Floats:
    """Per item: the number of its raters, and the sum of how far their items have moved on average."""
    nothing = np.zeros(len(shard.mark))
    mean_move = sum_by_rater(shard, nothing, moved)[0] / (shard.n + 1)
    return sum_by_item(shard, nothing, None if is_present is None else 1.0 * is_present[shard.rater], mean_move)
