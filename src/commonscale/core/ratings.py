"""Ratings that are ready to score: shards of codes, with the ids kept apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.engine import Engine
from commonscale.core.errors import DataError, OptionError
from commonscale.core.links import linked_groups
from commonscale.core.shard import Shard
from commonscale.core.subsets import item_counts, keep_items, take_raters, without_unrated
from commonscale.core.tally import Tally
from commonscale.core.words import count, flag

T = TypeVar("T")


@dataclass(frozen=True)
class Ratings:
    engine: Engine[Shard]
    item_ids: pl.Series
    """By code. Every item has a rating."""
    rater_ids: pl.Series | None
    """By code. Empty on a cluster, where the shards hold the ids. None where the data names no raters: the shards'
    raters are then arbitrary blocks of rows."""
    notes: tuple[str, ...] = ()

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.engine, has_raters=self.rater_ids is not None)

    @cached_property
    def groups(self) -> Ints:
        """Per item: its group of linked items."""
        return linked_groups(self.engine)

    def tallied(self, tally: Tally) -> "Ratings":
        """With a tally that was kept up by other means than a pass over the shards."""
        ratings = replace(self)
        vars(ratings)["tally"] = tally
        return ratings

    def require_raters(self, purpose: str) -> None:
        if self.rater_ids is None:
            raise DataError(
                f"{purpose} needs to know who gave each rating, and no rater column was found. "
                f"Name it with {flag('rater')}."
            )

    def require_local(
        self, purpose: str, advice: str = "Score a sample of the raters on one machine for that."
    ) -> None:
        if not self.engine.is_local:
            raise OptionError(f"{purpose} is not possible on Spark, as it would bring raters to the driver. {advice}")

    def subset(self, engine: Engine[Shard]) -> tuple["Ratings", Ints]:
        """The ratings in shards derived from these, and the codes that their items have here."""
        shards, kept = without_unrated(engine)
        return replace(self, engine=shards, item_ids=self.item_ids.gather(kept)), kept

    def at_least(self, per_item: int, per_rater: int) -> "Ratings":
        """Without thin items, and then without thin raters, once."""
        ratings = self
        if per_item > 1:
            enough = item_counts(self.engine) >= per_item
            ratings = self._thinned("item", per_item, int(enough.sum()), keep_items, enough)
        if per_rater > 1:
            self.require_raters(flag("min_rater_ratings"))
            left = ratings.engine.total(_count_busy, per_rater)
            ratings = ratings._thinned("rater", per_rater, left, _keep_busy, per_rater)
        return ratings

    def _thinned(
        self, kind: str, least: int, left: int, keep: Callable[[Shard, T], Shard | None], argument: T
    ) -> "Ratings":
        dropped = (len(self.item_ids) if kind == "item" else self.tally.n_raters) - left
        if not left:
            raise DataError(f"No {kind} has {least} ratings or more. Lower {flag(f'min_{kind}_ratings')}.")
        if not dropped:
            return self
        rest, _ = self.subset(self.engine.derive(keep, argument))
        lost = count(self.tally.n_ratings - item_counts(rest.engine).sum(), "rating")
        if kind == "rater" and (unrated := len(self.item_ids) - len(rest.item_ids)):
            lost += f" and {count(unrated, 'item')} that no one else rated"
        note = f"Left out {count(dropped, kind)} with fewer than {least} ratings, and so {lost}."
        return replace(rest, notes=(*self.notes, note))


def _count_busy(shard: Shard, least: int) -> int:
    return int((shard.n >= least).sum())


def _keep_busy(shard: Shard, least: int) -> Shard | None:
    return take_raters(shard, np.flatnonzero(shard.n >= least))
