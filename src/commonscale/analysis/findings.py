"""All that is worked out from one fit, each part when it is first needed."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from commonscale.analysis import chances, intervals, refits
from commonscale.analysis.notes import notes_on
from commonscale.analysis.tables import Interval, items_table
from commonscale.core.arrays import Floats
from commonscale.core.ratings import Ratings
from commonscale.methods import Fitted


class Findings:
    def __init__(self, scored: Fitted) -> None:
        self.scored = scored
        self._chances: dict[tuple[int, int], pl.DataFrame] = {}
        self._refits: dict[int, tuple[Floats, Floats]] = {}

    def with_ratings(self, renamed: Ratings) -> "Findings":
        """For the same ratings under other raters' ids. Intervals and draws stay those of the real ids."""
        other = Findings(replace(self.scored, ratings=renamed))
        other.items, other.chances = self.items, self.chances  # type: ignore[method-assign]
        return other

    @cached_property
    def order(self) -> "np.typing.NDArray[np.uint32]":
        """The items' codes, best first, and by id where they tie."""
        keys = pl.DataFrame({"rank": self.scored.ranking.rank, "item": self.scored.ratings.item_ids})
        return keys.select(pl.arg_sort_by("rank", "item")).to_series().to_numpy()

    @cached_property
    def items(self) -> pl.DataFrame:
        return items_table(self.scored, self._interval())[self.order]

    @cached_property
    def notes(self) -> list[str]:
        with self.scored.ratings.engine:
            return list(notes_on(self.scored))

    def chances(self, cut: int, seed: int) -> pl.DataFrame:
        if (cut, seed) not in self._chances:
            if self.scored.fit.variance is not None:
                draws = chances.model_ranks(self.scored, seed)
            else:
                draws = chances.refit_ranks(self.scored, self._bootstrap(seed)[0], seed)
            with self.scored.ratings.engine:
                table = chances.chances_table(self.scored, chances.rank_draws(draws), cut)
            self._chances[cut, seed] = table[self.order]
        return self._chances[cut, seed]

    def _interval(self) -> Interval | None:
        if self.scored.fit.variance is not None:
            return intervals.model_interval(self.scored, self.scored.fit.variance)
        if self.scored.options.bootstrap:
            return intervals.bootstrap_interval(self.scored, self._bootstrap(self.scored.options.seed)[1])
        return None

    def _bootstrap(self, seed: int) -> tuple[Floats, Floats]:
        if seed not in self._refits:
            n_refits = self.scored.options.bootstrap or chances.DEFAULT_REFITS
            self._refits[seed] = refits.bootstrap(self.scored, n_refits, seed)
        return self._refits[seed]
