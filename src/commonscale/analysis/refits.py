"""Fits of the same method to other sets of the raters."""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.progress import track
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.subsets import take_raters
from commonscale.methods import Fitted
from commonscale.settings import Options


class Sample(NamedTuple):
    ratings: Ratings
    items: Ints
    """The codes that its items have in the whole."""
    n_all_items: int

    @classmethod
    def of(cls, ratings: Ratings, times: Ints) -> "Sample":
        """With each rater, by code, so many times."""
        return cls(*ratings.subset(raters_taken(ratings, times)), len(ratings.item_ids))

    def refit(self, options: Options) -> tuple[Floats, Floats]:
        """Rank and score, for all items of the whole."""
        ranking = Fitted.of(self.ratings, options).ranking
        return self.in_whole(ranking.rank), self.in_whole(ranking.score)

    def in_whole(self, per_item: Floats | Ints) -> Floats:
        """With NaN for the items that the sample lacks."""
        values = np.full(self.n_all_items, np.nan)
        values[self.items] = per_item
        return values


def raters_taken(ratings: Ratings, times: Ints) -> Engine[Shard]:
    return ratings.engine.derive(_repeated, times)


def _repeated(shard: Shard, times: Ints) -> Shard | None:
    return take_raters(shard, np.repeat(np.arange(len(shard.rater)), times[shard.rater]))


def rater_codes(ratings: Ratings, purpose: str) -> tuple[Ints, int]:
    """The codes in use, and how many exist. In order of the ids, so that the order of rows changes no draw."""
    ratings.require_raters(purpose)
    ratings.require_local(purpose)
    assert ratings.rater_ids is not None
    is_used = np.zeros(len(ratings.rater_ids), bool)
    is_used[ratings.engine.total(_codes)] = True
    order = ratings.rater_ids.arg_sort().to_numpy().astype(np.int64)
    return order[is_used[order]], len(is_used)


def _codes(shard: Shard) -> list[int]:
    return list(shard.rater.tolist())


def bootstrap(scored: Fitted, n_refits: int, seed: int) -> tuple[Floats, Floats]:
    """Ranks and scores, a row for each refit to raters who were drawn with replacement."""
    codes, n_codes = rater_codes(scored.ratings, "The bootstrap")
    rng = np.random.default_rng(seed)
    ranks, scores = np.empty((2, n_refits, len(scored.ratings.item_ids)))
    for row in track(range(n_refits), "Resampling raters"):
        times = np.bincount(rng.choice(codes, len(codes)), minlength=n_codes)
        ranks[row], scores[row] = Sample.of(scored.ratings, times).refit(scored.options)
    return ranks, scores
