"""The note on raters who fall into sets that share no item."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.analysis.notes.rater_sets import RaterSet
from commonscale.core.arrays import Ints
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message, joined
from commonscale.core.shard import Shard
from commonscale.methods import Fitted

MOST_NAMED = 4
# The note is given if this share of all ratings lies outside the largest component, or so many lie in the next one.
NOTABLE_SHARE, NOTABLE_RATINGS = 0.02, 30


def unlinked_raters(fitted: Fitted) -> Iterator[Message]:
    ratings, summary, components = fitted.ratings, fitted.ratings.summary, fitted.ratings.components
    n_items, sizes = np.bincount(components), np.bincount(components, summary.n)
    if len(sizes) == 1 or summary.n_raters == summary.n_ratings:
        return
    # Raters of one item have a note of their own, unless they are the few who rated it in many contexts.
    sizes[(n_items == 1) & ((ratings.contexts is None) | (sizes < NOTABLE_RATINGS))] = 0
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_NAMED, np.count_nonzero(sizes))]
    if len(largest) < 2:
        return
    if sizes.sum() - sizes.max() < NOTABLE_SHARE * summary.n_ratings and sizes[largest[1]] < NOTABLE_RATINGS:
        return
    members = ratings.engine.total(_members, ratings.rater_ids, components, largest)
    named = [
        joined("component", [raters.named, "on", count(n_items[component], "item")])
        for raters, component in zip(members, largest, strict=True)
    ]
    n_unnamed = len(sizes) - len(named)
    yield Message(
        "unlinked_raters",
        "The raters fall into {number:,} groups that share no item: {groups}. No data can tell stricter raters from "
        "weaker items, so the scores assume that the groups are equally {alike}.{intervals} To link them, have a "
        "rater from each other group, such as {rater}, also review a few items of the first, such as {items}.",
        number=len(sizes),
        groups=joined("components", [*named, n_unnamed and f"and {count(n_unnamed, 'smaller group')}"], "; "),
        alike="strict" if fitted.method.caveats.ignores_leniency else "strong",
        intervals=" Intervals and chances hold within a group, and not between groups."
        * (fitted.fit.posterior is not None),
        rater=Ids.of("rater", members[1].first_ids[:1]),
        items=Ids.of("item", ratings.item_ids.filter(components == largest[0]).sort().head(2)),
    )


def _members(shard: Shard, rater_ids: pl.Series | None, components: Ints, wanted: Ints) -> tuple[RaterSet, ...]:
    component = components[shard.item[shard.rater_rows[:-1]]]
    return tuple(RaterSet.among(shard, rater_ids, component == each) for each in wanted)
