"""How far the scores may be from the truth: by noise in an item's own ratings, and by error in its raters' leniency."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.fit import Fit
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.raters import NOISE_PRIOR, Calibrate, Yardstick, measure
from commonscale.methods.calibrated.shape import Shaped

# Chains times sweeps times ratings: this keeps a panel's draws to a fraction of a second.
SMALL_WORK = 3e7


def error_variance(engine: Engine[Shaped], yardstick: Yardstick, fit: Fit, groups: Ints, mixing: float) -> Floats:
    own = own_variance(fit)
    raters, rater_doubt = engine.total(_rater_doubt, yardstick, mixing).T
    of_group = group_variance(groups, raters, fit.prior_weight, yardstick.leniency_variance)
    variance: Floats = own + own**2 * rater_doubt + (own * fit.sums[:, 0]) ** 2 * of_group[groups]
    return variance


def own_variance(fit: Fit) -> Floats:
    """Per item: the variance of its error if all leniencies were known."""
    return 1 / (fit.sums[:, 0] + fit.prior_weight)


def group_variance(groups: Ints, raters: Floats, prior_weight: float, leniency_variance: float) -> Floats:
    """Per linked group: the doubt about its level. All its items could be better, and all its raters stricter."""
    variance: Floats = 1 / (np.bincount(groups) * prior_weight + np.bincount(groups, raters) / leniency_variance)
    return variance


def _rater_doubt(shaped: Shaped, yardstick: Yardstick, mixing: float) -> Floats:
    """Per item: its share of its raters, who each count 1 in all; and the variance they add to its weighted sum."""
    shard, raters = shaped.shard, measure(shaped, yardstick)
    # Ratings of doubtful items say less about the rater: this is the diagonal of the Schur complement.
    known = np.maximum(shard.n * raters.precision - raters.precision * raters.weight * raters.item_doubt, 0)
    # Where batches are uneven, raters overlap with the same few others, whose errors then add up.
    of_leniency = (2 - mixing) * raters.weight**2 / (known + 1 / yardstick.leniency_variance)
    of_precision = 2 * raters.weight / (shard.n + NOISE_PRIOR - 2)
    return sum_by_item(shard, np.zeros(len(shard.mark)), 1 / shard.n, -(of_leniency + of_precision) * shard.n)


def shared_errors(ratings: Ratings, fit: Fit, rng: np.random.Generator) -> Floats:
    """Columns of joint draws of the error that items inherit from their raters, by Gibbs sampling."""
    own, summary, groups = own_variance(fit)[:, None], ratings.summary, ratings.components
    if not isinstance(fit.rule, Calibrate):
        return np.zeros_like(own)
    # Each sweep forgets about the share of an item's estimate that its prior makes up.
    n_sweeps = int(np.clip(3 / np.average(own[:, 0] * fit.prior_weight, weights=summary.n), 6, 30))
    n_chains = int(np.clip(SMALL_WORK / n_sweeps / summary.n_ratings, 12, 1000))
    n_sweeps = min(n_sweeps, max(6, int(SMALL_WORK * 30 / n_chains / summary.n_ratings)))

    # The groups' levels would move slowest, so each chain starts from a draw of those.
    raters = ratings.engine.total(_shares_of_raters)
    level = np.sqrt(group_variance(groups, raters, fit.prior_weight, fit.rule.yardstick.leniency_variance))
    shared: Floats = (level[:, None] * rng.standard_normal((len(level), n_chains)))[groups]
    with ratings.engine.derive(_Links.of, fit.rule) as links:
        for _ in range(n_sweeps):
            errors = shared + np.sqrt(own) * rng.standard_normal(shared.shape)
            shared = own * links.total(_Links.inherited, errors, int(rng.integers(1 << 62)))
    return shared


def _shares_of_raters(shard: Shard) -> Floats:
    return sum_by_item(shard, shard.mark, 1 / shard.n)[:, 0]


class _Links(NamedTuple):
    shard: Shard
    weight: Floats
    leniency_variance: Floats

    @classmethod
    def of(cls, shard: Shard, rule: Calibrate) -> "_Links":
        raters = measure(rule.shape(shard), rule.yardstick)
        return cls(shard, raters.weight[:, None], raters.leniency_variance[:, None])

    def inherited(self, errors: Floats, seed: int) -> Any:
        """Draw the raters' errors given the items', and sum their weighted effects on each item."""
        from scipy.sparse import csr_array

        shard, weight, variance = self
        where = shard.item.view(np.int32), shard.rater_rows.astype(np.int32)
        rated = csr_array((np.ones(len(shard.item)), *where), shape=(len(weight), shard.n_items))
        rng = np.random.default_rng([seed, zlib.crc32(variance.tobytes())])  # each shard needs noise of its own
        noise = np.sqrt(variance) * rng.standard_normal((len(weight), errors.shape[1]))
        return rated.T @ (weight * (variance * weight * (rated @ errors) + noise))
