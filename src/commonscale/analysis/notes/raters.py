"""Notes on raters who rate once, give one mark, run against the rest, or drew unlike batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.analysis.notes.suspects import Suspects
from commonscale.analysis.others import against_others, others_table
from commonscale.core.arrays import Floats
from commonscale.core.fit import Rule
from commonscale.core.formatting import count
from commonscale.core.shard import Shard
from commonscale.methods import Fitted

LONG_ENOUGH = 5  # fewer equal or contrary marks can be chance
MATTERS = 0.01  # as a share of all ratings
UNEVEN = 0.03  # the share of the variance of items that lies between batches
OVERWEIGHT = 1e4  # as a multiple of 1 / the variance of the ratings

_LONE_RATING = {
    "rating-estimator": "takes a lone rating for that rater's best, so even a 1-star vote counts as a top vote",
    "zscore": "takes a lone rating for an average one, whatever it is",
}
_CONSTANT = {
    "calibrated": "They get little weight.",
    "rating-estimator": "This method counts each of those as a top mark.",
    "zscore": "This method counts each of those as an average mark.",
}


class _Survey(NamedTuple):
    one_time: int
    constant: Suspects
    contrary: Suspects
    batches: Floats
    """The sums for an analysis of variance."""


def unusual_raters(scored: Fitted) -> Iterator[str]:
    ratings, summary, method = scored.ratings, scored.ratings.summary, scored.options.method
    survey = ratings.engine.total(_survey, ratings.rater_ids, others_table(summary), summary.mean)
    one_time = f"{survey.one_time:,} of {count(summary.n_raters, 'rater')} rated only once"
    if survey.one_time and method in _LONE_RATING:
        yield (
            f"{one_time}. The {method} method {_LONE_RATING[method]}. "
            "Use calibrated, or leave them out with --min-rater-ratings (min_rater_ratings= in Python)."
        )
    elif survey.one_time > summary.n_raters / 2:
        yield f"{one_time}. One rating does not show a personal scale, so theirs can hardly be corrected."
    if survey.constant.n_ratings >= MATTERS * summary.n_ratings:
        yield f"{survey.constant} gave every item the same mark. {_CONSTANT.get(method, 'That ranks nothing.')}"
    if survey.contrary.n_ratings >= MATTERS * summary.n_ratings:
        yield (
            f"{survey.contrary} ran against the rest, marking high what others marked low. "
            "Check whether they read the scale the wrong way round."
        )
    if method in _LONE_RATING and _are_uneven(*survey.batches):
        yield (
            f"The batches are uneven: some raters saw better items than others did. The {method} method assumes that "
            "each saw an average batch, so items from strong batches lose. The calibrated method allows for it."
        )
    if method == "p910":
        heavy = ratings.engine.total(_overweight, ratings.rater_ids, scored.fit.rule, OVERWEIGHT / summary.variance)
        if heavy.n_raters:
            yield (
                f"P.910 finds next to no noise in {heavy}, and gives them a weight of up to 1e8, so they alone decide "
                "their items. That is the standard's value on sparse data. The calibrated method avoids it."
            )


def _survey(shard: Shard, rater_ids: pl.Series | None, table: Floats, centre: float) -> _Survey:
    n, batch, batch_squares, correlation = against_others(shard, table)
    # By Fisher's z, against a rater who agrees but slightly, so that chance on a short record names no one.
    surprise = (np.arctanh(0.999 * correlation) - 0.2) * np.sqrt(np.maximum(n - 3, 0))
    contrary = (n >= LONG_ENOUGH) & (correlation < -0.3) & (surprise < -3)
    lead = n * (batch - centre)
    sums = [(n > 0).sum(), n.sum(), lead.sum(), (lead * (batch - centre)).sum(), batch_squares.sum()]
    return _Survey(
        int((shard.n == 1).sum()),
        Suspects.among(shard, rater_ids, ~shard.varies & (shard.n >= LONG_ENOUGH)),
        Suspects.among(shard, rater_ids, contrary),
        np.array(sums, np.float64),
    )


def _are_uneven(n_raters: float, n: float, total: float, squares: float, within: float) -> bool:
    """Whether batches differ by more than chance would deal, and by enough to matter."""
    if not 1 < n_raters < n or within <= 0:
        return False
    between = squares - total**2 / n
    by_chance = within * (n_raters - 1) / (n - n_raters)
    is_real = between > by_chance * (1 + 3 * (2 / (n_raters - 1)) ** 0.5) ** 1.5
    return bool(is_real and between - by_chance > UNEVEN * (between + within))


def _overweight(shard: Shard, rater_ids: pl.Series | None, rule: Rule, limit: float) -> Suspects:
    weight = rule(shard).weight
    assert weight is not None
    return Suspects.among(shard, rater_ids, weight > limit)
