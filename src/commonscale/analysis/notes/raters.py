"""Notes on raters who rate once, give one mark, run against the rest, or drew unlike batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.analysis.leave_one_out import against_others, others_table
from commonscale.analysis.notes.bad_faith import Usual, bad_faith
from commonscale.analysis.notes.opinions import are_of_one_item, n_opinions
from commonscale.analysis.notes.rater_sets import NOTABLE_SHARE, RaterSet
from commonscale.core.arrays import Floats
from commonscale.core.fit import Rule
from commonscale.core.formatting import count
from commonscale.core.messages import Message
from commonscale.core.shard import Shard
from commonscale.methods import DEFAULT_METHOD, Fitted

FEWEST_RATINGS = 5  # fewer equal or contrary marks can be chance
# A contrary rater's correlation with the others is below the first, and so many standard errors below the second.
CONTRARY_CORRELATION, SLIGHT_AGREEMENT, STANDARD_ERRORS = -0.3, 0.2, 3
UNEVEN_SHARE = 0.03  # of the variance of items, lying between batches
OVERWEIGHT = 1e4  # as a multiple of 1 / the variance of the ratings


class _BatchSums(NamedTuple):
    """The sums for a one-way analysis of variance of the items' averages, with a batch for each rater."""

    n_batches: float
    n: float
    total: float
    between_squares: float
    within_squares: float


class _Survey(NamedTuple):
    """All that one pass finds out about the raters."""

    n_one_time: int
    n_one_item: int
    constant: RaterSet
    contrary: RaterSet
    batches: _BatchSums
    usual: Usual


def unusual_raters(fitted: Fitted) -> Iterator[Message]:
    ratings, summary, caveats = fitted.ratings, fitted.ratings.summary, fitted.method.caveats
    survey = ratings.engine.total(_survey, ratings.rater_ids, others_table(ratings.by_output.summary), summary.mean)
    yield from _one_time_raters(fitted, survey.n_one_time, survey.n_one_item)
    if survey.constant.n_ratings >= NOTABLE_SHARE * summary.n_ratings:
        yield Message(
            "constant_raters",
            "{raters} gave every item the same mark. {effect}",
            raters=survey.constant.named,
            effect=caveats.constant_rater,
        )
    if survey.contrary.n_ratings >= NOTABLE_SHARE * summary.n_ratings:
        yield Message(
            "contrary_raters",
            "{raters} ran against the rest, marking high what others marked low. "
            "Check whether they read the scale the wrong way round.",
            raters=survey.contrary.named,
        )
    yield from bad_faith(fitted, survey.usual)
    if caveats.assumes_even_batches and _are_uneven(survey.batches):
        yield Message(
            "uneven_batches",
            "The batches are uneven: some raters saw better items than others did. The {method} method assumes that "
            "each saw an average batch, so items from strong batches lose. The {default} method allows for it.",
            method=fitted.method.name,
            default=DEFAULT_METHOD,
        )
    if caveats.unbounded_weights:
        heavy = ratings.engine.total(_overweight, ratings.rater_ids, fitted.fit.rule, OVERWEIGHT / summary.variance)
        if heavy.n_raters:
            yield Message(
                "unbounded_weights",
                "The fit finds next to no noise in {raters}. {effect} The {default} method avoids it.",
                raters=heavy.named,
                effect=caveats.unbounded_weights,
                default=DEFAULT_METHOD,
            )


def _one_time_raters(fitted: Fitted, n_one_time: int, n_one_item: int) -> Iterator[Message]:
    method, n_raters = fitted.method, fitted.ratings.summary.n_raters
    number = f"{n_one_time:,} of {count(n_raters, 'rater')}"
    if n_one_time and method.caveats.lone_rating:
        yield Message(
            "one_time_raters",
            "{number} rated only once. The {method} method {effect}. "
            "Use {default}, or leave them out with {--min-rater-ratings}.",
            number=number,
            method=method.name,
            effect=method.caveats.lone_rating,
            default=DEFAULT_METHOD,
        )
    elif n_one_time > n_raters / 2:
        yield Message(
            "one_time_raters",
            "{number} rated only once. One rating does not show a personal scale, so theirs can hardly be corrected.",
            number=number,
        )
    elif n_one_item > n_raters / 2 and len(fitted.ratings.item_ids) > 1:
        yield Message(
            "one_item_raters",
            "{number} rated only one item, so their leniency can hardly be told from its quality.",
            number=f"{n_one_item:,} of {count(n_raters, 'rater')}",
        )


def _survey(shard: Shard, rater_ids: pl.Series | None, table: Floats, centre: float) -> _Survey:
    n, batch_mean, batch_squares, correlation, _ = compared = against_others(shard.by_output, table)
    opinions = n_opinions(shard, table, compared)
    # Fisher's z has the standard error 1 / sqrt(n - 3), so chance on a short record names no one.
    surprise = (np.arctanh(0.999 * correlation) - SLIGHT_AGREEMENT) * np.sqrt(np.maximum(opinions - 3, 0))
    is_contrary = (opinions >= FEWEST_RATINGS) & (correlation < CONTRARY_CORRELATION) & (surprise < -STANDARD_ERRORS)
    lead, is_one_item = batch_mean - centre, are_of_one_item(shard, shard.rater_rows)
    return _Survey(
        int((shard.n == 1).sum()),
        int(is_one_item.sum()),
        RaterSet.among(shard, rater_ids, ~shard.varies & (shard.n >= FEWEST_RATINGS) & ~is_one_item),
        RaterSet.among(shard, rater_ids, is_contrary),
        _BatchSums(*(float(term.sum()) for term in (n > 0, n, n * lead, n * lead**2, batch_squares))),
        Usual.of(compared, opinions),
    )


def _are_uneven(sums: _BatchSums) -> bool:
    """Say whether batches differ by more than chance would deal, and by enough to matter."""
    if not 1 < sums.n_batches < sums.n or sums.within_squares <= 0:
        return False
    between, freedom = sums.between_squares - sums.total**2 / sums.n, sums.n_batches - 1
    by_chance = sums.within_squares * freedom / (sums.n - sums.n_batches)
    # The power allows for the long upper tail of a ratio of variances.
    is_real = between > by_chance * (1 + STANDARD_ERRORS * (2 / freedom) ** 0.5) ** 1.5
    return bool(is_real and between - by_chance > UNEVEN_SHARE * (between + sums.within_squares))


def _overweight(shard: Shard, rater_ids: pl.Series | None, rule: Rule, limit: float) -> RaterSet:
    weight = rule(shard).weight
    assert weight is not None
    return RaterSet.among(shard, rater_ids, weight > limit)
