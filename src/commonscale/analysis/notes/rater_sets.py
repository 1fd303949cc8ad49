"""The raters that a note is about, in a form that can be summed over shards."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.arrays import Mask
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message
from commonscale.core.shard import Shard

MOST_NAMED = 5
NOTABLE_SHARE = 0.01  # raters with fewer of all ratings than this get no note


@dataclass(frozen=True)
class RaterSet:
    """How many raters a note is about, how many ratings they gave, and the first few of their ids."""

    n_raters: int
    n_ratings: int
    first_ids: list[Any]

    @classmethod
    def among(cls, shard: Shard, rater_ids: pl.Series | None, is_chosen: Mask) -> "RaterSet":
        if not len(index := np.flatnonzero(is_chosen)):
            return cls(0, 0, [])
        ids = shard.rater_names(rater_ids).gather(index).bottom_k(MOST_NAMED).sort()
        return cls(len(index), int(shard.n[index].sum()), ids.to_list())

    def __add__(self, other: "RaterSet") -> "RaterSet":
        ids = sorted(self.first_ids + other.first_ids)
        return RaterSet(self.n_raters + other.n_raters, self.n_ratings + other.n_ratings, ids[:MOST_NAMED])

    @property
    def named(self) -> Message:
        """The set as part of a note, such as "2 raters ('Ann' and 'Bo')"."""
        ids = Ids.of("rater", self.first_ids, self.n_raters)
        return Message("raters", "{number} ({ids})", number=count(self.n_raters, "rater"), ids=ids)
