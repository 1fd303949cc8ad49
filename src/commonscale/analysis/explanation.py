"""Takes an item's score apart into what each rating, and the prior, added to it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from commonscale.analysis.campaigns import discount_reasons
from commonscale.analysis.tables import Tables, output_columns, signed
from commonscale.core.arrays import Ints
from commonscale.core.engine import collected
from commonscale.core.shard import Shard
from commonscale.methods import Fitted

LAST_COLUMNS = ["share", "contribution", "discount", "reason"]


def explanation(fitted: Fitted, code: int) -> pl.DataFrame:
    """Give the parts of one item's score. The column `contribution` adds up to the score."""
    rows = rating_parts(fitted, partial(_rows_of, code=code))
    rows = rows.join(discount_reasons(fitted), on=output_columns(fitted), how="left", maintain_order="left")
    rows = rows.with_columns(reason=pl.when(pl.col("discount") > 0).then("reason"))
    rows = rows.sort(-pl.col("share"), "rater", *output_columns(fitted))
    parts = pl.concat([rows.drop("item"), other_parts(fitted, np.array([code])).drop("item")], how="diagonal")
    return parts.select("part", pl.exclude("part", *LAST_COLUMNS), *LAST_COLUMNS)


def _rows_of(shard: Shard, code: int) -> Ints:
    return np.flatnonzero(shard.item == code)


def rating_parts(
    fitted: Fitted, choose: Callable[[Shard], Ints], *more: Callable[[Shard], pl.DataFrame]
) -> pl.DataFrame:
    """Give what each rating adds to its item's score, for the rows that `choose` picks. Items appear as codes.

    Each of `more` gives further columns for those rows. They share one pass, as a cluster's rows have no fixed order.
    """
    fit, codes = fitted.fit, pl.int_range(len(fitted.fit.sums), eager=True)
    makers: list[Callable[[Shard], pl.DataFrame]] = [partial(Tables.of(fitted, codes).ratings, choose=choose), *more]
    rows = collected(
        fitted.ratings.engine, lambda shard: pl.DataFrame([each for make in makers for each in make(shard)])
    )
    share = rows["weight"] * fit.usual_weight / pl.Series((fit.weight + fit.prior_weight)[rows["item"].to_numpy()])
    return rows.with_columns(part=pl.lit("rating"), share=share, contribution=share * pl.col("converted"))


def other_parts(fitted: Fitted, codes: Ints) -> pl.DataFrame:
    """Give the pull of the prior, and what rescaling or clipping then added, for the items that have them."""
    fit, sign, (estimate, _, score) = fitted.fit, fitted.ratings.sign, fitted.ranking
    value = signed(np.broadcast_to(fit.prior_mean, len(score))[codes], sign)
    weight = np.broadcast_to(fit.prior_weight, len(score))[codes]
    share = weight / (fit.weight[codes] + weight)
    prior = {"converted": value, "weight": weight / fit.usual_weight, "share": share}
    moved = signed((score - estimate)[codes], sign)
    is_moved = abs(moved) > 1e-12 * fitted.ratings.summary.range.width
    last = {"item": codes, "part": "rescaling" if fitted.method.is_rescaled else "clipping", "contribution": moved}
    tables = [
        pl.DataFrame({"item": codes, "part": "prior", **prior, "contribution": share * value}).filter(share > 0),
        pl.DataFrame(last).filter(is_moved | fitted.method.is_rescaled),
    ]
    return pl.concat(tables, how="diagonal")
