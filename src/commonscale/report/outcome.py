"""The facts that the page opens with: who won, which places are open, and what plain averages would have given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from commonscale.analysis.chances import BORDERLINE, wide_open_note
from commonscale.core.messages import Message


@dataclass(frozen=True)
class Outcome:
    """Each table is some rows of `View.items`. Without a cut, there is one place."""

    items: pl.DataFrame
    cut: int | None

    @property
    def places(self) -> int:
        return self.cut or 1

    @cached_property
    def winners(self) -> pl.DataFrame:
        """The items above the line, which a tie can make more than the places."""
        return self.items.filter(pl.col("rank") <= self.places)

    @property
    def runner_up(self) -> dict[str, Any] | None:
        return self.items.row(len(self.winners), named=True) if len(self.winners) < len(self.items) else None

    @cached_property
    def tied(self) -> pl.DataFrame:
        """The winners who tie across the line."""
        return self.winners.filter(pl.col("last_rank") > self.places)

    @cached_property
    def unsure(self) -> pl.DataFrame:
        """The winners whose places are open."""
        return self.winners.filter((pl.col("chance") <= BORDERLINE[1]) | (pl.col("last_rank") > self.places))

    @property
    def n_open(self) -> int:
        return min(self.places, len(self.items)) - (len(self.winners) - len(self.unsure))

    @cached_property
    def challengers(self) -> pl.DataFrame:
        """The items below the line with a fair chance of a place, or else the one with the best if a place is open."""
        below = self.items[len(self.winners) :].sort("chance", descending=True, maintain_order=True)
        likely = below.filter(pl.col("chance") >= BORDERLINE[0])
        return likely if len(likely) or not self.n_open else below.filter(pl.col("chance") > 0).head(1)

    @property
    def wide_open(self) -> Message | None:
        return wide_open_note(self.items, self.places)

    @cached_property
    def plain_tie(self) -> pl.DataFrame:
        """The items whose plain averages tie across the line, so that averages put them neither in nor out."""
        return self.items.filter(pl.col("plain_rank") <= self.places, pl.col("last_plain_rank") > self.places)

    @cached_property
    def entering(self) -> pl.DataFrame:
        """The winners that plain averages would have left out, however their ties were broken."""
        return self.winners.filter(pl.col("plain_rank") > self.places)

    @cached_property
    def leaving(self) -> pl.DataFrame:
        """The others that plain averages would have put in, however their ties were broken."""
        return self.items.filter(pl.col("rank") > self.places, pl.col("last_plain_rank") <= self.places)

    @property
    def n_moved(self) -> int:
        return int((self.items["moved"] != 0).sum())

    @property
    def breaks_ties(self) -> bool:
        return not self.items["rank"].equals(self.items["plain_rank"])

    @property
    def largest_move(self) -> pl.DataFrame:
        return self.items[int(self.items["moved"].abs().to_numpy().argmax())]
