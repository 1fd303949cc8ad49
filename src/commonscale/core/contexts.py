"""What items were rated on, such as prompts, utterances or criteria."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.ids import places_of


@dataclass(frozen=True)
class Contexts:
    """The contexts, and the *outputs*: the pairs of an item and a context that have ratings.

    An output is the thing that a rater saw, such as one system's answer to one prompt.
    """

    ids: pl.Series
    """The contexts' ids, by code. Every context has a rating."""
    item: Ints
    context: Ints
    """The codes of each output's item and context."""

    def sum_by_item(self, per_output: Floats) -> Floats:
        return np.bincount(self.item, per_output)  # type: ignore[return-value]

    def sum_by_context(self, per_output: Floats) -> Floats:
        return np.bincount(self.context, per_output)  # type: ignore[return-value]

    def output_places(self, item_places: Ints) -> Ints:
        """Give each output's place in order of its ids, from those of the items."""
        return places_of(pl.Series(item_places[self.item] * len(self.ids) + places_of(self.ids)[self.context]))

    def subset(self, outputs: Ints | Codes) -> "Contexts":
        """Keep these outputs, and code anew the items and contexts that they have, in the same order."""
        used, context = np.unique(self.context[outputs], return_inverse=True)
        return Contexts(self.ids.gather(used), np.unique(self.item[outputs], return_inverse=True)[1], context)
