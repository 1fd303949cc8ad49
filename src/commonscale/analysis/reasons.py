"""The reason for a score in words: one sentence for each of its parts, with figures that add up as they are shown."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.explanation import other_parts, rating_parts
from commonscale.analysis.tables import signed
from commonscale.core.arrays import Ints
from commonscale.core.fit import Rule
from commonscale.core.formatting import decimals_for
from commonscale.core.messages import Ids, Message
from commonscale.core.shard import Shard
from commonscale.methods import Fitted

SENTENCES = {
    "unnamed": "One mark is {rating}.",
    "unnamed_converted": "A mark of {rating} counts as {converted}.",
    "as_given": "{rater} gave {rating}.",
    "like_others": "{rater} marks much like the others, so their {rating} counts as {converted}.",
    "higher": "{rater} marks about {gap} higher than the others, so their {rating} counts as {converted}.",
    "lower": "{rater} marks about {gap} lower than the others, so their {rating} counts as {converted}.",
    "own_scale": "{rater} gave {rating}, which counts as {converted} given how they use the scale.",
    "outlier": "{rater} gave {rating}, which is far from the other marks, so it counts as {converted}.",
    "discounted": "{rater} gave {rating}, which counts as {converted} and is discounted as part of a likely campaign.",
    "easy": "{rater} gave {rating} in an easy context, where marks are {ease} better. It counts as {converted}.",
    "hard": "{rater} gave {rating} in a hard context, where marks are {ease} worse. It counts as {converted}.",
    "unnamed_easy": "A mark of {rating} in an easy context, where marks are {ease} better, counts as {converted}.",
    "unnamed_hard": "A mark of {rating} in a hard context, where marks are {ease} worse, counts as {converted}.",
    "review": "{rater} gave {n} marks that average {rating}, which counts as {converted}.",
    "only_mark": "Its one mark is {rating}, which counts as {converted}.",
    "all_marks": "Its {n} marks average {rating}, which counts as {converted}.",
    "other_mark": "One more mark is {rating}, which counts as {converted}.",
    "other_marks": "The other {n} marks average {rating}, which counts as {converted}.",
    "prior": "As marks can be lucky, the score leans towards a typical {converted}.",
    "rescaling": "The scores are then spread over the scale that the raters use on average.",
    "clipping": "The score is then kept within the scale.",
}
"""The template for each kind of part. Its fields are columns of `reasons_table`."""

NEGLIGIBLE = 0.02  # as a share of the range of the marks
FLOAT_ERROR = 1e-9  # likewise
SMALLEST_SHARE = 1e-12  # which keeps a division finite


def shown_digits(fitted: Fitted) -> int:
    """Say how many decimals a score is shown with."""
    return decimals_for(np.array(fitted.ratings.bounds.signed(1)))


def reasons_table(
    fitted: Fitted, codes: Ints, choose: Callable[[Shard], Ints] | None = None, most: Ints | None = None
) -> pl.DataFrame:
    """Give a row for each part of the scores of the items with these codes, in that order.

    Each rating is a part, with the weightiest first. If `choose` picks only some rows of each shard, or `most` limits
    how many each item lists, one part sums up the rest of its ratings. `sentence` puts a row into words, and `item` is
    the item's code. For each item, `percent` adds up to 100 and `adds` to the score, exactly as both are shown with
    `shown_digits` decimals.
    """
    codes, sign, digits = codes.astype(np.int64), fitted.ratings.sign, shown_digits(fitted)
    scores = signed(fitted.ranking.score[codes], sign)
    items = pl.DataFrame({"item": codes, "score": scores, "shown": [round(score, digits) for score in scores.tolist()]})
    listed = _listed_parts(fitted, choose or partial(_rows_of, codes=codes))
    if most is not None:
        quota = pl.col("item").replace_strict(codes, most, return_dtype=pl.Int64)
        listed = listed.filter(pl.int_range(pl.len()).over("item") < quota)
    others = other_parts(fitted, codes).rename({"part": "kind"})
    parts = pl.concat([listed, _unlisted_parts(fitted, items, listed, others), others], how="diagonal_relaxed")
    parts = items.join(parts, on="item", maintain_order="left_right")
    unit = 10.0**digits
    return parts.select(
        "item",
        "kind",
        "rater",
        "n",
        pl.col("gap", "ease").round(digits - 1),
        pl.col("rating", "converted").round(digits) + 0.0,
        percent=_apportioned(100 * pl.col("share"), pl.lit(100)).cast(pl.Int64),
        adds=(_apportioned(pl.col("contribution") * unit, pl.col("shown") * unit) / unit).round(digits) + 0.0,
    )


def sentence(part: dict[str, Any]) -> Message:
    """Put a row of `reasons_table` into words. Its rater is an `Ids`, so the sentence can be made anonymous."""
    template = SENTENCES[part["kind"]]
    fields: dict[str, object] = {
        name: f"{part[name]:,.15g}" for name in ("n", "gap", "ease", "rating", "converted") if f"{{{name}}}" in template
    }
    if "{rater}" in template:
        fields["rater"] = Ids.of("rater", [part["rater"]])
    return Message(f"reason_{part['kind']}", template, **fields)


def _rows_of(shard: Shard, codes: Ints) -> Ints:
    return np.flatnonzero(np.isin(shard.item, codes))


def _listed_parts(fitted: Fitted, choose: Callable[[Shard], Ints]) -> pl.DataFrame:
    """Give the chosen ratings, each with the kind of sentence that is true of it."""
    habits = partial(_habits, rule=fitted.fit.rule, sign=fitted.ratings.sign, choose=choose)
    parts = rating_parts(fitted, choose, habits).with_columns(pl.col("item").cast(pl.Int64))
    width = fitted.ratings.summary.range.width or 1
    shift, leniency = pl.col("rating") - pl.col("converted"), pl.col("leniency")
    is_unchanged, has_no_rater = shift.abs() <= FLOAT_ERROR * width, pl.lit(fitted.ratings.rater_ids is None)
    is_due_to_leniency = (shift - leniency).abs() <= (leniency.abs() / 3).clip(upper_bound=NEGLIGIBLE * width)
    effect = pl.col("context_effect") if "context_effect" in parts.columns else pl.lit(0.0)
    ease, is_kept = fitted.ratings.sign * effect, pl.col("discount") == 0
    is_outlier = (pl.col("converted") + effect - pl.col("usual_value")).abs() > NEGLIGIBLE * width
    is_easy, is_hard = ((way * ease > NEGLIGIBLE * width) & is_kept & ~is_outlier for way in (1, -1))
    tests = {
        "unnamed_easy": has_no_rater & is_easy,
        "unnamed_hard": has_no_rater & is_hard,
        "easy": is_easy,
        "hard": is_hard,
        "unnamed": has_no_rater & is_unchanged,
        "unnamed_converted": has_no_rater,
        "discounted": pl.col("discount") > 0,
        "as_given": is_unchanged,
        "outlier": is_outlier,
        "like_others": (shift.abs() <= NEGLIGIBLE * width) & (leniency.abs() <= NEGLIGIBLE * width),
        "higher": is_due_to_leniency & (leniency > NEGLIGIBLE * width),
        "lower": is_due_to_leniency & (leniency < -NEGLIGIBLE * width),
    }
    kind = pl.coalesce(*(pl.when(test).then(pl.lit(name)) for name, test in tests.items()), pl.lit("own_scale"))
    parts = parts.with_columns(kind=kind, gap=leniency.abs(), ease=ease.abs(), n=pl.lit(1, pl.Int64))
    return parts.sort("share", "rater", "rating", descending=[True, False, False])


def _habits(shard: Shard, rule: Rule, sign: int, choose: Callable[[Shard], Ints]) -> pl.DataFrame:
    """Give each chosen rating's rater's leniency, and what that mark of theirs counts as on any other item."""
    value, _, leniency = rule(shard)
    marks = np.searchsorted(shard.first_row, choose(shard), side="right") - 1
    of_mark = np.full(len(marks), np.nan) if leniency is None else shard.per_mark(leniency)[marks]
    columns = {"leniency": sign * of_mark, "usual_value": sign * (value[marks] - np.nan_to_num(of_mark))}
    return pl.DataFrame(columns, nan_to_null=True)


def _unlisted_parts(fitted: Fitted, items: pl.DataFrame, listed: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Give one row for all of an item's ratings that are not listed: what the other parts leave of its score."""
    summary, codes = fitted.ratings.summary, items["item"].to_numpy()
    items = items.with_columns(
        n_all=summary.n[codes].astype(np.int64), mean=signed(summary.item_mean[codes], fitted.ratings.sign)
    )
    known = pl.concat([listed.drop("rater"), others], how="diagonal_relaxed").group_by("item")
    rest = items.join(known.agg(pl.sum("share", "contribution", "rating", "n")), on="item", how="left").fill_null(0)
    n, share = pl.col("n_all") - pl.col("n"), (1 - pl.col("share")).clip(SMALLEST_SHARE)
    contribution = pl.col("score") - pl.col("contribution")
    is_all = pl.col("n") == 0
    return rest.filter(n > 0).select(
        "item",
        kind=pl.when(n == 1)
        .then(pl.when(is_all).then(pl.lit("only_mark")).otherwise(pl.lit("other_mark")))
        .otherwise(pl.when(is_all).then(pl.lit("all_marks")).otherwise(pl.lit("other_marks"))),
        n=n,
        rating=(pl.col("n_all") * pl.col("mean") - pl.col("rating")) / n,
        converted=contribution / share,
        share=share,
        contribution=contribution,
    )


def _apportioned(values: pl.Expr, total: pl.Expr) -> pl.Expr:
    """Round each item's values to whole numbers that add up to `total`, by the method of largest remainders."""
    floor = values.floor()
    place = (values - floor).rank("ordinal", descending=True).over("item")
    return floor + (place <= (total - floor.sum().over("item")).round()).cast(pl.Float64)
