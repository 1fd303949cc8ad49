"""Splits the ratings for cross-validation: by rater, or by context where raters cannot judge the methods."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from commonscale.analysis.held_out import pair_moments
from commonscale.analysis.refits import Sample, rater_codes, raters_taken
from commonscale.core.arrays import Ints
from commonscale.core.contexts import Contexts
from commonscale.core.engine import Engine
from commonscale.core.packing import Rows
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.engines.sharding import into_shards

PURPOSE = "Comparing methods"


@dataclass(frozen=True)
class Units(ABC):
    """What is held out. Each unit then judges the methods by its own ratings."""

    name: ClassVar[str]
    ratings: Ratings

    @property
    @abstractmethod
    def codes(self) -> Ints:
        """The units' codes, in order of id."""

    @property
    @abstractmethod
    def judges(self) -> Ratings:
        """Ratings whose raters are the units."""

    @abstractmethod
    def training(self, is_taken: Ints) -> Sample:
        """Give the ratings of the units that have a 1 under their code."""

    def held_out(self, is_taken: Ints) -> Engine[Shard]:
        return raters_taken(self.judges, is_taken)

    @property
    def context_of(self) -> Ints | None:
        """The context of each output of the `judges`."""
        return None if self.judges.contexts is None else self.judges.contexts.context


class ByRater(Units):
    name = "rater"

    @cached_property
    def codes(self) -> Ints:
        return rater_codes(self.ratings, PURPOSE)

    @property
    def judges(self) -> Ratings:
        return self.ratings

    def training(self, is_taken: Ints) -> Sample:
        return Sample.of(self.ratings, is_taken)


@dataclass(frozen=True)
class ByContext(Units):
    """A context is like a rater whose marks are the means of its outputs."""

    name = "context"
    contexts: Contexts

    @cached_property
    def codes(self) -> Ints:
        return self.contexts.ids.arg_sort().to_numpy().astype(np.int64)

    @cached_property
    def judges(self) -> Ratings:
        contexts, item_ids = self.contexts, self.ratings.item_ids
        means = self.ratings.by_output.summary.weighted_mean
        rows = Rows(contexts.context.astype(np.uint32), contexts.item.astype(np.uint32), means)
        return Ratings(into_shards([rows], len(contexts.ids), len(item_ids), None)[0], item_ids, contexts.ids)

    def training(self, is_taken: Ints) -> Sample:
        return Sample.of_contexts(self.ratings, is_taken)


def units_of(ratings: Ratings) -> Units:
    """Hold out raters, unless there are contexts and fewer than two raters told items apart within one."""
    ratings.require_local(PURPOSE)
    if ratings.contexts is None:
        return ByRater(ratings)
    if ratings.summary.n_raters > 1:
        tied = np.zeros((1, len(ratings.item_ids)))
        if ratings.engine.total(pair_moments, tied, 1, 0, ratings.contexts.context)[0, 0] > 1:
            return ByRater(ratings)
    return ByContext(ratings, ratings.contexts)
