"""Step, iterated: fit `value = quality + leniency + noise`, with the size of each part learned from the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.fixed_point import fixed_point
from commonscale.core.reductions import item_table, sum_by_item
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.items import shrink
from commonscale.methods.calibrated.normalisation import Normalised
from commonscale.methods.calibrated.raters import ItemReference, Sweep, sweep

TOLERANCE = 1e-4  # in standard deviations of the ratings


class State(NamedTuple):
    """All that one sweep hands to the next."""

    average: Floats
    """Per item: the weighted mean of its ratings, less their raters' leniency."""
    precision: Floats
    quality_variance: float
    leniency_variance: float
    noise_variance: float
    within_to_between: float
    """Near 1 if items were dealt at random, and small if some raters drew better batches."""


class Step(NamedTuple):
    state: State
    reference: ItemReference
    swept: Sweep


@dataclass(frozen=True)
class RandomEffects:
    engine: Engine[Normalised]
    summary: Summary
    components: Ints

    def solve(self) -> tuple[Step, bool]:
        summary, third = self.summary, self.summary.variance / 3
        plain, trusted, squares = self.engine.total(_first_sums, summary.mean)
        within_items = squares - float((plain[:, 1] ** 2 / summary.n).sum())
        disagreement = (within_items + summary.variance) / (summary.n_ratings - len(summary.n) + 1)

        def step(point: Floats) -> tuple[Floats, Step]:
            level = self._improve(self._unpack(point), summary.variance - disagreement)
            return self._pack(level.state), level

        start = State(trusted[:, 1] / trusted[:, 0], trusted[:, 0] / third, third, third, third, 1.0)
        return fixed_point(step, self._pack(start), TOLERANCE)

    def _improve(self, old: State, least_item_variance: float) -> Step:
        summary, third = self.summary, self.summary.variance / 3
        centre, quality, variance, quality_variance = shrink(old.average, old.precision, old.quality_variance, third)

        # Shrinking the reference less, where batches differ, keeps a strong batch from being read as leniency.
        # Noise in the reference inflates the ratio, which then shrinks it further: the square breaks that circle.
        pull = old.within_to_between**2 / max(quality_variance, least_item_variance)
        expected = (old.precision * old.average + pull * centre) / (old.precision + pull)
        component_mean = np.bincount(self.components, summary.n * expected) / np.bincount(self.components, summary.n)
        lead = expected - component_mean[self.components]
        table = item_table(quality, variance, expected, lead)
        reference = ItemReference(table, old.noise_variance, old.leniency_variance)

        swept = self.engine.total(sweep, reference)
        mean_leniency = swept.leniency / summary.n_raters
        scatter = swept.leniency_squares - summary.n_raters * mean_leniency**2
        known_raters = summary.n_raters - swept.leniency_variance / old.leniency_variance
        new = State(
            average=swept.sums[:, 1] / swept.sums[:, 0] + mean_leniency,
            precision=swept.sums[:, 0],
            quality_variance=quality_variance,
            leniency_variance=(scatter + third) / (known_raters + 1),
            noise_variance=noise_variance(swept.squares, summary),
            within_to_between=self._within_to_between(
                float((summary.n * lead**2).sum()), swept.between_batches, len(component_mean)
            ),
        )
        return Step(new, reference, swept)

    def _within_to_between(self, total: float, between: float, n_components: int) -> float:
        """The variance of items within raters' batches over that between them, as in an analysis of variance."""
        n_raters, n_ratings = self.summary.n_raters, self.summary.n_ratings
        if n_raters in (n_components, n_ratings) or between <= 1e-18 * self.summary.variance * n_ratings:
            return 1.0
        return min(1.0, max(total - between, 0) / (n_ratings - n_raters) / (between / (n_raters - n_components)))

    def _pack(self, state: State) -> Floats:
        """The state as one vector without units, in which every value is allowed."""
        mean, variance = self.summary.mean, self.summary.variance
        average, precision, *variances, within_to_between = state
        logs = np.log(precision * variance) / 4  # an error in a weight moves a score far less than one in a mean
        return np.concatenate(
            [(average - mean) / variance**0.5, logs, np.log(np.divide(variances, variance)), [within_to_between]]
        )

    def _unpack(self, point: Floats) -> State:
        mean, variance = self.summary.mean, self.summary.variance
        average, logs = point[:-4].reshape(2, -1)
        quality, leniency, noise = (np.exp(point[-4:-1]) * variance).tolist()
        within_to_between = min(max(float(point[-1]), 0.0), 1.0)
        return State(
            mean + average * variance**0.5, np.exp(4 * logs) / variance, quality, leniency, noise, within_to_between
        )


def noise_variance(squares: float, summary: Summary) -> float:
    """Only an item's second and later ratings tell noise from quality, so only they outweigh the first guess."""
    repeats = summary.n_ratings - len(summary.n)
    return (repeats * squares / summary.n_ratings + summary.variance / 3) / (repeats + 1)


def _first_sums(normalised: Normalised, centre: float) -> tuple[Floats, Floats, float]:
    shard, centred = normalised.shard, normalised.value - centre
    squares = float((centred**2 * shard.uses).sum())
    return sum_by_item(shard, centred), sum_by_item(shard, normalised.value, normalised.trust), squares
