"""Says which ratings were discounted as a campaign, and why."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.tables import output_columns, signed
from commonscale.core.arrays import ratio
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message, Option
from commonscale.methods import Fitted


def campaigns_table(fitted: Fitted) -> pl.DataFrame:
    """Give a row for each item with discounted ratings, or for each such output, with the most discounted first."""
    return _table(fitted, fitted.ratings.item_ids)


def _table(fitted: Fitted, item_ids: pl.Series) -> pl.DataFrame:
    found, contexts, sign = fitted.fit.discounts, fitted.ratings.contexts, fitted.ratings.sign
    summary = fitted.ratings.by_output.summary
    n_rest = summary.n[found.item] - found.n
    rest_mean = ratio((summary.n * summary.item_mean)[found.item] - found.total, n_rest, np.nan)
    ids = {"item": item_ids.gather(found.item if contexts is None else contexts.item[found.item])}
    if contexts is not None:
        ids["context"] = contexts.ids.gather(contexts.context[found.item])
    columns = {
        "n": found.n.astype(np.int64),
        "mean": signed(found.total / found.n, sign),
        "rest_n": n_rest.astype(np.int64),
        "rest_mean": signed(rest_mean, sign),
        "expected_n": found.expected,
        "shortest_record": found.shortest,
        "longest_record": found.longest,
        "discount": 1 - found.kept,
    }
    table = pl.DataFrame({**ids, **columns}, nan_to_null=True)
    # Sorting a frame takes the threads of Polars, which live scores lack after a fork.
    keys = list(
        zip(-(found.n * (1 - found.kept)).round(6), *(column.to_list() for column in ids.values()), strict=True)
    )
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.uint32)
    return pl.DataFrame([column.gather(order) for column in table.get_columns()])


def discount_reasons(fitted: Fitted) -> pl.DataFrame:
    """Give the `reason` for each row of the `campaigns_table`, beside the item's code and any context."""
    table = _table(fitted, pl.int_range(len(fitted.ratings.item_ids), eager=True))
    reasons = [f"Discounted as a likely campaign: {evidence(row)}." for row in table.iter_rows(named=True)]
    return table.select(output_columns(fitted)).with_columns(reason=pl.Series(reasons, dtype=pl.String))


def campaign_notes(fitted: Fitted) -> Iterator[Message]:
    return campaign_notes_of(campaigns_table(fitted))


def campaign_notes_of(table: pl.DataFrame) -> Iterator[Message]:
    """Give the note on some rows of the `campaigns_table`, if there are any."""
    if not len(table):
        return
    first, others = table.row(0, named=True), table["item"].unique(maintain_order=True)[1:]
    contexts = table.filter(table["item"] == table["item"][:1]).get_column("context", default=None)
    yield Message(
        "campaigns",
        "Some ratings of {item}{where} look like a campaign, and were discounted: {first}{evidence}. "
        "{others}{option} counts them in full.",
        item=Ids.of("item", [first["item"]]),
        where="" if contexts is None else on_contexts(contexts),
        first="on the first, " if contexts is not None and len(contexts) > 1 else "",
        evidence=evidence(first),
        others=Message("campaigns", "The same goes for {items}. ", items=Ids.of("item", others, len(others)))
        if len(others)
        else "",
        option=Option("discount_campaigns", False),
    )


def on_contexts(ids: pl.Series) -> Message:
    """Word some contexts so that they can follow an item's name."""
    return Message("contexts", " on {contexts}", contexts=Ids.of("context", ids, len(ids)))


def evidence(row: dict[str, Any]) -> str:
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
