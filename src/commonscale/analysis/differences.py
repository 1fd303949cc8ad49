"""Does one item beat another? The differences between scores, with intervals and corrected p-values."""

from math import comb

import numpy as np
import polars as pl

from commonscale.analysis.contrasts import Contrasts
from commonscale.analysis.letters import compact_letters
from commonscale.analysis.paired import Pairs
from commonscale.analysis.tables import items_table, signed
from commonscale.core.arrays import Codes, Floats
from commonscale.core.fit import Interval
from commonscale.methods import Fitted

MOST_FOR_ALL_PAIRS = 100


def differences_table(fitted: Fitted, order: Codes, baseline: int | None = None) -> pl.DataFrame:
    """Give a row for each pair. `order` has the items' codes, best first, and `baseline` is one of them."""
    n, sign, ids = len(order), fitted.ratings.sign, fitted.ratings.item_ids
    if baseline is not None:
        pairs, n_tests = Pairs(order[order != baseline], np.full(n - 1, baseline, order.dtype)), n - 1
    else:  # The ratings themselves choose who are neighbours, so any pair could have been tested.
        pairs, n_tests = _all_pairs(order) if n <= MOST_FOR_ALL_PAIRS else Pairs(order[:-1], order[1:]), comb(n, 2)
    contrasts, difference = Contrasts.of(fitted, pairs), pairs.difference(fitted.ranking.score)
    low, high = (signed(end, sign) for end in _interval(fitted, pairs, contrasts, difference)[::sign])
    columns = {"item": ids.gather(pairs.item), "other": ids.gather(pairs.other), "difference": signed(difference, sign)}
    p_value = holm(_p_values(fitted, pairs, contrasts), n_tests)
    return pl.DataFrame(columns | {"low": low, "high": high, "p_value": p_value}, nan_to_null=True)


def letters_table(fitted: Fitted, order: Codes) -> pl.DataFrame:
    """Give a row for each of the leading items, with letters that it shares with those it cannot be told from."""
    leading = order[:MOST_FOR_ALL_PAIRS]
    pairs, differ = _all_pairs(leading), np.zeros((len(leading), len(leading)), bool)
    p_value = holm(_p_values(fitted, pairs, Contrasts.of(fitted, pairs)), comb(len(order), 2))
    differ[np.triu_indices(len(leading), 1)] = p_value < 1 - fitted.method.coverage
    letters = pl.Series(compact_letters(differ | differ.T))
    return items_table(fitted, leading, None).select("item", "rank", "score", "n", letters=letters)


def holm(p_values: Floats, n_tests: int) -> Floats:
    """Correct p-values by Holm's step-down method. They may be only some of `n_tests`, and a NaN stays one."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * (n_tests - np.arange(len(order))))
    return np.minimum(corrected, 1)


def _all_pairs(order: Codes) -> Pairs:
    return Pairs(*(order[places] for places in np.triu_indices(len(order), 1)))


def _p_values(fitted: Fitted, pairs: Pairs, contrasts: Contrasts) -> Floats:
    """Give two-sided p-values. Where a prior has turned two items round, nothing shows that the leader is better."""
    from scipy.special import stdtr

    rank, (variance, freedom) = fitted.ranking.rank, contrasts.sampling
    lead = np.maximum(contrasts.observed * np.sign(rank[pairs.other] - rank[pairs.item]), 0)
    p_values: Floats = 2 * stdtr(freedom, -lead / np.sqrt(np.maximum(variance, np.finfo(float).tiny)))
    return p_values


def _interval(fitted: Fitted, pairs: Pairs, contrasts: Contrasts, difference: Floats) -> Interval:
    """Give each pair's own interval on the scale of the scores, wide enough to hold the `difference` of those."""
    estimate, _, score = fitted.ranking
    first, second = contrasts.quality[pairs.item], contrasts.quality[pairs.other]
    reach = contrasts.error.reach(fitted.method.coverage)
    if fitted.method.rescale:  # each item of the pair goes half of the way
        low, high = (fitted.on_scale(first + half) - fitted.on_scale(second - half) for half in (-reach / 2, reach / 2))
    else:  # A map of ranks has no slope at one place, so its overall slope stands in.
        slope = score.std() / estimate.std() if fitted.method.always_rescales and score.std() else 1.0
        low, high = slope * (first - second - reach), slope * (first - second + reach)
    return Interval(np.minimum(low, difference), np.maximum(high, difference))
