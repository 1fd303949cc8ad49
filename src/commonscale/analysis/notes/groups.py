"""The note on groups of raters that share no item."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.analysis.notes.suspects import Suspects
from commonscale.core.arrays import Ints
from commonscale.core.formatting import count, listing, quoted
from commonscale.core.shard import Shard
from commonscale.methods import Fitted

NAMED = 4
# Outside the largest group: a share of all ratings that matters, or a number in one group that does.
MATTERS, LARGE = 0.02, 30


def unlinked(scored: Fitted) -> Iterator[str]:
    ratings, summary, groups = scored.ratings, scored.ratings.summary, scored.ratings.components
    n_items, sizes = np.bincount(groups), np.bincount(groups, summary.n)
    if len(sizes) == 1 or summary.n_raters == summary.n_ratings:
        return
    sizes[n_items == 1] = 0  # those are one-time raters, who have a note of their own
    largest = np.argsort(-sizes, kind="stable")[: min(NAMED, np.count_nonzero(sizes))]
    if len(largest) < 2 or (sizes.sum() - sizes.max() < MATTERS * summary.n_ratings and sizes[largest[1]] < LARGE):
        return
    members = ratings.engine.total(_members, ratings.rater_ids, groups, largest)
    named = [f"{raters} on {count(n_items[group], 'item')}" for raters, group in zip(members, largest, strict=True)]
    if len(sizes) > len(named):
        named.append(f"and {count(len(sizes) - len(named), 'smaller group')}")
    samples = ratings.item_ids.filter(groups == largest[0]).sort()
    alike = "strict" if scored.options.method in ("mean", "bayesian") else "strong"
    yield (
        f"The raters fall into {len(sizes):,} groups that share no item: {'; '.join(named)}. No data can tell stricter "
        f"raters from weaker items, so the scores assume that the groups are equally {alike}. To link them, have a "
        f"rater from each other group, such as {quoted(members[1].first_ids[0])}, also review a few items of the "
        f"first, such as {listing(samples.head(2))}."
    )


def _members(shard: Shard, rater_ids: pl.Series | None, groups: Ints, wanted: Ints) -> tuple[Suspects, ...]:
    group = groups[shard.item[shard.rater_rows[:-1]]]
    return tuple(Suspects.among(shard, rater_ids, group == each) for each in wanted)
