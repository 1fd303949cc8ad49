"""A fit that follows changes through its sums, and knows when it has drifted too far to be trusted."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine, add
from commonscale.core.packing import pack
from commonscale.core.shard import Shard
from commonscale.engines.threads import Threads, in_parallel
from commonscale.live.drift import LeniencyDrift
from commonscale.live.records import RecordFormat
from commonscale.live.running_sums import RunningSums, running_sums
from commonscale.methods import Fitted

# How far each may drift. With the `LeniencyDrift`, they keep 99% of the scores within 1% of the scale's width.
CONSENSUS_DRIFT = 0.004  # of the width, at any watched quantile
VARIANCE_DRIFT = 0.02
RATER_DRIFT = 0.02


class RunningFit:
    """The last full fit, and the sums that have followed every change since."""

    def __init__(self, full: Fitted, codes: Ints, shards: Engine[Shard], n_items: int) -> None:
        """The full fit has only the rated items, which have these `codes` in `shards` and from here on."""
        self._full, self._codes, summary = full, codes, full.ratings.summary
        self._incremental = full.method.incremental(full, codes, n_items)
        self._at_fit = shards.total(running_sums, np.ones(summary.n_raters), self._incremental, summary)
        self._sums: RunningSums = deepcopy(self._at_fit)
        self._drift = LeniencyDrift(shards, summary.n_ratings, summary.range.width)
        self.rated = codes
        """The codes of the items that have a rating now."""

    def exchange(self, old: list[bytes], new: list[bytes], item_ids: pl.Series) -> Fitted | None:
        """Take some records out of the sums and put others in. Give the scores, or None if they need a full fit."""
        if (n_items := len(item_ids)) > len(self._sums.n):
            self._sums, self._incremental = self._sums.for_items(n_items), self._incremental.for_items(n_items)
        changed = Threads(
            in_parallel(lambda block: pack(block.rows(), n_items, None)[0], RecordFormat().blocks(old + new))
        )
        if not changed.shards:
            return None
        signs = np.repeat([-1.0, 1.0], [len(old), len(new)])
        self._sums = add(self._sums, changed.total(running_sums, signs, self._incremental, self._full.ratings.summary))
        if self._has_drifted() or self._incremental.is_outdated_by(changed.shards, signs):
            return None
        self.rated = np.flatnonzero(self._sums.n > 0)
        fitted = self._current(item_ids if len(self.rated) == n_items else item_ids.gather(self.rated))
        if not self._incremental.depends_on_items:
            return fitted
        return None if self._drift.is_too_large(self._moved(fitted), self._sums.n, changed, signs > 0) else fitted

    def _current(self, item_ids: pl.Series) -> Fitted:
        n, total = self._sums.plain.take(self.rated, axis=0).T
        summary = replace(self._full.ratings.summary, n=n, item_mean=total / n, range=self._sums.range)
        ratings = replace(self._full.ratings, item_ids=item_ids, running_summary=summary)
        return Fitted(ratings, self._full.method, self._incremental.updated(self._sums.converted, summary, self.rated))

    def _has_drifted(self) -> bool:
        now, then = self._sums, self._at_fit
        if not now.at_ends.all() or abs(now.squares - then.squares) > VARIANCE_DRIFT * then.squares:
            return True
        if not self._incremental.depends_on_consensus and not self._full.method.is_rescaled:
            return False
        moved = abs(now.scales / now.n_raters - then.scales / then.n_raters).max()
        return bool(moved > CONSENSUS_DRIFT * then.range.width or abs(now.n_raters / then.n_raters - 1) > RATER_DRIFT)

    def _moved(self, current: Fitted) -> Floats:
        """Give how far each item is from the full fit. A new item started at the mean of the prior."""
        before = np.full(len(self._sums.n), np.mean(self._full.fit.prior_mean))
        before[self._codes] = self._full.ranking.estimate
        moved = np.zeros(len(before))
        moved[self.rated] = abs(current.ranking.estimate - before[self.rated])
        return moved
