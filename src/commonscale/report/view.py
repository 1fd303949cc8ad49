"""What the plots and the page show of one ranking, on the user's own scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.consensus import Consensus
from commonscale.analysis.findings import Findings
from commonscale.analysis.leave_one_out import others_table
from commonscale.analysis.lookup import unknown
from commonscale.analysis.refits import raters_taken
from commonscale.analysis.tables import Tables
from commonscale.core.formatting import decimals_for, printable
from commonscale.core.ids import position_of
from commonscale.core.shard import Shard
from commonscale.methods import Fitted
from commonscale.methods.mean import Mean


@dataclass(frozen=True)
class View:
    found: Findings
    cut: int | None = None
    most_raters: int = 200
    most_points: int = 2000

    @property
    def fitted(self) -> Fitted:
        return self.found.fitted

    @cached_property
    def items(self) -> pl.DataFrame:
        """Best first, with `plain_rank`, the places `moved` up from there, and the `chance` if there is a cut."""
        plain_rank = Fitted.of(self.fitted.ratings, Mean()).ranking.rank[self.found.order]
        items = self.found.items.with_columns(
            plain_rank=plain_rank, moved=plain_rank - self.found.items["rank"].to_numpy()
        )
        if self.cut:
            items = items.with_columns(self.found.chances(self.cut).drop("item"))
        return items

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The lowest and the highest mark."""
        return self.fitted.ratings.bounds.signed(self.fitted.ratings.sign)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The ends of an axis that holds all marks and scores."""
        scores = self.found.items["score"].to_numpy()
        low, high = min(self.extent[0], scores.min()), max(self.extent[1], scores.max())
        return (low, high) if low < high else (low - 1, high + 1)

    @cached_property
    def digits(self) -> int:
        return decimals_for(np.array(self.extent))

    @property
    def consensus(self) -> Consensus:
        return Consensus(self.fitted.consensus, self.fitted.ratings.sign)

    @cached_property
    def busiest(self) -> list["Portrait"]:
        """The raters with the most ratings."""
        sizes = self._sizes()
        return self._portraits(sizes.top_k(self.most_raters, by=["n", "rater"], reverse=[False, True])["code"])

    def portrait(self, rater: Any = None) -> "Portrait":
        """Of that rater, or of the one with the most ratings."""
        if rater is None:
            return replace(self, most_raters=1).busiest[0]
        present = self._sizes()
        if (row := position_of(present["rater"], rater)) is None:
            raise unknown(present["rater"], rater, "rater")
        return self._portraits(present["code"][row : row + 1])[0]

    def _sizes(self) -> pl.DataFrame:
        ratings = self.fitted.ratings
        ratings.require_raters("A plot of raters")
        ratings.require_local("A plot of raters")
        sizes: pl.DataFrame = ratings.engine.table(_sizes, ratings.rater_ids)
        return sizes

    def _portraits(self, codes: pl.Series) -> list["Portrait"]:
        ratings, tables = self.fitted.ratings, Tables.of(self.fitted)
        assert ratings.rater_ids is not None
        chosen = raters_taken(ratings, np.bincount(codes.to_numpy(), minlength=len(ratings.rater_ids)))
        raters = chosen.table(tables.raters, others_table(ratings.summary)).sort("n", "rater", descending=[True, False])
        marks = chosen.table(tables.marks, self.fitted.consensus).partition_by("rater", as_dict=True)
        return [Portrait(rater, marks[rater["rater"],]) for rater in raters.iter_rows(named=True)]


def _sizes(shard: Shard, rater_ids: pl.Series | None) -> pl.DataFrame:
    return pl.DataFrame({"code": shard.rater, "rater": shard.rater_names(rater_ids), "n": shard.n})


@dataclass(frozen=True)
class Portrait:
    facts: dict[str, Any]
    """The rater's row of `Result.raters`."""
    marks: pl.DataFrame
    """Their rows of `Result.marks`, from worst to best."""

    @property
    def name(self) -> str:
        return printable(self.facts["rater"])

    def some_marks(self, most: int = 30) -> pl.DataFrame:
        """Thinned evenly."""
        return self.marks[np.linspace(0, len(self.marks) - 1, min(len(self.marks), most)).round().astype(int)]

    def quantile(self, shares: Any) -> Any:
        return self.marks["rating"].to_numpy()[np.searchsorted(self.marks["quantile"].to_numpy(), shares)]
