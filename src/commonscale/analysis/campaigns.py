"""Says which ratings were discounted as a campaign, and why."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.tables import signed
from commonscale.core.arrays import ratio
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message, Option
from commonscale.methods import Fitted


def campaigns_table(fitted: Fitted) -> pl.DataFrame:
    """Give a row for each item with discounted ratings, with the most discounted first."""
    return _by_code(fitted).sort((pl.col("n") * pl.col("discount")).round(6), "item", descending=[True, False])


def _by_code(fitted: Fitted) -> pl.DataFrame:
    found, summary, sign = fitted.fit.discounts, fitted.ratings.summary, fitted.ratings.sign
    n_rest = summary.n[found.item] - found.n
    rest_mean = ratio((summary.n * summary.item_mean)[found.item] - found.total, n_rest, np.nan)
    columns = {
        "item": fitted.ratings.item_ids.gather(found.item),
        "n": found.n.astype(np.int64),
        "mean": signed(found.total / found.n, sign),
        "rest_n": n_rest.astype(np.int64),
        "rest_mean": signed(rest_mean, sign),
        "expected_n": found.expected,
        "shortest_record": found.shortest,
        "longest_record": found.longest,
        "discount": 1 - found.kept,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def discount_reasons(fitted: Fitted) -> dict[int, str]:
    """Say why some of an item's ratings were discounted, under the code of each such item."""
    rows = zip(fitted.fit.discounts.item.tolist(), _by_code(fitted).iter_rows(named=True), strict=True)
    return {code: f"Discounted as a likely campaign: {_evidence(row)}." for code, row in rows}


def campaign_notes(fitted: Fitted) -> Iterator[Message]:
    if not len(table := campaigns_table(fitted)):
        return
    first, others = table.row(0, named=True), table["item"][1:]
    yield Message(
        "campaigns",
        "Some ratings of {item} look like a campaign, and were discounted: {evidence}. "
        "{others}{option} counts them in full.",
        item=Ids.of("item", [first["item"]]),
        evidence=_evidence(first),
        others=Message("campaigns", "The same goes for {items}. ", items=Ids.of("item", others, len(others)))
        if len(others)
        else "",
        option=Option("discount_campaigns", False),
    )


def _evidence(row: dict[str, Any]) -> str:
    """Put a row of the `campaigns_table` into words."""
    shortest, longest = row["shortest_record"], row["longest_record"]
    who = "who rated nothing else" if longest == 1 else f"with {shortest} to {longest} ratings each"
    usual = (
        f" (about {max(1, round(row['expected_n'])):,} would be usual)"
        if row["n"] > 2 * max(row["expected_n"], 1)
        else ""
    )
    rest = (
        f"where the other {row['rest_n']:,} average {row['rest_mean']:.3g}"
        if row["rest_n"]
        else "and no one else confirms it"
    )
    return f"{count(row['n'], 'rater')} {who}{usual} average {row['mean']:.3g}, {rest}"
