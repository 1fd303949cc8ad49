"""Turns changed records into the shards that a running fit takes out of its sums and puts in."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.core.packing import pack
from commonscale.core.shard import Shard
from commonscale.core.subsets import item_counts, keep_items, take_raters
from commonscale.engines.threads import Threads, in_parallel
from commonscale.live.raters_by_item import RatersByItem
from commonscale.live.records import Block, RecordFormat
from commonscale.live.snapshot import FullFit
from commonscale.reading.options import ReadingOptions


class Change(NamedTuple):
    """The ratings of some raters that counted, and those that count now."""

    shards: Threads[Shard]
    signs: Floats
    """By rater code, -1 for an old record and 1 for a new one."""


class ChangedShards:
    """Applies the thresholds and the weights to changes.

    An item that crosses its threshold changes what counts of all its raters' records, so those are exchanged too.
    """

    def __init__(self, full: FullFit, options: ReadingOptions) -> None:
        self._options, self._format, self._basis_at_fit = options, RecordFormat.of(options), full.basis
        self.basis = full.basis
        """What weights are relative to now. Those in the shards stay relative to the basis of the full fit."""
        self.n = item_counts(full.shards)
        """Each item's number of ratings before any threshold. Where there is none, this stays as it was at the fit."""
        needs_index = options.min_item_ratings > 1 or options.min_rater_ratings > 1 or options.is_weighted
        self._index = RatersByItem(full.shards.shards, full.raters) if needs_index else None

    def counted(self, shards: Threads[Shard]) -> Threads[Shard]:
        """Keep the ratings that the thresholds let count now."""
        return Threads(self._within_thresholds(shard, self._has_enough()) for shard in shards.shards)

    def change(self, old: Mapping[str, bytes], records: Mapping[str, bytes], n_items: int) -> Change:
        """Take note that the raters who had the `old` records now have those in `records`."""
        if n_items > len(self.n):
            self.n = np.pad(self.n, (0, n_items - len(self.n)))
        gone, come = list(filter(None, old.values())), [records[rater] for rater in old if rater in records]
        if self._index is None:
            shards = self._packed(self._format.blocks(gone + come))
            return Change(shards, np.repeat([-1.0, 1.0], [len(gone), len(come)]))

        had_enough = self._has_enough()
        self._count(come, 1)
        self._count(gone, -1)
        for rater, record in old.items():
            self._index.add(rater, self._added(record, records.get(rater, b"")))
        has_enough = self._has_enough()
        if len(crossed := np.flatnonzero(has_enough != had_enough)) and self._options.min_item_ratings > 1:
            others = [records[rater] for rater in self._index.raters(crossed) if rater in records and rater not in old]
            gone, come = gone + others, come + others
        before = self._packed(self._format.blocks(gone))
        after = self._packed([block.shifted(len(gone)) for block in self._format.blocks(come)])
        sides = ((before, had_enough), (after, has_enough))
        shards = Threads(self._within_thresholds(shard, enough) for side, enough in sides for shard in side.shards)
        return Change(shards, np.repeat([-1.0, 1.0], [len(gone), len(come)]))

    def all_of(self, items: Ints, records: Mapping[str, bytes]) -> Change:
        """Give the change from nothing to the present records of all raters of some items."""
        assert self._index is not None
        theirs = [records[rater] for rater in self._index.raters(items) if rater in records]
        return Change(self.counted(self._packed(self._format.blocks(theirs))), np.ones(len(theirs)))

    def _count(self, records: list[bytes], sign: int) -> None:
        blocks = list(self._format.blocks(records))
        for block in blocks:
            self.n += sign * np.bincount(block.entries["item"], minlength=len(self.n))
        self.basis = self.basis and self.basis.plus(blocks, sign)

    def _added(self, old: bytes, new: bytes) -> list[int]:
        """Give the items that only the new record has."""
        before, after = (self._format.entries(record)["item"] for record in (old, new))
        is_old = np.zeros(len(self.n), bool)
        is_old[before] = True
        added: list[int] = after[~is_old.take(after)].tolist()
        return added

    def _has_enough(self) -> Mask:
        return self.n >= self._options.min_item_ratings

    def _packed(self, blocks: Iterable[Block]) -> Threads[Shard]:
        basis = self._basis_at_fit

        def packed(block: Block) -> Shard:
            return pack(block.rows(None if basis is None else basis.weights(block.entries)), len(self.n), None)[0]

        return Threads(in_parallel(packed, blocks))

    def _within_thresholds(self, shard: Shard, has_enough: Mask) -> Shard | None:
        """Leave out the items with too few ratings, and then the raters, as `score` does."""
        rest = keep_items(shard, has_enough) if self._options.min_item_ratings > 1 else shard
        if rest is None or self._options.min_rater_ratings == 1:
            return rest
        return take_raters(rest, np.flatnonzero(rest.n >= self._options.min_rater_ratings))
