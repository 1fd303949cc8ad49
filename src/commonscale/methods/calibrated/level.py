"""Level, iterated: fit `value = quality + leniency + noise`, with the size of each part learned from the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine
from commonscale.core.reductions import item_table, sum_by_item
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.items import shrink
from commonscale.methods.calibrated.raters import Sweep, Yardstick, sweep
from commonscale.methods.calibrated.settle import settle
from commonscale.methods.calibrated.shape import Shaped

TOLERANCE = 1e-4  # in standard deviations of the ratings


class Beliefs(NamedTuple):
    """All that one sweep hands to the next."""

    average: Floats
    """Per item: the weighted mean of its ratings, less their raters' leniency."""
    precision: Floats
    quality_variance: float
    leniency_variance: float
    noise_variance: float
    mixing: float
    """Near 1 if items were dealt at random, and small if some raters drew better batches."""


class Level(NamedTuple):
    beliefs: Beliefs
    yardstick: Yardstick
    swept: Sweep


@dataclass(frozen=True)
class Model:
    engine: Engine[Shaped]
    summary: Summary
    groups: Ints

    def solve(self) -> tuple[Level, bool]:
        summary, third = self.summary, self.summary.variance / 3
        plain, trusted, squares = self.engine.total(_first_sums, summary.mean)
        within_items = squares - float((plain[:, 1] ** 2 / summary.n).sum())
        disagreement = (within_items + summary.variance) / (summary.n_ratings - len(summary.n) + 1)

        def step(point: Floats) -> tuple[Floats, Level]:
            level = self._improve(self._unpack(point), summary.variance - disagreement)
            return self._pack(level.beliefs), level

        start = Beliefs(trusted[:, 1] / trusted[:, 0], trusted[:, 0] / third, third, third, third, 1.0)
        return settle(step, self._pack(start), TOLERANCE)

    def _improve(self, old: Beliefs, least_item_variance: float) -> Level:
        summary, third = self.summary, self.summary.variance / 3
        centre, quality, variance, quality_variance = shrink(old.average, old.precision, old.quality_variance, third)

        # Shrinking the yardstick less, where batches differ, keeps a strong batch from being read as leniency.
        # Noise in the yardstick inflates `mixing`, which then shrinks it further: the square breaks that circle.
        pull = old.mixing**2 / max(quality_variance, least_item_variance)
        expected = (old.precision * old.average + pull * centre) / (old.precision + pull)
        group_mean = np.bincount(self.groups, summary.n * expected) / np.bincount(self.groups, summary.n)
        lead = expected - group_mean[self.groups]
        table = item_table(quality, variance, expected, lead)
        yardstick = Yardstick(table, old.noise_variance, old.leniency_variance)

        swept = self.engine.total(sweep, yardstick)
        mean_leniency = swept.leniency / summary.n_raters
        scatter = swept.leniency_squares - summary.n_raters * mean_leniency**2
        known_raters = summary.n_raters - swept.leniency_variance / old.leniency_variance
        new = Beliefs(
            average=swept.sums[:, 1] / swept.sums[:, 0] + mean_leniency,
            precision=swept.sums[:, 0],
            quality_variance=quality_variance,
            leniency_variance=(scatter + third) / (known_raters + 1),
            noise_variance=noise_variance(swept.squares, summary),
            mixing=self._mixing(float((summary.n * lead**2).sum()), swept.between_batches, len(group_mean)),
        )
        return Level(new, yardstick, swept)

    def _mixing(self, total: float, between: float, n_groups: int) -> float:
        """The variance of items within raters' batches over that between them, as in an analysis of variance."""
        n_raters, n_ratings = self.summary.n_raters, self.summary.n_ratings
        if n_raters in (n_groups, n_ratings) or between <= 1e-18 * self.summary.variance * n_ratings:
            return 1.0
        return min(1.0, max(total - between, 0) / (n_ratings - n_raters) / (between / (n_raters - n_groups)))

    def _pack(self, beliefs: Beliefs) -> Floats:
        """The beliefs as one vector without units, in which every value is allowed."""
        mean, variance = self.summary.mean, self.summary.variance
        average, precision, *variances, mixing = beliefs
        logs = np.log(precision * variance) / 4  # an error in a weight moves a score far less than one in a mean
        return np.concatenate(
            [(average - mean) / variance**0.5, logs, np.log(np.divide(variances, variance)), [mixing]]
        )

    def _unpack(self, point: Floats) -> Beliefs:
        mean, variance = self.summary.mean, self.summary.variance
        average, logs = point[:-4].reshape(2, -1)
        quality, leniency, noise = (np.exp(point[-4:-1]) * variance).tolist()
        mixing = min(max(float(point[-1]), 0.0), 1.0)
        return Beliefs(mean + average * variance**0.5, np.exp(4 * logs) / variance, quality, leniency, noise, mixing)


def noise_variance(squares: float, summary: Summary) -> float:
    """Only an item's second and later ratings tell noise from quality, so only they outweigh the first guess."""
    repeats = summary.n_ratings - len(summary.n)
    return (repeats * squares / summary.n_ratings + summary.variance / 3) / (repeats + 1)


def _first_sums(shaped: Shaped, centre: float) -> tuple[Floats, Floats, float]:
    shard, centred = shaped.shard, shaped.value - centre
    squares = float((centred**2 * shard.uses).sum())
    return sum_by_item(shard, centred), sum_by_item(shard, shaped.value, shaped.trust), squares
