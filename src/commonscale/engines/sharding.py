"""Deals batches of rows, in any order, into shards of whole raters."""

from functools import partial

import numpy as np

from commonscale.core.arrays import Codes, Ints
from commonscale.core.grouping import group_by
from commonscale.core.packing import Rows, pack
from commonscale.core.shard import Shard
from commonscale.engines.threads import Threads, drained, in_parallel

# Small enough to stay in the processor's cache, and large enough to hide the cost of each call.
SHARD_ROWS = 1 << 19


def into_shards(
    batches: list[Rows], per_rater: Ints, n_items: int, duplicates: str | None
) -> tuple[Threads[Shard], Codes]:
    """The engine, and a (rater, item) line for each merged row. It empties `batches`, to free them as it goes."""
    size = max(SHARD_ROWS, 2 * n_items)  # each shard returns vectors over items, which must not outweigh it
    shard_of_rater = ((np.cumsum(per_rater) - per_rater) // size).astype(np.uint32)
    pieces: dict[int, list[Rows]] = {}
    for dealt in in_parallel(partial(_deal, shard_of_rater=shard_of_rater), drained(batches)):
        for number, piece in dealt.items():
            pieces.setdefault(number, []).append(piece)
    hands = (pieces.pop(number) for number in sorted(pieces))
    shards, repeats = zip(*in_parallel(lambda hand: pack(joined(hand), n_items, duplicates), hands), strict=True)
    return Threads(shards), np.concatenate(repeats)


def joined(pieces: list[Rows]) -> Rows:
    return pieces[0] if len(pieces) == 1 else Rows(*map(np.concatenate, zip(*pieces, strict=True)))


def _deal(rows: Rows, shard_of_rater: Codes) -> dict[int, Rows]:
    n_shards = int(shard_of_rater[-1]) + 1
    if n_shards == 1:
        return {0: rows}
    if (rows.rater[1:] >= rows.rater[:-1]).all():
        first_rater = np.searchsorted(shard_of_rater, np.arange(n_shards + 1, dtype=np.uint32))
        starts = np.searchsorted(rows.rater, first_rater.astype(np.uint32))
    else:
        order, starts = group_by(shard_of_rater.take(rows.rater), n_shards)
        rows = Rows(rows.rater.take(order), rows.item.take(order), rows.rating.take(order))
    return {
        number: Rows._make(column[starts[number] : starts[number + 1]] for column in rows)
        for number in np.flatnonzero(np.diff(starts)).tolist()
    }
