"""The explanations that open under the rows of the ranking, within a budget of ratings."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.campaigns import discount_reasons
from commonscale.analysis.explanation import other_parts, rating_parts
from commonscale.core.arrays import Floats, Ints
from commonscale.core.formatting import printable
from commonscale.core.shard import Shard
from commonscale.report.view import View

FEWEST_PER_LEADER = 20  # ratings that a leading item lists
SMALLEST_SHARE = 1e-12  # which keeps a division finite


def explanations(view: View, n_items: int, budget: int) -> dict[str, Any]:
    """Explain the first items, listing about `budget` ratings in all.

    Each item gets `[listed ratings, the other ratings, prior, last step]`, as `report.js` reads it.
    """
    fitted, codes = view.fitted, view.findings.order[:n_items].astype(np.int64)
    sampling_rate = np.zeros(len(fitted.fit.sums))
    sampling_rate[codes] = _sampling_rates(fitted.ratings.summary.n[codes], budget)
    listed = rating_parts(fitted, partial(_sampled_rows, sampling_rate=sampling_rate)).sort(
        "share", "rater", descending=[True, False]
    )
    names = listed["rater"].unique(maintain_order=True)
    rest = _unlisted(view, codes, listed, others := other_parts(fitted, codes))

    def by_item(table: pl.DataFrame, *columns: str) -> dict[int, list[tuple[Any, ...]]]:
        places = {"quantile": 2, "share": 5, "converted": view.digits, "contribution": view.digits + 1}
        rounded = table.with_columns(pl.col(name).round(digits) for name, digits in places.items() if name in columns)
        return rounded.select("item", *columns).rows_by_key("item")

    number = pl.DataFrame({"rater": names}).with_row_index("name")
    listed = listed.join(number, on="rater", nulls_equal=True, maintain_order="left")
    listed = listed.with_columns(
        pl.col("rating").round(view.digits + 1), is_discounted=(pl.col("discount") > 0).cast(int)
    )
    parts = (
        by_item(listed, "name", "rating", "quantile", "is_discounted", "converted", "share"),
        by_item(rest, "n", "converted", "share"),
        by_item(others.filter(part="prior"), "converted", "share"),
        by_item(others.filter(pl.col("part") != "prior"), "contribution"),
    )
    reasons = discount_reasons(fitted)
    return {
        "names": ["A rating" if name is None else printable(name) for name in names],
        "items": [[part.get(code, 0) for part in parts] for code in codes.tolist()],
        "listed": len(listed),
        "reasons": {at: reasons[code] for at, code in enumerate(codes.tolist()) if code in reasons},
    }


def _sampling_rates(n: Floats, budget: int) -> Floats:
    """Give the share of each item's `n` ratings to list.

    If not all fit, half of the budget goes to some of each leading item, and the rest to the items with the fewest.
    """
    if n.sum() <= budget:
        return np.ones(len(n))
    quota = np.minimum(n, max(FEWEST_PER_LEADER, budget // (2 * len(n))))
    quota[np.cumsum(quota) > budget / 2] = 0
    fewest_first = np.argsort(n, kind="stable")
    whole = fewest_first[np.cumsum((n - quota)[fewest_first]) <= budget - quota.sum()]
    quota[whole] = n[whole]
    return quota / n


def _sampled_rows(shard: Shard, sampling_rate: Floats) -> Ints:
    return np.flatnonzero(
        np.random.default_rng(len(shard.item)).random(len(shard.item)) < sampling_rate.take(shard.item)
    )


def _unlisted(view: View, codes: Ints, listed: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Give one row for all of an item's ratings that are not listed: what the other parts leave of its score."""
    items = view.items.head(len(codes)).select("n", "score", item=pl.Series(codes))
    known = pl.concat([listed.drop("rater"), others], how="diagonal_relaxed").group_by("item")
    sums = known.agg(pl.sum("share", "contribution"), listed=(pl.col("part") == "rating").sum())
    rest = items.join(sums, on="item", how="left").fill_null(0).filter(pl.col("n") > pl.col("listed"))
    share = (1 - pl.col("share")).clip(SMALLEST_SHARE)
    converted = (pl.col("score") - pl.col("contribution")) / share
    return rest.select("item", pl.col("n") - pl.col("listed"), share=share, converted=converted)
