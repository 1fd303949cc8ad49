"""Judges rankings by raters' own marks: do they order pairs as the raters did, and do the raters like the top list?"""

import numpy as np

from commonscale.core.arrays import Floats, Ints, ranges, ratio
from commonscale.core.shard import Shard

LIST_LENGTHS = (50, 100)
UTILITIES = ("rating", "quantile", "liked")
PAIRS = 2_000_000  # a shard with more is sampled


def pair_moments(
    shard: Shard, ranks: Floats, pairs_per_rating: int, seed: int, context_of: Ints | None = None
) -> Floats:
    """Sum the moments of the raters' pair accuracies, from which means and paired standard errors follow.

    `ranks` has a row for each ranking. With `a` a 1 followed by one rater's accuracy under each ranking, the result is
    the sum over raters of the outer product of `a` with itself. A pair is of two different items. Where `context_of`
    gives each output's context, it is also within one context, as a mark elsewhere may only show an easier one.
    """
    rater = np.repeat(np.arange(len(shard.rater)), shard.n)
    rows, first, below = _rivals(shard, rater, context_of)
    # Set each rating against its rater's lower ones: all of them, or so many that are evenly spaced.
    taken = np.minimum(below, pairs_per_rating)
    better, stride = np.repeat(np.arange(len(below)), taken), np.repeat(ratio(below, taken), taken)
    phase = np.random.default_rng(seed).random(len(better))
    worse = first[better] + ((ranges(np.zeros_like(taken), taken) + phase) * stride).astype(np.int64)
    better, worse = rows[better], rows[worse]
    weight = stride if shard.weight is None else stride * shard.weight[better] * shard.weight[worse]
    rater, better, worse = rater[better], shard.item[better].astype(np.intp), shard.item[worse].astype(np.intp)

    weight *= np.isfinite(ranks[0][better] + ranks[0][worse]) & (better != worse)
    total = np.bincount(rater, weight, len(shard.rater))
    hits = [
        np.bincount(rater, weight * (1 + np.sign(rank[worse] - rank[better])) / 2, len(total))
        for rank in np.nan_to_num(ranks)
    ]
    accuracy = np.array([total, *hits])[:, total > 0] / total[total > 0]
    moments: Floats = np.einsum("ar,br->ab", accuracy, accuracy)
    return moments


def _rivals(shard: Shard, rater: Ints, context_of: Ints | None) -> tuple[Ints, Ints, Ints]:
    """Order the rows into blocks of one rater and one context, each rising by mark.

    Give that order, and for each row in it where its block starts and how many of the block's ratings are lower.
    """
    if context_of is None:
        return np.arange(len(rater)), shard.rater_rows[rater], shard.per_row(shard.places()[0])
    block = rater * (context_of.max() + 1) + context_of[shard.by_output.item]
    rows = np.argsort(block, kind="stable")
    block, mark = block[rows], shard.per_row(np.arange(len(shard.mark)))[rows]
    starts_block = np.diff(block, prepend=-1) != 0
    starts_mark = starts_block | (np.diff(mark, prepend=-1) != 0)
    first, first_equal = (
        np.maximum.accumulate(np.arange(len(rows)) * starts) for starts in (starts_block, starts_mark)
    )
    return rows, first, first_equal - first


def utility_sums(shard: Shard, places: Floats) -> Floats:
    """For each ranking and list length, count the raters who rated any of the list, and sum their `UTILITIES`."""
    rows = np.flatnonzero((places.min(axis=0) <= max(LIST_LENGTHS))[shard.item])
    mark = shard.per_row(np.arange(len(shard.mark)))[rows]
    rater, item = shard.per_mark(np.arange(len(shard.rater)))[mark], shard.item[rows]
    _, through, n = shard.places()
    is_liked = shard.centred(shard.mark) >= -1e-12 * abs(shard.mark)
    values = np.array([np.ones(len(mark)), shard.mark[mark], (through / n)[mark], is_liked[mark]])
    sums = np.empty((len(places), len(LIST_LENGTHS), len(values)))
    for ranking, length in np.ndindex(sums.shape[:2]):
        listed = places[ranking][item] <= LIST_LENGTHS[length]
        share = ratio(listed, np.bincount(rater, listed, len(shard.rater))[rater])
        sums[ranking, length] = np.einsum("ur,r->u", values, share)
    return sums
