"""Draws the errors that items inherit from their raters, by Gibbs sampling.

All noise is tied to ids and not to codes, so neither the order of the rows nor the split into shards changes a draw.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonscale.core.arrays import Floats
from commonscale.core.engine import Engine
from commonscale.core.ids import keys_of
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.normalisation import Normalised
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
    n_chains, n_sweeps = budget(summary.n_ratings, float(forgotten))

    # The components' levels would move slowest, so each chain starts from a draw of those.
    level = np.sqrt(level_variance(components, ratings.engine.total(_shares_of_raters), estimates, rule.reference))
    first_place = np.full(len(level), len(places))
    np.minimum.at(first_place, components, places)
    inherited: Floats = (level[:, None] * rng.standard_normal((len(places), n_chains))[first_place])[components]
    own = estimates.variance[:, None]
    with ratings.engine.derive(_design, rule, ratings.rater_ids) as design:
        for _ in range(n_sweeps):
            errors = inherited + np.sqrt(own) * rng.standard_normal(inherited.shape)[places]
            inherited = own * through_raters(design, errors, rng)
    return inherited


def budget(n_ratings: int, forgotten: float) -> tuple[int, int]:
    """Choose the numbers of chains and of sweeps, where each sweep forgets this share of the one before."""
    n_sweeps = int(np.clip(3 / forgotten, FEWEST_SWEEPS, MOST_SWEEPS))
    n_chains = int(np.clip(SMALL_WORK / n_sweeps / n_ratings, FEWEST_CHAINS, MOST_CHAINS))
    return n_chains, min(n_sweeps, max(FEWEST_SWEEPS, int(MOST_WORK / n_chains / n_ratings)))


def through_raters(design: Engine["Design"], errors: Floats, rng: np.random.Generator) -> Floats:
    """Draw the raters' errors given the items', and sum their weighted effects on each item."""
    seeds = rng.integers(1 << 63, size=(errors.shape[1],), dtype=np.uint64)
    sums: Floats = design.total(Design.inherited, errors, seeds)
    return sums


def _design(shard: Shard, rule: Calibrate, rater_ids: pl.Series | None) -> "Design":
    normalised = rule.normalisation(shard)
    raters = measure(normalised, rule.reference)
    return Design.of(normalised, raters.weight, raters.leniency_variance, rater_ids)


def _shares_of_raters(shard: Shard) -> Floats:
    return sum_by_item(shard, shard.mark, 1 / shard.n)[:, 0]


class Design(NamedTuple):
    """Who in a shard rated what, with a column of values for each rater."""

    normalised: Normalised
    weight: Floats
    leniency_variance: Floats
    key: NDArray[np.uint64]

    @classmethod
    def of(
        cls, normalised: Normalised, weight: Floats, leniency_variance: Floats, rater_ids: pl.Series | None
    ) -> "Design":
        key = keys_of(normalised.shard.rater_names(rater_ids)).hash().to_numpy()
        return cls(normalised, weight[:, None], leniency_variance[:, None], key[:, None])

    def inherited(self, errors: Floats, seeds: NDArray[np.uint64]) -> Any:
        """Give this shard's part of `through_raters`."""
        from scipy.sparse import csr_array

        (normalised, weight, variance, key), shard = self, self.normalised.shard
        where = shard.item.view(np.int32), shard.rater_rows.astype(np.int32)
        rated = csr_array((normalised.row_weights(), *where), shape=(len(weight), shard.n_items))
        return rated.T @ (weight * (variance * weight * (rated @ errors) + np.sqrt(variance) * _noise(key + seeds)))


def _noise(keys: NDArray[np.uint64]) -> Floats:
    """Hash keys to uniform noise of variance 1, by SplitMix64. Only the covariance of the chains is ever used."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys.view(np.int64).astype(np.float64) * (3**0.5 / 2**63)
