"""Some raters that a note is about, in a form that can be summed over shards."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from commonscale.core.arrays import Mask
from commonscale.core.formatting import count, listing
from commonscale.core.shard import Shard

NAMED = 5


@dataclass(frozen=True)
class Suspects:
    n_raters: int
    n_ratings: int
    first_ids: list[object]

    @classmethod
    def among(cls, shard: Shard, rater_ids: pl.Series | None, chosen: Mask) -> "Suspects":
        if not len(index := np.flatnonzero(chosen)):
            return cls(0, 0, [])
        ids = shard.rater_names(rater_ids).gather(index).bottom_k(NAMED).sort()
        return cls(len(index), int(shard.n[index].sum()), ids.to_list())

    def __add__(self, other: "Suspects") -> "Suspects":
        ids = sorted(self.first_ids + other.first_ids)  # type: ignore[type-var]
        return Suspects(self.n_raters + other.n_raters, self.n_ratings + other.n_ratings, ids[:NAMED])

    def __str__(self) -> str:
        return f"{count(self.n_raters, 'rater')} ({listing(self.first_ids, self.n_raters)})"
