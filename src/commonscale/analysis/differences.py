"""Does one item beat another? The differences between scores, with intervals and corrected p-values."""

import numpy as np
import polars as pl

from commonscale.analysis.tables import signed
from commonscale.core.arrays import Codes, Floats, ratio
from commonscale.core.normal import t_quantile
from commonscale.methods import Fitted

MOST_FOR_ALL_PAIRS = 100


def differences_table(fitted: Fitted, order: Codes) -> pl.DataFrame:
    """Give a row for each pair, with the better item first. `order` has the items' codes, best first."""
    from scipy.special import stdtr

    fit, ratings, n = fitted.fit, fitted.ratings, len(order)
    assert fit.posterior is not None
    first, second = np.triu_indices(n, 1) if n <= MOST_FOR_ALL_PAIRS else (np.arange(n - 1), np.arange(1, n))
    item, other = order[first], order[second]
    with ratings.engine:
        own, loadings, freedom = fit.posterior.covariance(ratings, np.random.default_rng(fitted.method.seed))
    variance = own[item] + own[other] + ((loadings[item] - loadings[other]) ** 2).sum(axis=1)
    difference = fitted.ranking.score[item] - fitted.ranking.score[other]
    reach = t_quantile(0.5 + fitted.method.coverage / 2, freedom) * np.sqrt(variance)
    low, high = (signed(end, ratings.sign) for end in (difference - reach, difference + reach)[:: ratings.sign])
    p_value = _holm(2 * stdtr(freedom, -ratio(abs(difference), np.sqrt(variance))), n * (n - 1) // 2)
    ids = {"item": ratings.item_ids.gather(item), "other": ratings.item_ids.gather(other)}
    return pl.DataFrame(
        ids | {"difference": signed(difference, ratings.sign), "low": low, "high": high, "p_value": p_value}
    )


def _holm(p_values: Floats, n_tests: int) -> Floats:
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * (n_tests - np.arange(len(order))))
    return np.minimum(corrected, 1)
