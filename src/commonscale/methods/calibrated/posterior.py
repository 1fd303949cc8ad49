"""Intervals and joint draws of the items' true qualities."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.fit import Fit, Interval
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.raters import Calibrate, measure
from commonscale.methods.calibrated.variance import component_variance, own_variance

# Chains times sweeps times ratings: this keeps a panel's draws to a fraction of a second.
SMALL_WORK = 3e7


@dataclass(frozen=True)
class NormalPosterior:
    """Takes each item's true quality to be normally distributed about its estimate."""

    fit: Fit
    variance: Floats

    def interval(self, coverage: float) -> Interval:
        reach = NormalDist().inv_cdf(0.5 + coverage / 2) * np.sqrt(self.variance)
        return Interval(self.fit.estimate - reach, self.fit.estimate + reach)

    def draws(self, ratings: Ratings, rng: np.random.Generator, n_draws: int) -> Iterator[Floats]:
        estimate, shared = self.fit.estimate, shared_errors(ratings, self.fit, rng)
        own = np.sqrt(own_variance(self.fit))
        for _ in range(n_draws):
            # A random blend of the chains has their covariance, so that a few chains give many draws.
            blend = rng.standard_normal(shared.shape[1]) / shared.shape[1] ** 0.5
            yield estimate + np.einsum("ik,k->i", shared, blend) + own * rng.standard_normal(len(own))


def shared_errors(ratings: Ratings, fit: Fit, rng: np.random.Generator) -> Floats:
    """Columns of joint draws of the error that items inherit from their raters, by Gibbs sampling."""
    own, summary, components = own_variance(fit)[:, None], ratings.summary, ratings.components
    if not isinstance(fit.rule, Calibrate):
        return np.zeros_like(own)
    # Each sweep forgets about the share of an item's estimate that its prior makes up.
    n_sweeps = int(np.clip(3 / np.average(own[:, 0] * fit.prior_weight, weights=summary.n), 6, 30))
    n_chains = int(np.clip(SMALL_WORK / n_sweeps / summary.n_ratings, 12, 1000))
    n_sweeps = min(n_sweeps, max(6, int(SMALL_WORK * 30 / n_chains / summary.n_ratings)))

    # The components' levels would move slowest, so each chain starts from a draw of those.
    raters = ratings.engine.total(_shares_of_raters)
    level = np.sqrt(component_variance(components, raters, fit.prior_weight, fit.rule.reference.leniency_variance))
    shared: Floats = (level[:, None] * rng.standard_normal((len(level), n_chains)))[components]
    with ratings.engine.derive(_Design.of, fit.rule) as design:
        for _ in range(n_sweeps):
            errors = shared + np.sqrt(own) * rng.standard_normal(shared.shape)
            shared = own * design.total(_Design.inherited, errors, int(rng.integers(1 << 62)))
    return shared


def _shares_of_raters(shard: Shard) -> Floats:
    return sum_by_item(shard, shard.mark, 1 / shard.n)[:, 0]


class _Design(NamedTuple):
    shard: Shard
    weight: Floats
    leniency_variance: Floats

    @classmethod
    def of(cls, shard: Shard, rule: Calibrate) -> "_Design":
        raters = measure(rule.normalisation(shard), rule.reference)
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
