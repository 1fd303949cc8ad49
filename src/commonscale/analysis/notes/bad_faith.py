"""Notes on raters who seem not to give their opinion: they click at random, or bury all but a favourite."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.analysis.leave_one_out import AgainstOthers, against_others, others_table
from commonscale.analysis.notes.opinions import are_of_one_item, n_opinions
from commonscale.analysis.notes.rater_sets import NOTABLE_SHARE, RaterSet
from commonscale.core.arrays import Floats, Mask, ratio
from commonscale.core.messages import Ids, Message
from commonscale.core.openness import crowd
from commonscale.core.shard import Shard
from commonscale.core.summary import Range
from commonscale.methods import Fitted

FEWEST_TO_BURY, FEWEST_TO_TEST = 5, 8  # ratings
NEAR_END = 0.15  # as a share of the scale's width
BURIED = 1.2  # standard deviations of the ratings, below what the others gave the same items
# A random rater's correlation with the others is nearer 0 than this, and than this share of the usual one.
UNRELATED, SHARE_OF_USUAL = 0.4, 0.6
FALSE_ALARMS = 2e-3  # about the chance that any of the honest raters is named
# How much honest raters differ in Fisher's z, on a panel and in a crowd, where tastes vary more.
HONEST_SPREAD = 0.1, 0.25


class Usual(NamedTuple):
    """Sums over the raters with enough ratings to test, which show how a rater usually compares with the rest."""

    n_raters: float
    freedom: float
    fisher_z: float
    log_variance: float
    """These two are weighted by the degrees of freedom."""

    @classmethod
    def of(cls, compared: AgainstOthers, opinions: Floats) -> "Usual":
        freedom, fisher_z, log_variance = _statistics(compared, opinions)
        return cls(*(float(term.sum()) for term in (freedom > 0, freedom, freedom * fisher_z, freedom * log_variance)))


class _Found(NamedTuple):
    random: RaterSet
    burying: RaterSet
    favourites: set[int]


def bad_faith(fitted: Fitted, usual: Usual) -> Iterator[Message]:
    ratings, summary = fitted.ratings, fitted.ratings.summary
    found = ratings.engine.total(
        _find, ratings.rater_ids, others_table(ratings.by_output.summary), usual, summary.range, summary.variance**0.5
    )
    if found.random.n_ratings >= NOTABLE_SHARE * summary.n_ratings:
        yield Message(
            "random_raters",
            "{raters} may have marked at random: their marks are unrelated to what others gave the same items.",
            raters=found.random.named,
        )
    if found.burying.n_ratings >= NOTABLE_SHARE * summary.n_ratings:
        yield Message(
            "burying_raters",
            "{raters} gave a top mark to a favourite ({items}), and all else the worst marks. {effect}",
            raters=found.burying.named,
            items=Ids.of("item", ratings.item_ids.gather(list(found.favourites)).sort(), len(found.favourites)),
            effect=fitted.method.caveats.lone_favourite,
        )


def _find(
    shard: Shard, rater_ids: pl.Series | None, table: Floats, usual: Usual, given: Range, spread: float
) -> _Found:
    compared, last = against_others(shard.by_output, table), shard.first_mark[1:] - 1
    best, next_best = shard.mark[last], shard.mark[last - 1]
    is_burying = (shard.n >= FEWEST_TO_BURY) & shard.varies & (compared.n > 0)
    is_burying &= are_of_one_item(shard, shard.first_row)[last] & ~are_of_one_item(shard, shard.rater_rows)
    is_burying &= np.maximum(given.high - best, next_best - given.low) <= NEAR_END * given.width
    is_burying &= compared.batch_mean - next_best > BURIED * spread
    return _Found(
        RaterSet.among(shard, rater_ids, _is_random(compared, n_opinions(shard, table, compared), usual) & ~is_burying),
        RaterSet.among(shard, rater_ids, is_burying),
        set(shard.item[shard.first_row[last[is_burying]]].tolist()),
    )


def _is_random(compared: AgainstOthers, opinions: Floats, usual: Usual) -> Mask:
    """Find the raters whose correlation is lower than usual, and whose noise is larger, by more than chance."""
    if not usual.n_raters:
        return np.zeros(len(compared.n), bool)
    freedom, fisher_z, log_variance = _statistics(compared, opinions)
    usual_z, usual_log_variance = usual.fisher_z / usual.freedom, usual.log_variance / usual.freedom
    # Times the root of the degrees of freedom, each term is about a standard normal. Either can show a random rater.
    unrelated, noisy = usual_z - fisher_z, np.maximum(log_variance - usual_log_variance, 0) / 2**0.5
    spread = np.interp(crowd(int(usual.n_raters)), (0, 1), HONEST_SPREAD)
    surprise = np.hypot(unrelated, noisy) * np.sqrt(freedom / (1 + freedom * spread**2))
    is_unrelated = abs(compared.correlation) < min(UNRELATED, SHARE_OF_USUAL * np.tanh(usual_z))
    is_random: Mask = is_unrelated & (surprise > -NormalDist().inv_cdf(FALSE_ALARMS / usual.n_raters))
    return is_random


def _statistics(compared: AgainstOthers, opinions: Floats) -> tuple[Floats, Floats, Floats]:
    """Give each rater's degrees of freedom, Fisher's z of their correlation, and the log of their residual variance."""
    is_tested = (opinions >= FEWEST_TO_TEST) & np.isfinite(compared.correlation) & (compared.residual_squares > 0)
    variance = ratio(compared.residual_squares, (compared.n - 1) * is_tested, 1.0)
    return (opinions - 3) * is_tested, np.arctanh(0.999 * np.nan_to_num(compared.correlation)), np.log(variance)
