"""Intervals and joint draws of the items' true qualities, for the average one of the contexts and raters at hand."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.contexts import Contexts
from commonscale.core.fit import Covariance, Interval
from commonscale.core.ids import places_of
from commonscale.core.normal import t_quantile
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.crossed.rule import AllowForContexts
from commonscale.methods.calibrated.gibbs import Design, budget, through_raters
from commonscale.methods.calibrated.posterior import normal_draws
from commonscale.methods.calibrated.shrinkage import Shrunk

FORGOTTEN = 0.25  # the share of a chain's state that one sweep is taken to forget
FEWEST_FREEDOM = 3  # the guesses of the variances count for something, even where the data has nothing to say


@dataclass(frozen=True)
class NormalPosterior:
    """The posterior of the mixed model, given its variances."""

    shrunk: Shrunk
    variance: Floats
    """Each item's whole variance. That in `shrunk` takes the contexts and raters as known."""
    freedom: float
    rule: AllowForContexts
    n: Floats
    """What each output's ratings count for together."""

    def interval(self, coverage: float, items: Codes) -> Interval:
        reach = t_quantile(0.5 + coverage / 2, self.freedom + FEWEST_FREEDOM) * np.sqrt(self.variance[items])
        return Interval(self.shrunk.quality[items] - reach, self.shrunk.quality[items] + reach)

    def covariance(self, ratings: Ratings, rng: np.random.Generator) -> Covariance:
        assert ratings.contexts is not None
        chains = self._inherited_errors(ratings, ratings.contexts, rng)
        return Covariance(self.shrunk.variance, chains / chains.shape[1] ** 0.5, self.freedom + FEWEST_FREEDOM)

    def draws(self, ratings: Ratings, rng: np.random.Generator, n_draws: int) -> Iterator[Floats]:
        errors = normal_draws(self.covariance(ratings, rng), ratings.item_places, rng, n_draws)
        return (self.shrunk.quality + block for block in errors)

    def _inherited_errors(self, ratings: Ratings, contexts: Contexts, rng: np.random.Generator) -> Floats:
        """Draw the errors that items inherit from contexts and raters, by Gibbs sampling. Each column is a chain."""
        from scipy.sparse import csr_array

        variances, n_outputs = self.rule.reference.variances, len(self.n)
        n_chains, n_sweeps = budget(ratings.summary.n_ratings, FORGOTTEN)

        def noise(variance: Floats, places: Ints) -> Floats:
            return np.sqrt(variance) * rng.standard_normal((len(places), n_chains), np.float32)[places]

        precision, outputs = variances.output_precision(self.n), np.arange(n_outputs)
        by_item, by_context = (csr_array((precision, (codes, outputs))) for codes in (contexts.item, contexts.context))
        of_item = 1 / (by_item.sum(axis=1)[:, None] + 1 / variances.item)
        of_context = 1 / (by_context.sum(axis=1)[:, None] + 1 / variances.context)
        reliability = variances.output * precision[:, None]
        context_places, output_places = places_of(contexts.ids), contexts.output_places(ratings.item_places)

        # Each error is drawn given the others. `average` is the error that its raters leave in an output's average.
        context = noise(np.full_like(of_context, variances.context), context_places)
        average = np.zeros((n_outputs, n_chains))
        with ratings.engine.derive(_design, self.rule, ratings.rater_ids) as design:
            for _ in range(n_sweeps):
                inherited = of_item * (by_item @ (average - context[contexts.context]))
                item = (inherited + noise(of_item, ratings.item_places))[contexts.item]
                context = of_context * (by_context @ (average - item)) + noise(of_context, context_places)
                if variances.rater:
                    output = (1 - reliability) * (item + context[contexts.context]) + reliability * average
                    output += noise(variances.output * (1 - reliability), output_places)
                    average = through_raters(design, output, rng) * (variances.noise / self.n[:, None])
        errors: Floats = of_item * (by_item @ (average - context[contexts.context]))
        return errors


def _design(shard: Shard, rule: AllowForContexts, rater_ids: pl.Series | None) -> Design:
    normalised, variances = rule.normalisation(shard.by_output), rule.reference.variances
    weight = normalised.trust / variances.noise
    return Design.of(normalised, weight, variances.rater / (variances.rater * weight * shard.n + 1), rater_ids)
