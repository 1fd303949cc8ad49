"""The store's ratings at one moment, and the full fit to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.engines.sharding import into_shards
from commonscale.engines.threads import Threads
from commonscale.live.records import Block, RecordFormat
from commonscale.live.weights import WeightBasis
from commonscale.methods import Fitted, Method
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.thresholds import at_least
from commonscale.reading.pack.weights import within_effective_numbers


class FullFit(NamedTuple):
    """A fit like that of `score`, and what it takes to follow changes from there."""

    fitted: Fitted
    codes: Ints
    """The store's code for each of its items."""
    shards: Threads[Shard]
    """All ratings under the store's codes, before any threshold, and before any item's weights are scaled down."""
    basis: WeightBasis | None
    raters: list[str]
    """The raters' keys, by their codes in the shards."""


@dataclass(frozen=True)
class Snapshot:
    """All that a fit needs. Later changes to the store leave it as it is, so another thread may work on it."""

    records: dict[str, bytes]
    item_ids: pl.Series
    rater_ids: pl.Series
    options: ReadingOptions

    def fit(self, method: Method) -> FullFit:
        """Take the steps that `score` takes once it has read its source. There must be a rating."""
        options, n_items = self.options, len(self.item_ids)
        basis = WeightBasis.of(self._blocks(), options) if options.is_weighted else None
        rows = [block.rows(None if basis is None else basis.weights(block.entries)) for block in self._blocks()]
        weights = [each.weight for each in rows if each.weight is not None]
        if is_uniform := all((weight == weights[0][0]).all() for weight in weights):
            rows = [each._replace(weight=None) for each in rows]
        del weights
        shards, _ = into_shards(rows, len(self.records), n_items, None)
        # Codes stand in for the ids at first, to show which items are left.
        whole = Ratings(shards, pl.Series(np.arange(n_items)), self.rater_ids, sign=options.sign, scale=options.scale)
        ratings = at_least(whole.subset(shards)[0], options.min_item_ratings, options.min_rater_ratings)
        codes = ratings.item_ids.to_numpy()
        ratings = replace(ratings, item_ids=self.item_ids.gather(codes))
        fitted = Fitted.of(ratings if is_uniform else within_effective_numbers(ratings), method)
        return FullFit(fitted, codes, shards, basis, list(self.records))

    def _blocks(self) -> Iterator[Block]:
        return RecordFormat.of(self.options).blocks(list(self.records.values()))
