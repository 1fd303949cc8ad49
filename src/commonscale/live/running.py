"""A fit that follows changes through its sums, and knows when it has drifted too far to be trusted."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Mask
from commonscale.core.engine import add
from commonscale.live.changed_shards import Change, ChangedShards
from commonscale.live.drift import LeniencyDrift
from commonscale.live.running_sums import RunningSums, running_sums
from commonscale.live.snapshot import FullFit
from commonscale.methods import Fitted
from commonscale.reading.options import ReadingOptions

# How far each may drift. With the `LeniencyDrift`, they keep 99% of the scores within 1% of the scale's width.
CONSENSUS_DRIFT = 0.004  # of the width, at any watched quantile
VARIANCE_DRIFT = 0.02
RATER_DRIFT = 0.02
WEIGHT_DRIFT = 0.07  # in halvings of all weights, which is 5%

MOST_HALVINGS = 50  # beyond this, weights on the basis of the full fit could overflow
LEAST_SHARE_LEFT = 1e-10  # a sum that has fallen below this share of its peak has lost too many digits


class RunningFit:
    """The last full fit, and the sums that have followed every change since."""

    def __init__(self, full: FullFit, options: ReadingOptions) -> None:
        self._full, self._codes, self._basis = full.fitted, full.codes, full.basis
        self._changes = ChangedShards(full, options)
        shards, summary = self._changes.counted(full.shards), full.fitted.ratings.summary
        self._incremental = full.fitted.method.incremental(full.fitted, full.codes, len(self._changes.n))
        self._was_rated = np.flatnonzero(self._changes.n)
        self._at_fit = self._sums_of(Change(shards, np.ones(len(full.raters))))
        self._sums = deepcopy(self._at_fit)
        self._peak_squares = self._sums.weighted[:, 2:].copy()
        self._drift = LeniencyDrift(shards, summary.n_ratings, summary.range.width)
        self.rated = full.codes
        """The codes of the items that have a score now."""
        self._current(full.fitted.ratings.item_ids)  # the method may have to fall back on what it sees here
        self.fitted: Fitted | None = full.fitted
        """The present scores, or None if the sums cannot give any."""
        self.is_due = False
        """Whether a full fit is due. The sums can still be followed until it is made."""

    def unused_codes(self, n_items: int) -> Mask:
        """Tell the codes that have no rating now and had none in the snapshot, so that new items may take them."""
        is_unused = np.ones(n_items, bool)
        for codes in (self._was_rated, self.rated, np.flatnonzero(self._changes.n)):
            is_unused[codes] = False
        return is_unused

    def exchange(self, old: Mapping[str, bytes], records: Mapping[str, bytes], item_ids: pl.Series) -> None:
        """Take some raters' `old` records out of the sums, and put in those that they now have in `records`."""
        if (n_items := len(item_ids)) > len(self._sums.n):
            self._sums, self._incremental = self._sums.for_items(n_items), self._incremental.for_items(n_items)
        change = self._changes.change(old, records, n_items)
        if change.shards.shards:
            self._sums = add(self._sums, self._sums_of(change))
            self.is_due |= self._incremental.is_outdated_by(change.shards.shards, change.signs)
        self.rated = np.flatnonzero(self._sums.n > 0)
        if self._basis is not None:
            self._restore_digits(records)
        if not len(self.rated) or abs(self._log_factor()) > MOST_HALVINGS:
            self.fitted, self.is_due = None, True
            return
        self.fitted = self._current(item_ids if len(self.rated) == n_items else item_ids.gather(self.rated))
        self.is_due = self.is_due or self._has_drifted()
        if not self.is_due and self._incremental.depends_on_items and change.shards.shards:
            moved = self._moved(self.fitted)
            self.is_due = self._drift.is_too_large(moved, self._sums.n, change.shards, change.signs > 0)

    def _sums_of(self, change: Change) -> RunningSums:
        summary, is_weighted = self._full.ratings.summary, self._basis is not None
        return change.shards.total(running_sums, change.signs, self._incremental, summary, is_weighted)

    def _restore_digits(self, records: Mapping[str, bytes]) -> None:
        """Sum an item anew once it has lost a rating that outweighed the rest so far as to round them away."""
        sums = self._sums
        squares, is_unrated = sums.weighted[:, 2:], sums.n == 0
        peak = np.maximum(np.pad(self._peak_squares, ((0, len(squares) - len(self._peak_squares)), (0, 0))), squares)
        sums.converted[is_unrated] = sums.weighted[is_unrated] = peak[is_unrated] = 0
        if len(items := np.flatnonzero(squares < LEAST_SHARE_LEFT * peak)):
            anew = self._sums_of(self._changes.all_of(items, records))
            sums.converted[items], sums.weighted[items] = anew.converted[items], anew.weighted[items]
            peak[items] = squares[items]
        self._peak_squares = peak

    def _log_factor(self) -> float:
        """Give the log to base 2 of what all weights have been multiplied by since the full fit."""
        now, then = self._changes.basis, self._basis
        return 0.0 if now is None or then is None else now.log_factor_from(then)

    def _current(self, item_ids: pl.Series) -> Fitted:
        n, total = self._sums.plain.take(self.rated, axis=0).T
        summary = replace(self._full.ratings.summary, n=n, item_mean=total / n, range=self._sums.range)
        converted = self._sums.converted
        if self._basis is not None:
            # As in `within_effective_numbers`. All of an item's weights get one factor, so its sums can take it.
            weighted, common = self._sums.weighted.take(self.rated, axis=0), 2 ** self._log_factor()
            weight, _, squares = weighted.T
            factor = (common * weight / np.maximum(weight, common * squares))[:, None]
            summary, converted = replace(summary, weighted=weighted[:, :2] * factor), converted.copy()
            converted[self.rated] *= factor
        ratings = replace(self._full.ratings, item_ids=item_ids, running_summary=summary)
        return Fitted(ratings, self._full.method, self._incremental.updated(converted, summary, self.rated))

    def _has_drifted(self) -> bool:
        now, then, basis = self._sums, self._at_fit, self._changes.basis
        if not now.at_ends.all() or abs(now.squares - then.squares) > VARIANCE_DRIFT * then.squares:
            return True
        if basis is not None and (basis.has_lost_newest or abs(self._log_factor()) > WEIGHT_DRIFT):
            return True
        if not self._incremental.depends_on_consensus and not self._full.method.is_rescaled:
            return False
        moved = abs(now.scales / now.n_raters - then.scales / then.n_raters).max()
        return bool(moved > CONSENSUS_DRIFT * then.range.width or abs(now.n_raters / then.n_raters - 1) > RATER_DRIFT)

    def _moved(self, current: Fitted) -> Floats:
        """Give how far each item is from the full fit. A new item started at the mean of the prior."""
        before = np.full(len(self._sums.n), np.mean(self._full.fit.prior_mean))
        before[self._codes] = self._full.fit.estimate
        moved = np.zeros(len(before))
        moved[self.rated] = abs(current.fit.estimate - before[self.rated])
        return moved
