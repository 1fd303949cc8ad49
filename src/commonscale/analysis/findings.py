"""All that is worked out from one fit."""

from functools import cached_property

import polars as pl

from commonscale.analysis import chances, intervals, refits
from commonscale.analysis.notes import notes_on
from commonscale.analysis.tables import items_table
from commonscale.core.arrays import Codes, Floats
from commonscale.core.fit import Interval
from commonscale.core.messages import Message
from commonscale.methods import Fitted


class Findings:
    """The tables and notes of one fit. Each is worked out when it is first needed, and then kept."""

    def __init__(self, fitted: Fitted, *, is_live: bool = False) -> None:
        self.fitted, self._is_live = fitted, is_live
        self._chances: dict[tuple[int, int], pl.DataFrame] = {}
        self._refits: dict[int, refits.Refit] = {}

    @cached_property
    def order(self) -> Codes:
        """The items' codes, best first, and by id where they tie."""
        keys = pl.DataFrame({"rank": self.fitted.ranking.rank, "item": self.fitted.ratings.item_ids})
        return keys.select(pl.arg_sort_by("rank", "item")).to_series().to_numpy()

    @cached_property
    def items(self) -> pl.DataFrame:
        return self.top(None)

    def top(self, n: int | None) -> pl.DataFrame:
        """Give the first rows of the table of items, without working out the intervals of the rest."""
        return self.rows(self.order[:n])

    def rows(self, items: Codes) -> pl.DataFrame:
        """Give the rows of the table of items for some codes."""
        return items_table(self.fitted, items, self._interval(items))

    @cached_property
    def notes(self) -> list[Message]:
        with self.fitted.ratings.engine:
            return list(notes_on(self.fitted))

    def chances(self, cut: int, seed: int | None = None) -> pl.DataFrame:
        """Give the table of chances, best first. Without a seed, the method's own is used."""
        fitted, seed = self.fitted, self.fitted.method.seed if seed is None else seed
        if (cut, seed) not in self._chances:
            with fitted.ratings.engine:
                if fitted.fit.posterior is not None:
                    draws = chances.posterior_draws(fitted, fitted.fit.posterior, seed)
                else:
                    draws = chances.bootstrap_draws(fitted, self._bootstrap(seed).rank, seed)
                self._chances[cut, seed] = chances.chances_table(fitted, draws, cut)[self.order]
        return self._chances[cut, seed]

    def _interval(self, items: Codes) -> Interval | None:
        fitted = self.fitted
        if fitted.fit.posterior is not None:
            return intervals.posterior_interval(fitted, fitted.fit.posterior, items)
        if fitted.method.bootstrap:
            return intervals.bootstrap_interval(fitted, self._bootstrap(fitted.method.seed).score, items)
        # Margins need every rating and move with each one, so live scores could neither keep nor store them cheaply.
        if fitted.method.has_margins and not self._is_live:
            return intervals.margin_interval(fitted, self._margins, items)
        return None

    @cached_property
    def _margins(self) -> Floats:
        with self.fitted.ratings.engine:
            return self.fitted.method.margins(self.fitted)

    def _bootstrap(self, seed: int) -> refits.Refit:
        if seed not in self._refits:
            self._refits[seed] = refits.bootstrap(self.fitted, seed)
        return self._refits[seed]
