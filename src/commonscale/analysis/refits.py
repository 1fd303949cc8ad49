"""Fits of the same method to other sets of the raters, or of the contexts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints, starts_of
from commonscale.core.engine import Engine
from commonscale.core.ids import places_of
from commonscale.core.progress import track
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.subsets import keep_items, take_raters
from commonscale.methods import Fitted, Method

DEFAULT_REFITS = 200
_PURPOSE = "The bootstrap"


class Refit(NamedTuple):
    """The ranks and scores of all items in one refit, or a row for each of several. An item that it lacks has NaN."""

    rank: Floats
    score: Floats


class Sample(NamedTuple):
    """The ratings of some of the raters or contexts, which may lack some of the items."""

    ratings: Ratings
    items: Ints
    """The codes that its items have in the whole."""
    n_all_items: int

    @classmethod
    def of(cls, ratings: Ratings, times: Ints) -> "Sample":
        """Take each rater as many times as `times` says under their code."""
        return cls(*ratings.subset(raters_taken(ratings, times)), len(ratings.item_ids))

    @classmethod
    def of_contexts(cls, ratings: Ratings, times: Ints) -> "Sample":
        """Take each context as many times as `times` says under its code."""
        assert ratings.contexts is not None
        outputs = ratings.by_output.engine.derive(_repeated_items, times[ratings.contexts.context])
        taken = replace(ratings, engine=outputs).in_contexts(ratings.contexts)
        return cls(*ratings.subset(taken.engine), len(ratings.item_ids))

    def refit(self, method: Method) -> Refit:
        ranking = Fitted.of(self.ratings, method).ranking
        return Refit(self.in_whole(ranking.rank), self.in_whole(ranking.score))

    def in_whole(self, per_item: Floats | Ints) -> Floats:
        """Spread a vector over all items, with NaN for those that the sample lacks."""
        values = np.full(self.n_all_items, np.nan)
        values[self.items] = per_item
        return values


def raters_taken(ratings: Ratings, times: Ints) -> Engine[Shard]:
    """Give shards that hold each rater as many times as `times` says under their code."""
    return ratings.engine.derive(_repeated, times)


def _repeated(shard: Shard, times: Ints) -> Shard | None:
    return take_raters(shard, np.repeat(np.arange(len(shard.rater)), times[shard.rater]))


def _repeated_items(shard: Shard, times: Ints) -> Shard | None:
    if (kept := keep_items(shard, times > 0)) is None:
        return None
    copies = times[kept.item]
    weight = None if kept.weight is None else np.repeat(kept.weight, copies)
    return replace(kept, first_row=starts_of(copies)[kept.first_row], item=np.repeat(kept.item, copies), weight=weight)


def rater_codes(ratings: Ratings, purpose: str) -> Ints:
    """Give the raters' codes that are in use. They come in order of id, so that the order of rows changes no draw."""
    rater_ids = ratings.require_raters(purpose)
    ratings.require_local(purpose)
    is_used = np.zeros(len(rater_ids), bool)
    is_used[ratings.engine.total(_codes)] = True
    order: Ints = rater_ids.arg_sort().to_numpy().astype(np.int64)
    return order[is_used[order]]


def _codes(shard: Shard) -> list[int]:
    return list(shard.rater.tolist())


def bootstrap(fitted: Fitted, seed: int) -> Refit:
    """Refit many times, each time to raters who were drawn with replacement.

    Any contexts are drawn likewise, as in Owen's (2007) pigeonhole bootstrap, which errs on the wide side. With one
    rater or none, only they are drawn.
    """
    ratings, n_refits = fitted.ratings, fitted.method.bootstrap or DEFAULT_REFITS
    ratings.require_local(_PURPOSE)
    draws_raters = ratings.contexts is None or ratings.summary.n_raters > 1
    codes, rng = rater_codes(ratings, _PURPOSE) if draws_raters else None, np.random.default_rng(seed)
    ranks, scores = np.empty((2, n_refits, len(ratings.item_ids)))
    for row in track(range(n_refits), "Resampling raters" if draws_raters else "Resampling contexts"):
        sample = Sample(ratings, np.arange(len(ratings.item_ids)), len(ratings.item_ids))
        if codes is not None:
            sample = Sample.of(ratings, np.bincount(rng.choice(codes, len(codes)), minlength=codes.max() + 1))
        if (contexts := sample.ratings.contexts) is not None:
            times = np.bincount(rng.integers(len(contexts.ids), size=len(contexts.ids)), minlength=len(contexts.ids))
            drawn = Sample.of_contexts(sample.ratings, times[places_of(contexts.ids)])
            sample = sample._replace(ratings=drawn.ratings, items=sample.items[drawn.items])
        ranks[row], scores[row] = sample.refit(fitted.method)
    return Refit(ranks, scores)
