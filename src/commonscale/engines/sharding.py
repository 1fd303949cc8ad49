"""Partitions chunks of rows, in any order, into shards of whole raters."""

from functools import partial

import numpy as np

from commonscale.core.arrays import Codes, starts_of, starts_of_equals
from commonscale.core.counting_sort import sort_by_key
from commonscale.core.packing import Rows, pack
from commonscale.core.shard import Shard
from commonscale.engines.threads import Threads, drained, in_parallel

# Small enough to stay in the processor's cache, and large enough to hide the cost of each call.
SHARD_ROWS = 1 << 19
MOST_PARTITIONINGS = 128  # each one leaves a piece for each shard
_SAMPLED = 16  # one row in so many is counted to plan the shards


def into_shards(
    chunks: list[Rows], n_raters: int, n_items: int, duplicates: str | None
) -> tuple[Threads[Shard], Codes]:
    """Give the shards, and the rater and item of each merged row. This empties `chunks`, to free them as it goes."""
    shard_of_rater = _plan(chunks, n_raters, max(SHARD_ROWS, 2 * n_items))  # vectors over items must not outweigh it
    step = -(-len(chunks) // MOST_PARTITIONINGS)
    stacks = [chunks[start : start + step] for start in range(0, len(chunks), step)]
    chunks.clear()
    pieces: dict[int, list[Rows]] = {}
    for partitioned in in_parallel(partial(_partition, shard_of_rater=shard_of_rater), drained(stacks)):
        for number, piece in partitioned:
            pieces.setdefault(number, []).append(piece)
    by_shard = (pieces.pop(number) for number in sorted(pieces))
    shards, repeats = zip(*in_parallel(lambda own: pack(_joined(own), n_items, duplicates), by_shard), strict=True)
    return Threads(shards), np.concatenate(repeats)


def _plan(chunks: list[Rows], n_raters: int, size: int) -> Codes:
    """Choose each rater's shard. A sample of the rows is enough to make the shards about equal."""
    per_rater = np.zeros(n_raters, np.int64)
    for rows in chunks:
        if rows.lengths is None:
            np.add.at(per_rater, rows.rater[::_SAMPLED], _SAMPLED)
        else:
            np.add.at(per_rater, rows.rater, rows.lengths)
    return (starts_of(per_rater)[:-1] // size).astype(np.uint32)


def _joined(pieces: list[Rows]) -> Rows:
    if len(pieces) == 1:
        return pieces[0]
    if any(piece.lengths is None for piece in pieces):
        pieces = [piece.flat() for piece in pieces]
    return Rows._make(None if column[0] is None else np.concatenate(column) for column in zip(*pieces, strict=True))


def _partition(stack: list[Rows], shard_of_rater: Codes) -> list[tuple[int, Rows]]:
    """Split some chunks into pieces, each with the number of its shard."""
    n_shards = int(shard_of_rater[-1]) + 1
    if n_shards == 1:
        return [(0, rows) for rows in stack]
    if all(rows.is_in_order for rows in stack):
        return [piece for rows in stack for piece in _cut(rows, shard_of_rater.take(rows.rater))]
    rows = _joined(stack).flat()
    order, starts = sort_by_key(shard_of_rater.take(rows.rater), n_shards)
    order, bounds = order.astype(np.intp), starts.tolist()
    rows = rows.part(order, order)
    spans = [(number, slice(bounds[number], bounds[number + 1])) for number in np.flatnonzero(np.diff(starts)).tolist()]
    return [(number, rows.part(span, span)) for number, span in spans]


def _cut(rows: Rows, shard: Codes) -> list[tuple[int, Rows]]:
    """Rows that are in order of rater need only be cut, not moved."""
    cuts = starts_of_equals(shard)
    row_cuts = cuts if rows.lengths is None else starts_of(rows.lengths)[cuts]
    pieces = []
    for at in range(len(cuts) - 1):
        runs, span = slice(*cuts[at : at + 2]), slice(*row_cuts[at : at + 2])
        pieces.append((int(shard[runs.start]), rows.part(runs, span)))
    return pieces
