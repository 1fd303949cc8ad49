"""The tables of what items were rated on, on the user's own scale."""

import numpy as np
import polars as pl

from commonscale.analysis.tables import signed
from commonscale.core.contexts import Contexts
from commonscale.core.errors import OptionError
from commonscale.methods import Fitted


def contexts_table(fitted: Fitted) -> pl.DataFrame:
    """Give a row for each context, with the one that draws the best ratings first.

    Under a method that does not allow for contexts, the effect is how far the ratings lie from their items' means.
    """
    ratings, found = fitted.ratings, fitted.fit.contexts
    contexts, outputs = _contexts_of(fitted), ratings.by_output.summary
    n = contexts.sum_by_context(outputs.n)
    mean = contexts.sum_by_context(outputs.n * outputs.item_mean) / n
    expected = contexts.sum_by_context(outputs.n * ratings.summary.item_mean[contexts.item]) / n
    effect = mean - expected if found is None else found.effect
    columns = {"n": n.astype(np.int64), "mean": signed(mean, ratings.sign), "effect": signed(effect, ratings.sign)}
    table = pl.DataFrame({"context": contexts.ids, **columns})
    return table.sort((-ratings.sign * pl.col("effect")).round(9), "context")


def outputs_table(fitted: Fitted) -> pl.DataFrame:
    """Give a row for each item in each of its contexts, with the best item first.

    Under a method that does not allow for contexts, the score is the mean.
    """
    ratings, found = fitted.ratings, fitted.fit.contexts
    contexts, outputs, bounds = _contexts_of(fitted), ratings.by_output.summary, ratings.bounds
    score = outputs.weighted_mean if found is None else found.output_score.clip(bounds.low, bounds.high)
    columns = {
        "item": ratings.by_output.item_ids,
        "context": contexts.ids.gather(contexts.context),
        "n": outputs.n.astype(np.int64),
        "score": signed(score, ratings.sign),
        "mean": signed(outputs.item_mean, ratings.sign),
    }
    return pl.DataFrame(columns).sort(pl.Series(fitted.ranking.rank[contexts.item]), "item", "context")


def variances_table(fitted: Fitted) -> pl.DataFrame:
    """Give the standard deviation of each part of a rating, and its share of the variance."""
    _contexts_of(fitted)
    if (found := fitted.fit.contexts) is None:
        raise OptionError(
            "no_variance_components", "Only the default method splits the variance, and only of ratings that vary."
        )
    table = pl.DataFrame({"part": list(found.deviations), "deviation": list(found.deviations.values())})
    return table.with_columns(share=pl.col("deviation") ** 2 / (pl.col("deviation") ** 2).sum())


def _contexts_of(fitted: Fitted) -> Contexts:
    if fitted.ratings.contexts is None:
        raise OptionError("no_contexts", "These ratings have no contexts. Name their column with {--context}.")
    return fitted.ratings.contexts
