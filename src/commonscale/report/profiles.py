"""What the plots and the page show of single raters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.leave_one_out import others_table
from commonscale.analysis.lookup import unknown
from commonscale.analysis.refits import raters_taken
from commonscale.analysis.tables import Tables
from commonscale.core.ids import position_of
from commonscale.core.shard import Shard
from commonscale.methods import Fitted
from commonscale.report.labels import label

MOST_PLOTTED_MARKS = 30
_PURPOSE = "A plot of raters"


@dataclass(frozen=True)
class RaterProfile:
    """One rater's statistics and personal scale."""

    statistics: dict[str, Any]
    """The rater's row of `Result.raters`."""
    marks: pl.DataFrame
    """Their rows of `Result.marks`, from worst to best."""

    @property
    def name(self) -> str:
        return label(self.statistics["rater"], "Rater")

    def thinned_marks(self, most: int = MOST_PLOTTED_MARKS) -> pl.DataFrame:
        """Give evenly spaced rows of `marks`, with the worst and the best among them."""
        return self.marks[np.linspace(0, len(self.marks) - 1, min(len(self.marks), most)).round().astype(int)]

    def quantile(self, shares: Any) -> Any:
        """Evaluate the rater's own quantile function."""
        return self.marks["rating"].to_numpy()[np.searchsorted(self.marks["quantile"].to_numpy(), shares)]


def busiest_profiles(fitted: Fitted, most: int) -> list[RaterProfile]:
    """Profile the raters with the most ratings, in that order."""
    return _profiles(fitted, _rating_counts(fitted).top_k(most, by=["n", "rater"], reverse=[False, True])["code"])


def profile_of(fitted: Fitted, rater: Any) -> RaterProfile:
    """Profile the rater with this id or, for None, the one with the most ratings."""
    if rater is None:
        return busiest_profiles(fitted, 1)[0]
    counts = _rating_counts(fitted)
    if (row := position_of(counts["rater"], rater)) is None:
        raise unknown(counts["rater"], rater, "rater")
    return _profiles(fitted, counts["code"][row : row + 1])[0]


def _rating_counts(fitted: Fitted) -> pl.DataFrame:
    rater_ids = fitted.ratings.require_raters(_PURPOSE)
    fitted.ratings.require_local(_PURPOSE)
    counts: pl.DataFrame = fitted.ratings.engine.table(_counts_in_shard, rater_ids)
    return counts


def _counts_in_shard(shard: Shard, rater_ids: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"code": shard.rater, "rater": shard.rater_names(rater_ids), "n": shard.n})


def _profiles(fitted: Fitted, codes: pl.Series) -> list[RaterProfile]:
    ratings, tables = fitted.ratings, Tables.of(fitted)
    chosen = raters_taken(ratings, np.bincount(codes.to_numpy(), minlength=len(ratings.require_raters(_PURPOSE))))
    raters = chosen.table(tables.raters, others_table(ratings.summary)).sort("n", "rater", descending=[True, False])
    marks = chosen.table(tables.marks, fitted.consensus).partition_by("rater", as_dict=True)
    return [RaterProfile(rater, marks[rater["rater"],]) for rater in raters.iter_rows(named=True)]
