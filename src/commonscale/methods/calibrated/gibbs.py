"""Draws the errors that items inherit from their raters, by Gibbs sampling.

All noise is tied to ids and not to codes, so neither the order of the rows nor the split into shards changes a draw.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonscale.core.arrays import Floats
from commonscale.core.ids import keys_of
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.prior import Estimates
from commonscale.methods.calibrated.raters import Calibrate, measure
from commonscale.methods.calibrated.variance import level_variance

# Chains times sweeps times ratings. The first keeps a panel's draws to a fraction of a second.
SMALL_WORK, MOST_WORK = 3e7, 9e8
FEWEST_SWEEPS, MOST_SWEEPS = 6, 30
FEWEST_CHAINS, MOST_CHAINS = 12, 500


def inherited_errors(ratings: Ratings, rule: Calibrate, estimates: Estimates, rng: np.random.Generator) -> Floats:
    """Give a row for each item, and a column for each joint draw."""
    summary, components, places = ratings.summary, ratings.components, ratings.item_places
    # Each sweep forgets about the share of an item's estimate that its prior makes up.
    forgotten = np.average(estimates.variance * estimates.prior_weight, weights=summary.n)
    n_sweeps = int(np.clip(3 / forgotten, FEWEST_SWEEPS, MOST_SWEEPS))
    n_chains = int(np.clip(SMALL_WORK / n_sweeps / summary.n_ratings, FEWEST_CHAINS, MOST_CHAINS))
    n_sweeps = min(n_sweeps, max(FEWEST_SWEEPS, int(MOST_WORK / n_chains / summary.n_ratings)))

    # The components' levels would move slowest, so each chain starts from a draw of those.
    level = np.sqrt(level_variance(components, ratings.engine.total(_shares_of_raters), estimates, rule.reference))
    first_place = np.full(len(level), len(places))
    np.minimum.at(first_place, components, places)
    inherited: Floats = (level[:, None] * rng.standard_normal((len(places), n_chains))[first_place])[components]
    own = estimates.variance[:, None]
    with ratings.engine.derive(_Design.of, rule, ratings.rater_ids) as design:
        for _ in range(n_sweeps):
            errors = inherited + np.sqrt(own) * rng.standard_normal(inherited.shape)[places]
            inherited = own * design.total(
                _Design.inherited, errors, rng.integers(1 << 63, size=n_chains, dtype=np.uint64)
            )
    return inherited


def _shares_of_raters(shard: Shard) -> Floats:
    return sum_by_item(shard, shard.mark, 1 / shard.n)[:, 0]


class _Design(NamedTuple):
    """Who in a shard rated what, with a column of values for each rater."""

    shard: Shard
    kept_rows: tuple[NDArray[np.int64], Floats] | None
    """The rows that are discounted, and the share of its weight that each keeps."""
    weight: Floats
    leniency_variance: Floats
    key: NDArray[np.uint64]

    @classmethod
    def of(cls, shard: Shard, rule: Calibrate, rater_ids: pl.Series | None) -> "_Design":
        normalised = rule.normalisation(shard)
        raters, discounted = measure(normalised, rule.reference), normalised.discounted
        key = keys_of(shard.rater_names(rater_ids)).hash().to_numpy()
        kept_rows = None if discounted is None else (discounted.row, 1 - discounted.lost)
        return cls(shard, kept_rows, raters.weight[:, None], raters.leniency_variance[:, None], key[:, None])

    def inherited(self, errors: Floats, seeds: NDArray[np.uint64]) -> Any:
        """Draw the raters' errors given the items', and sum their weighted effects on each item."""
        from scipy.sparse import csr_array

        shard, kept_rows, weight, variance, key = self
        kept = np.ones(len(shard.item))
        if kept_rows is not None:
            np.put(kept, *kept_rows)
        where = shard.item.view(np.int32), shard.rater_rows.astype(np.int32)
        rated = csr_array((kept, *where), shape=(len(weight), shard.n_items))
        return rated.T @ (weight * (variance * weight * (rated @ errors) + np.sqrt(variance) * _noise(key + seeds)))


def _noise(keys: NDArray[np.uint64]) -> Floats:
    """Hash keys to uniform noise of variance 1, by SplitMix64. Only the covariance of the chains is ever used."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys.view(np.int64).astype(np.float64) * (3**0.5 / 2**63)
