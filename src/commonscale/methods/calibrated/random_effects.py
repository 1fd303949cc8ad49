"""Fits `value = quality + leniency + noise`, with the variance of each part learned from the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.fixed_point import fixed_point
from commonscale.core.reductions import item_table, sum_by_item
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.item_sums import rating_sums
from commonscale.methods.calibrated.normalisation import Normalised
from commonscale.methods.calibrated.raters import ItemReference, Sweep, sweep
from commonscale.methods.calibrated.shrinkage import first_guess, shrink

TOLERANCE = 1e-4  # in standard deviations of the ratings
# How even the batches are is taken to be this, with the force of so many degrees of freedom. One mark then cannot tip
# a small panel from one view of its batches to the other.
UNKNOWN_RATIO, RATIO_PRIOR = 0.3, 2


class State(NamedTuple):
    """All that one sweep hands to the next."""

    average: Floats
    """For each item, the weighted mean of its ratings less their raters' leniency."""
    precision: Floats
    quality_variance: float
    leniency_variance: float
    noise_variance: float
    within_to_between: float
    """This is near 1 if items were dealt at random, and small if some raters drew better batches."""


class Step(NamedTuple):
    """One sweep: the state that it led to, what the raters were measured against, and their sums."""

    state: State
    reference: ItemReference
    swept: Sweep


@dataclass(frozen=True)
class RandomEffects:
    """The model for one set of ratings."""

    engine: Engine[Normalised]
    summary: Summary
    components: Ints

    def solve(self) -> tuple[Step, bool]:
        """Sweep until the state no longer moves. Give the last step, and whether it converged."""
        summary, guess = self.summary, first_guess(self.summary)
        plain, trusted, squares = self.engine.total(_first_sums, summary.mean)
        within_items = squares - float((plain**2 / summary.n).sum())
        disagreement = (within_items + summary.variance) / (summary.n_ratings - len(summary.n) + 1)

        def step(point: Floats) -> tuple[Floats, Step]:
            made = self._improve(self._unpack(point), summary.variance - disagreement)
            return self._pack(made.state), made

        weight, total = trusted.T
        return fixed_point(step, self._pack(State(total / weight, weight / guess, guess, guess, guess, 1.0)), TOLERANCE)

    def _improve(self, old: State, least_item_variance: float) -> Step:
        summary, guess = self.summary, first_guess(self.summary)
        centre, quality, variance, quality_variance = shrink(old.average, old.precision, old.quality_variance, guess)

        # Shrinking the reference less, where batches differ, keeps a strong batch from being read as leniency.
        # Noise in the reference inflates the ratio, which then shrinks it further: the square breaks that circle.
        pull = old.within_to_between**2 / max(quality_variance, least_item_variance)
        expected = (old.precision * old.average + pull * centre) / (old.precision + pull)
        component_mean = np.bincount(self.components, summary.n * expected) / np.bincount(self.components, summary.n)
        lead = expected - component_mean[self.components]
        reference = ItemReference(
            item_table(quality, variance, expected, lead), old.noise_variance, old.leniency_variance
        )

        swept = self.engine.total(sweep, reference)
        (weight, total), mean_leniency = swept.sums.T, swept.leniency / summary.n_raters
        scatter = swept.leniency_squares - summary.n_raters * mean_leniency**2
        known_raters = summary.n_raters - swept.leniency_variance / old.leniency_variance
        lead_squares = float((summary.n * lead**2).sum())
        new = State(
            average=total / weight + mean_leniency,
            precision=weight,
            quality_variance=quality_variance,
            leniency_variance=(scatter + guess) / (known_raters + 1),
            noise_variance=noise_variance(swept.squares, summary),
            within_to_between=self._within_to_between(lead_squares, swept.between_batches, len(component_mean)),
        )
        return Step(new, reference, swept)

    def _within_to_between(self, total: float, between: float, n_components: int) -> float:
        """Divide the variance of items within raters' batches by that between them, as in an analysis of variance."""
        n_raters, n_ratings = self.summary.n_raters, self.summary.n_ratings
        if n_raters in (n_components, n_ratings) or between <= 1e-18 * self.summary.variance * n_ratings:
            return 1.0
        within_freedom, between_freedom = n_ratings - n_raters, n_raters - n_components
        found = min(1.0, max(total - between, 0) / within_freedom / (between / between_freedom))
        freedom = min(within_freedom, between_freedom)
        return (freedom * found + RATIO_PRIOR * UNKNOWN_RATIO) / (freedom + RATIO_PRIOR)

    def _pack(self, state: State) -> Floats:
        """Turn a state into one vector without units, in which every value is allowed."""
        mean, variance = self.summary.mean, self.summary.variance
        average, precision, *variances, ratio = state
        logs = np.log(precision * variance) / 4  # an error in a weight moves a score far less than one in a mean
        return np.concatenate([(average - mean) / variance**0.5, logs, np.log(np.divide(variances, variance)), [ratio]])

    def _unpack(self, point: Floats) -> State:
        mean, variance = self.summary.mean, self.summary.variance
        average, logs = point[:-4].reshape(2, -1)
        quality, leniency, noise = (np.exp(point[-4:-1]) * variance).tolist()
        ratio = min(max(float(point[-1]), 0.0), 1.0)
        return State(mean + average * variance**0.5, np.exp(4 * logs) / variance, quality, leniency, noise, ratio)


def noise_variance(squares: float, summary: Summary) -> float:
    """Only an item's second and later ratings tell noise from quality, so only they outweigh the first guess."""
    repeats = summary.n_ratings - len(summary.n)
    return (repeats * squares / summary.n_ratings + first_guess(summary)) / (repeats + 1)


def _first_sums(normalised: Normalised, centre: float) -> tuple[Floats, Floats, float]:
    """Give the items' plain sums about the centre, their sums weighted by trust, and the sum of squares."""
    shard, centred = normalised.shard, normalised.value - centre
    trusted = rating_sums(normalised, normalised.trust, np.zeros(len(shard.n)))
    return sum_by_item(shard, centred)[:, 1], trusted, float((centred**2 * shard.uses).sum())
