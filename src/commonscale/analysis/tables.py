"""The tables of items, raters and marks, on the user's own scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.leave_one_out import against_others, others_table
from commonscale.analysis.reliability.screening import Screening
from commonscale.analysis.reliability.units import by_unit, shard_by_unit
from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.contexts import Contexts
from commonscale.core.discounts import Discounts
from commonscale.core.fit import Adjustment, Interval, Rule
from commonscale.core.shard import Shard
from commonscale.methods import Fitted


def signed(values: Floats, sign: int) -> Floats:
    """Turn values in which higher is better back to the user's own scale."""
    return sign * values + 0.0  # adding 0 turns -0.0 into 0.0


def output_columns(fitted: Fitted) -> list[str]:
    """Name the columns that say what was rated."""
    return ["item"] if fitted.ratings.contexts is None else ["item", "context"]


def items_table(fitted: Fitted, items: Codes, interval: Interval | None) -> pl.DataFrame:
    """Give a row for each of the items with these codes, which the `interval` is for too."""
    summary, ranking, sign = fitted.ratings.summary, fitted.ranking, fitted.ratings.sign
    columns = {"rank": ranking.rank[items], "score": signed(ranking.score[items], sign)}
    columns |= {"n": summary.n[items].astype(np.int64), "mean": signed(summary.item_mean[items], sign)}
    if interval is not None:
        columns["low"], columns["high"] = (signed(end, sign) for end in interval[::sign])
    columns |= {name: signed(column[items], sign) for name, column in fitted.method.extra_columns(ranking).items()}
    return pl.DataFrame({"item": fitted.ratings.item_ids.gather(items), **columns})


@dataclass(frozen=True)
class Tables:
    """Makes the rows for one shard. It holds all that this takes and no ratings, so it can travel to the shards."""

    rule: Rule
    adjustment: Adjustment | None
    discounts: Discounts
    usual_weight: float
    sign: int
    rater_ids: pl.Series | None
    item_ids: pl.Series
    contexts: Contexts | None
    context_effect: Floats | None

    @classmethod
    def of(cls, fitted: Fitted, item_ids: pl.Series | None = None) -> "Tables":
        fit, ratings = fitted.fit, fitted.ratings
        item_ids = ratings.item_ids if item_ids is None else item_ids
        ids, effect = (ratings.rater_ids, item_ids), None if fit.contexts is None else fit.contexts.effect
        return cls(
            fit.rule, fit.adjustment, fit.discounts, fit.usual_weight, ratings.sign, *ids, ratings.contexts, effect
        )

    def raters(self, shard: Shard, others: Floats) -> pl.DataFrame:
        """Give a row for each rater. `others` is the `others_table` of the ratings `by_unit`."""
        _, weight, leniency = self.rule(shard)
        columns = {"n": shard.n, "mean": signed(shard.rater_mean(shard.mark), self.sign)}
        if leniency is not None and weight is not None:
            columns |= {"leniency": leniency, "weight": weight / self.usual_weight}
        units = shard_by_unit(shard)
        columns |= {"spread": shard.spread(), "agreement": against_others(units, others).correlation}
        return pl.DataFrame({"rater": shard.rater_names(self.rater_ids), **columns}, nan_to_null=True)

    def screened_raters(self, shard: Shard, others: Floats, screening: Screening) -> pl.DataFrame:
        """Give `raters`, and whether ITU-R BT.500 would reject each."""
        return self.raters(shard, others).with_columns(pl.Series("bt500_rejected", screening.rejected(shard)))

    def marks(self, shard: Shard, consensus: QuantileFunction) -> pl.DataFrame:
        """Give a row for each mark of each rater."""
        table = self._conversions(shard, np.arange(len(shard.mark)))
        table.insert_column(2, pl.Series("n", shard.uses))
        return table.insert_column(4, pl.Series("consensus", signed(consensus.transport(*shard.places()), self.sign)))

    def ratings(self, shard: Shard, choose: Callable[[Shard], Ints] | None = None) -> pl.DataFrame:
        """Give a row for each rating, or for those that `choose` picks."""
        rows = slice(None) if choose is None else choose(shard)
        marks, item = shard.per_row(np.arange(len(shard.mark)))[rows], shard.item[rows]
        table, output = self._conversions(shard, marks), shard.by_output.item[rows]
        kept = self.discounts.kept_of(output, shard.per_mark(shard.n)[marks])
        factor = kept if shard.weight is None else kept * shard.weight[rows]
        if self.adjustment is not None:
            adjusted = self.adjustment(output, self.sign * table["converted"].to_numpy())
            table, factor = table.with_columns(converted=signed(adjusted.converted, self.sign)), factor * adjusted.kept
        table = table.with_columns(weight=table["weight"] * factor, discount=1 - kept)
        if self.contexts is not None:
            context = self.contexts.context[output]
            table.insert_column(1, self.contexts.ids.gather(context).alias("context"))
            if self.context_effect is not None:
                effect = pl.Series("context_effect", signed(self.context_effect[context], self.sign))
                table.insert_column(table.get_column_index("converted"), effect)
        return table.insert_column(1, self.item_ids.gather(item).alias("item"))

    def _conversions(self, shard: Shard, marks: Ints) -> pl.DataFrame:
        value, weight, leniency = self.rule(shard)
        rater = shard.per_mark(np.arange(len(shard.rater)))[marks]
        quantile = (shard.first_row[marks + 1] - shard.rater_rows[rater]) / shard.n[rater]
        columns = {
            "rater": shard.rater_names(self.rater_ids).gather(rater),
            "rating": signed(shard.mark[marks], self.sign),
            "quantile": quantile if self.rater_ids is not None else pl.Series(quantile * np.nan, nan_to_null=True),
            "converted": signed(value[marks] - (0 if leniency is None else leniency[rater]), self.sign),
            "weight": np.ones(len(marks)) if weight is None else weight[rater] / self.usual_weight,
        }
        return pl.DataFrame(columns)


def raters_table(fitted: Fitted) -> Any:
    ratings = fitted.ratings
    ratings.require_raters("The table of raters")
    with ratings.engine:
        others, screening = others_table(by_unit(ratings).summary), Screening.of(ratings)
    return ratings.engine.table(Tables.of(fitted).screened_raters, others, screening)


def marks_table(fitted: Fitted) -> Any:
    return fitted.ratings.engine.table(Tables.of(fitted).marks, fitted.consensus)


def adjusted_table(fitted: Fitted) -> Any:
    return fitted.ratings.engine.table(Tables.of(fitted).ratings)
