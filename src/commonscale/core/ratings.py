"""Ratings that are ready to score: shards of codes, with the ids kept apart."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Ints
from commonscale.core.components import connected_components
from commonscale.core.contexts import Contexts
from commonscale.core.engine import Engine
from commonscale.core.errors import DataError, OptionError
from commonscale.core.ids import places_of
from commonscale.core.messages import Message
from commonscale.core.origin import Origin
from commonscale.core.shard import Shard
from commonscale.core.subsets import without_unrated, without_unrated_outputs
from commonscale.core.summary import Range, Summary


@dataclass(frozen=True)
class Ratings:
    """One set of ratings, in which higher is always better."""

    engine: Engine[Shard]
    item_ids: pl.Series
    """The items' ids, by code. Every item has a rating."""
    rater_ids: pl.Series | None
    """The raters' ids, by code. This is empty on a cluster, where the shards hold the ids. It is None where the data
    names no raters, and the shards' raters are then arbitrary blocks of rows."""
    notes: tuple[Message, ...] = ()
    """What was merged or left out on the way in."""
    sign: int = 1
    """What the user's ratings were multiplied by, and what results must be multiplied by in turn."""
    scale: tuple[float, float] | None = None
    """The lowest and the highest possible rating on the user's own scale, if they stated it."""
    contexts: Contexts | None = field(default=None, kw_only=True)
    origin: Origin | None = field(default=None, kw_only=True)
    """Where each rating stood in a source that was read on this machine."""
    running_summary: Summary | None = field(default=None, kw_only=True)
    """A summary that live scores have kept up, and that is newer than the shards."""

    @cached_property
    def summary(self) -> Summary:
        return self.running_summary or Summary.of(self.engine, has_raters=self.rater_ids is not None)

    @cached_property
    def components(self) -> Ints:
        """For each item, the number of its connected component: the items that it is linked to through raters."""
        return connected_components(self.engine)

    @cached_property
    def item_places(self) -> Ints:
        """Each item's place in order of id. What is drawn by place does not depend on the order of the rows."""
        return places_of(self.item_ids)

    @cached_property
    def by_output(self) -> "Ratings":
        """The same ratings, with each output as an item of its own that bears its item's id."""
        if self.contexts is None:
            return self
        item_ids = self.item_ids.gather(self.contexts.item)
        return replace(self, engine=self.engine.derive(_by_output), item_ids=item_ids, contexts=None)

    def in_contexts(self, contexts: Contexts) -> "Ratings":
        """Take shards that so far hold the codes of outputs in place of items, and give them both."""
        engine = self.engine.derive(_by_item, contexts.item.astype(np.uint32), len(self.item_ids))
        return replace(self, engine=engine, contexts=contexts)

    @property
    def bounds(self) -> Range:
        """The range of possible ratings: the stated scale, or else the range of those that were given."""
        return self.summary.range if self.scale is None else Range(*Range(*self.scale).signed(self.sign))

    def subset(self, engine: Engine[Shard]) -> tuple["Ratings", Ints]:
        """Give the ratings in shards that were derived from these, and the codes that their items have here."""
        shards, kept = without_unrated(engine)
        contexts = self.contexts
        if contexts is not None:
            shards, outputs = without_unrated_outputs(shards)
            contexts = contexts.subset(outputs)
        return replace(self, engine=shards, item_ids=self.item_ids.gather(kept), contexts=contexts), kept

    def require_raters(self, purpose: object) -> pl.Series:
        """Give the raters' ids, or raise an error that says what needs them."""
        if self.rater_ids is None:
            raise DataError(
                "no_rater_column",
                "{purpose} needs to know who gave each rating, and no rater column was found. Name it with {--rater}.",
                purpose=purpose,
            )
        return self.rater_ids

    def require_local(
        self, purpose: str, advice: str = "Score a sample of the raters on one machine for that."
    ) -> None:
        """Raise an error if the shards are on a cluster."""
        if not self.engine.is_local:
            raise OptionError(
                "not_on_spark",
                "{purpose} is not possible on Spark, as it would bring raters to the driver. {advice}",
                purpose=purpose,
                advice=advice,
            )


def _by_output(shard: Shard) -> Shard:
    return shard.by_output


def _by_item(shard: Shard, item_of_output: Codes, n_items: int) -> Shard:
    item = item_of_output.take(shard.item)
    return replace(shard, item=item, n_items=n_items, output=shard.item, n_outputs=shard.n_items)
