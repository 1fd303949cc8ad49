"""Fits crossed random effects by backfitting, and their variances by an approximation to REML.

Each output's own effect is integrated out, which leaves a two-way table of the outputs' averages. The means of the
effects are fitted with them, which makes the sweeps few: see Ghosh, Hastie and Owen, "Backfitting for large scale
crossed random effects regressions", Annals of Statistics 50 (2022).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints, ratio
from commonscale.core.contexts import Contexts
from commonscale.core.engine import Engine
from commonscale.core.fixed_point import fixed_point
from commonscale.core.reductions import item_table, sum_by_rater
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.item_sums import rating_sums
from commonscale.methods.calibrated.normalisation import Normalised
from commonscale.methods.calibrated.shrinkage import shrink

TOLERANCE = 1e-4  # in standard deviations of the ratings
# Each variance is taken to be a fifth of the whole, with the force of so many degrees of freedom.
GUESS_FREEDOM = 2


class Variances(NamedTuple):
    """The variance of each part of a rating."""

    item: float
    context: float
    output: float
    rater: float
    noise: float

    def output_precision(self, n: Floats) -> Floats:
        """Say what an output's average of `n` ratings tells of its item. They share its luck, so this is bounded."""
        return n / (self.output * n + self.noise)


class State(NamedTuple):
    """All that one sweep hands to the next."""

    average: Floats
    """For each output, the mean of its ratings less their raters' leniency."""
    context_effect: Floats
    variances: Variances


class Factor(NamedTuple):
    """The estimates for all items, or for all contexts."""

    centre: float
    effect: Floats
    variance: Floats
    """The posterior variance of each effect, were the other factor known."""
    precision: Floats
    """The sum of the precisions of its outputs."""

    @classmethod
    def of(cls, codes: Ints, precision: Floats, residual: Floats, prior_variance: float) -> "Factor":
        """Average the outputs' residuals by their codes, and shrink the averages."""
        total: Floats = np.bincount(codes, precision)  # type: ignore[assignment]
        shrunk = shrink(np.bincount(codes, precision * residual) / total, total, prior_variance, 0)
        return cls(shrunk.centre, shrunk.quality - shrunk.centre, shrunk.variance, total)

    def information(self, codes: Ints, precision: Floats, other: "Factor", other_codes: Ints) -> Floats:
        """Give what is left of each level's precision once the other factor is estimated too.

        This is the diagonal of the Schur complement, less the loss that all levels share. It is exact for balanced
        incomplete blocks.
        """
        share = self.precision / self.precision.sum()
        explained = precision * other.variance.take(other_codes)
        lost = np.bincount(codes, explained * precision)
        shared = share * np.bincount(codes, explained * other.precision.take(other_codes))
        information: Floats = np.clip(self.precision - ratio(lost - shared, 1 - share), 0, self.precision)
        return information


class OutputReference(NamedTuple):
    """All that a rater is measured against."""

    outputs: Floats
    """An `item_table` of each output's expected rating, and the posterior variance of that."""
    variances: Variances


class Leniency(NamedTuple):
    """The estimates for each rater of a shard."""

    mean: Floats
    variance: Floats
    reliability: Floats
    """The degrees of freedom that each estimate uses."""
    squares: Floats
    """The sum of the squares of their noise."""

    @classmethod
    def of(cls, normalised: Normalised, reference: OutputReference) -> "Leniency":
        n, prior, noise = normalised.shard.n, reference.variances.rater, reference.variances.noise
        sums, weight = sum_by_rater(normalised.shard, normalised.value, reference.outputs), normalised.trust / noise
        mean = prior * weight * sums.residuals / (prior * weight * n + 1)
        information = np.maximum(weight * (n - weight * sums.columns[0]), 0)
        variance = prior / (prior * information + 1)
        return cls(mean, variance, variance * information, sums.squares + mean * (n * mean - 2 * sums.residuals))


class Solution(NamedTuple):
    """One sweep: the state that it led to, and what it found on the way."""

    state: State
    items: Factor
    item_information: Floats
    reference: OutputReference
    leniency_by_rating: float
    freedom: float
    """The degrees of freedom that the outputs have left, beyond their items and contexts."""


class _Sweep(NamedTuple):
    """The sums of one pass over the raters."""

    totals: Floats
    leniency: float
    leniency_by_rating: float
    leniency_squares: float
    reliability: float
    squares: float


@dataclass(frozen=True)
class CrossedEffects:
    """The model for one set of ratings. The items of its shards are the outputs."""

    engine: Engine[Normalised]
    contexts: Contexts
    summary: Summary

    def solve(self) -> tuple[Solution, bool]:
        """Sweep until the state no longer moves. Give the last sweep, and whether it converged."""
        sums, n_trusted = self.engine.total(_first_sums)
        n, total = sums.T.copy()

        def step(point: Floats) -> tuple[Floats, Solution]:
            made = self._improve(self._unpack(point), n, n_trusted)
            return self._pack(made.state), made

        start = State(total / n, np.zeros(len(self.contexts.ids)), Variances._make([self._guess] * 5))
        return fixed_point(step, self._pack(start), TOLERANCE)

    def _improve(self, old: State, n: Floats, n_trusted: float) -> Solution:
        item, context, variances = self.contexts.item, self.contexts.context, old.variances
        precision = variances.output_precision(n)
        items = Factor.of(item, precision, old.average - old.context_effect.take(context), variances.item)
        residual = old.average - (items.centre + items.effect).take(item)
        contexts = Factor.of(context, precision, residual, variances.context)
        residual -= (contexts.centre + contexts.effect).take(context)
        reliability = variances.output * precision
        luck, unexplained = reliability * residual, 1 - reliability

        main_variance = items.variance.take(item) + contexts.variance.take(context)
        variance = unexplained * (variances.output + unexplained * main_variance)
        # Without raters there is no leniency.
        with_raters = variances._replace(rater=variances.rater * bool(self.summary.n_raters))
        reference = OutputReference(item_table(old.average - residual + luck, variance), with_raters)
        swept, n_raters = self.engine.total(_sweep, reference), max(self.summary.n_raters, 1)
        mean_leniency = swept.leniency / n_raters

        item_information = items.information(item, precision, contexts, context)
        of_items = _freedom(item_information, variances.item)
        of_contexts = _freedom(contexts.information(context, precision, items, item), variances.context)
        of_raters, left = swept.reliability * (1 - 1 / n_raters), max(len(n) - 1 - of_items - of_contexts, 0)
        of_outputs = float(reliability.mean()) * left
        improved = Variances(
            item=self._estimate(_squares(items.effect), of_items),
            context=self._estimate(_squares(contexts.effect), of_contexts),
            output=self._estimate(_squares(luck), of_outputs),
            rater=self._estimate(swept.leniency_squares - n_raters * mean_leniency**2, of_raters),
            noise=self._estimate(swept.squares, n_trusted - 1 - of_items - of_contexts - of_outputs - of_raters),
        )
        state = State(swept.totals / n + mean_leniency, contexts.effect, improved)
        return Solution(state, items, item_information, reference, swept.leniency_by_rating, left)

    @property
    def _guess(self) -> float:
        return self.summary.variance / len(Variances._fields)

    def _estimate(self, squares: float, freedom: float) -> float:
        """Estimate a variance from its effects' sum of squares, and the degrees of freedom that they use."""
        return (max(squares, 0) + GUESS_FREEDOM * self._guess) / (max(freedom, 0) + GUESS_FREEDOM)

    def _pack(self, state: State) -> Floats:
        """Turn a state into one vector without units, in which every value is allowed."""
        mean, spread = self.summary.mean, self.summary.variance**0.5
        logs = np.log(np.divide(state.variances, self.summary.variance))
        return np.concatenate([(state.average - mean) / spread, state.context_effect / spread, logs])

    def _unpack(self, point: Floats) -> State:
        mean, spread = self.summary.mean, self.summary.variance**0.5
        average, effect, logs = np.split(point, [len(self.contexts.item), -len(Variances._fields)])
        return State(mean + average * spread, effect * spread, Variances(*(np.exp(logs) * spread**2).tolist()))


def _freedom(information: Floats, prior_variance: float) -> float:
    """Give the degrees of freedom that a factor's effects use, beyond their mean."""
    return float((information / (information + 1 / prior_variance)).sum()) * (1 - 1 / len(information))


def _squares(values: Floats) -> float:
    return float(np.einsum("i,i", values, values))


def _first_sums(normalised: Normalised) -> tuple[Floats, float]:
    """Give the outputs' sums, and the number of all ratings, with each weighted by the trust in its rater."""
    n = normalised.shard.n
    return rating_sums(normalised, normalised.trust, np.zeros(len(n))), float((normalised.trust * n).sum())


def _sweep(normalised: Normalised, reference: OutputReference) -> _Sweep:
    leniency = Leniency.of(normalised, reference)
    terms = (
        leniency.mean,
        normalised.shard.n * leniency.mean,
        leniency.mean**2,
        leniency.reliability,
        normalised.trust * leniency.squares,
    )
    return _Sweep(
        rating_sums(normalised, normalised.trust, leniency.mean)[:, 1], *(float(term.sum()) for term in terms)
    )
