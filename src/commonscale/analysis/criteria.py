"""Scores the items on each criterion alone."""

import numpy as np
import polars as pl

from commonscale.analysis.contexts import outputs_table
from commonscale.analysis.findings import Findings
from commonscale.analysis.tables import adjusted_table, items_table
from commonscale.core.contexts import Contexts
from commonscale.core.ids import keys_of
from commonscale.core.packing import Rows
from commonscale.core.ratings import Ratings
from commonscale.core.rubric import Scale
from commonscale.engines.sharding import into_shards
from commonscale.methods import Fitted
from commonscale.reading.pack.weights import within_effective_numbers
from commonscale.reading.reviews import Reviews

MOST_CRITERIA = 20
COLUMNS = {"criterion": pl.String, "n": pl.Int64, "score": pl.Float64, "mean": pl.Float64}


def has_criteria_as_contexts(ratings: Ratings, reviews: Reviews) -> bool:
    """Say whether contexts stand for the criteria: no columns do, and they are few enough for a rubric."""
    return len(reviews.criteria) < 2 and ratings.contexts is not None and len(ratings.contexts.ids) <= MOST_CRITERIA


def criteria_table(found: Findings, reviews: Reviews) -> pl.DataFrame:
    """Give a row for each item and each criterion on which it has a mark, with the best item first."""
    ratings = found.fitted.ratings
    if has_criteria_as_contexts(ratings, reviews):
        table = outputs_table(found.fitted)
        return table.with_columns(criterion=keys_of(table["context"])).select("item", *COLUMNS)
    if len(reviews.criteria) < 2:
        return pl.DataFrame(schema={"item": ratings.item_ids.dtype, **COLUMNS})
    marks = reviews.marks()
    if ratings.rater_ids is not None:  # the thresholds may have left some raters out
        marks = marks.filter(pl.col("rater").is_in(keys_of(adjusted_table(found.fitted)["rater"].unique()).implode()))
    ranked = pl.DataFrame({"item": keys_of(ratings.item_ids.gather(found.order))}).with_row_index("place")
    marks, tables = marks.join(ranked, on="item", maintain_order="left"), []
    for at, criterion in enumerate(reviews.criteria):
        given = marks.with_columns(mark=pl.col("marks").arr.get(at)).filter(pl.col("mark").is_not_nan())
        if len(given):
            scale = reviews.scales.get(criterion, ratings.scale)
            tables.append(_scored(found, given, scale).with_columns(criterion=pl.lit(criterion)))
    table = pl.concat(tables).sort("item", maintain_order=True)
    return table.select(ratings.item_ids.gather(found.order).gather(table["item"]).alias("item"), *COLUMNS)


def _scored(found: Findings, given: pl.DataFrame, scale: Scale | None) -> pl.DataFrame:
    """Fit the same method to one criterion's marks. Items appear as their places in the whole ranking."""
    whole = found.fitted.ratings
    has_raters = whole.rater_ids is not None
    places, item = np.unique(given["place"].to_numpy(), return_inverse=True)
    contexts = None
    if whole.contexts is not None:  # the shards then start out with the outputs as their items
        ids, context = given["context"].unique().sort(), (given["context"].rank("dense") - 1).to_numpy()
        outputs, item = np.unique(item * len(ids) + context, return_inverse=True)
        contexts = Contexts(ids, *np.divmod(outputs, len(ids)))
    names = given["rater"] if has_raters else pl.repeat("", len(given), eager=True)
    rater_ids, rater = names.unique().sort(), (names.rank("dense") - 1).to_numpy()
    assert whole.origin is not None
    weight = whole.origin.weights(given["row"].to_numpy())
    rows = Rows(rater.astype(np.uint32), item.astype(np.uint32), whole.sign * given["mark"].to_numpy(), weight=weight)
    engine, _ = into_shards([rows], len(rater_ids), int(item.max()) + 1, whole.origin.merging)
    ratings = Ratings(engine, pl.Series(places), rater_ids if has_raters else None, (), whole.sign, scale)
    ratings = ratings if contexts is None else ratings.in_contexts(contexts)
    fitted = Fitted.of(ratings if weight is None else within_effective_numbers(ratings), found.fitted.method)
    return items_table(fitted, np.arange(len(places), dtype=np.uint32), None).select("item", "n", "score", "mean")
