"""What the plots and the page show of single raters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.leave_one_out import others_table
from commonscale.analysis.lookup import MOST_COMPARED, unknown
from commonscale.analysis.reliability.units import by_unit
from commonscale.analysis.tables import Tables
from commonscale.core.ids import key_of, keys_of
from commonscale.core.shard import Shard
from commonscale.core.subsets import take_raters
from commonscale.engines.threads import Threads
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
    return _profiles(fitted, keys_of(_busiest(fitted, most)))


def profile_of(fitted: Fitted, rater: Any) -> RaterProfile:
    """Profile the rater with this id or, for None, the one with the most ratings."""
    if rater is None:
        return busiest_profiles(fitted, 1)[0]
    if not (found := _profiles(fitted, pl.Series([key_of(rater)]))):
        raise unknown(_busiest(fitted, MOST_COMPARED), rater, "rater")
    return found[0]


@dataclass(frozen=True)
class _Busiest:
    """The `rater` and `n` of some raters. A sum keeps the `most` with the most ratings, so no process lists all."""

    counts: pl.DataFrame
    most: int

    @classmethod
    def of(cls, shard: Shard, rater_ids: pl.Series, most: int) -> "_Busiest":
        return cls._among(pl.DataFrame({"rater": shard.rater_names(rater_ids), "n": shard.n}), most)

    def __add__(self, other: "_Busiest") -> "_Busiest":
        return self._among(pl.concat([self.counts, other.counts]), self.most)

    @classmethod
    def _among(cls, counts: pl.DataFrame, most: int) -> "_Busiest":
        return cls(counts.top_k(most, by=["n", "rater"], reverse=[False, True]), most)


def _busiest(fitted: Fitted, most: int) -> pl.Series:
    return fitted.ratings.engine.total(_Busiest.of, fitted.ratings.require_raters(_PURPOSE), most).counts["rater"]


def _raters_with(shard: Shard, rater_ids: pl.Series, keys: pl.Series) -> Shard | None:
    return take_raters(shard, np.flatnonzero(keys_of(shard.rater_names(rater_ids)).is_in(keys.implode())))


def _profiles(fitted: Fitted, keys: pl.Series) -> list[RaterProfile]:
    """Profile the raters whose ids have these keys. Only their ratings are brought to this process."""
    ratings, tables = fitted.ratings, Tables.of(fitted)
    rater_ids = ratings.require_raters(_PURPOSE)
    chosen = Threads(ratings.engine.total(lambda shard: [_raters_with(shard, rater_ids, keys)]))
    if not chosen.shards:
        return []
    raters = chosen.table(tables.raters, others_table(by_unit(ratings).summary)).sort(
        "n", "rater", descending=[True, False]
    )
    marks = chosen.table(tables.marks, fitted.consensus).partition_by("rater", as_dict=True)
    return [RaterProfile(rater, marks[rater["rater"],]) for rater in raters.iter_rows(named=True)]
