"""The consensus scale: the Wasserstein barycenter of the raters' personal scales, computed exactly."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from commonscale.core.arrays import Codes, Floats, Ints, starts_of, starts_of_equals
from commonscale.core.kernel import kernel
from commonscale.core.shard import Shard

# Hyndman and Fan's (alpha, beta) for the quantile definitions that interpolate.
PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "linear": (1, 1),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
QuantileMethod = Literal[
    "inverted_cdf",
    "averaged_inverted_cdf",
    "tie_average",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "linear",
    "median_unbiased",
    "normal_unbiased",
]
QUANTILE_METHODS: tuple[QuantileMethod, ...] = get_args(QuantileMethod)


@dataclass(frozen=True)
class Jumps:
    """How far raters' quantile functions jump, in all, at each fraction `c / n`. The jump at 0 is the lowest mark.

    They are summed in a table with `n` places for each size `n` of a rater's record. One shard fills few of those
    places, so it lists them.
    """

    sizes: Ints
    amounts: Floats
    places: Ints | None

    @property
    def table(self) -> Floats:
        return self.amounts if self.places is None else np.bincount(self.places, self.amounts, self.sizes.sum())  # type: ignore[return-value]

    def __reduce__(self) -> tuple[object, ...]:
        """On its way to another machine, a table that is mostly empty is listed again."""
        if self.places is None and 2 * np.count_nonzero(self.amounts) < len(self.amounts):
            used = np.flatnonzero(self.amounts)
            return Jumps, (self.sizes, self.amounts[used], used)
        return Jumps, (self.sizes, self.amounts, self.places)

    def __add__(self, other: "Jumps") -> "Jumps":
        table = self.table
        if other.places is None:
            table += other.amounts
        else:
            np.add.at(table, other.places, other.amounts)
        return Jumps(self.sizes, table, None)


def jumps(shard: Shard, sizes: Ints, weight: Floats | None = None) -> Jumps:
    """Give a shard's part of the barycenter. `sizes` are the distinct lengths of all raters' records."""
    jump = np.diff(shard.mark, prepend=0)
    jump[shard.first_mark[:-1]] = shard.mark[shard.first_mark[:-1]]
    if weight is not None:
        jump *= shard.per_mark(weight)
    origin = starts_of(sizes)[np.searchsorted(sizes, shard.n)] - shard.rater_rows[:-1]
    return Jumps(sizes, jump, shard.per_mark(origin) + shard.first_row[:-1])


@dataclass(frozen=True)
class QuantileFunction:
    """A quantile function `Q`. On `(knots[j], knots[j + 1]]` it starts at `levels[j]` and climbs by `slopes[j]`."""

    method: str
    knots: Floats
    levels: Floats
    slopes: Floats | None
    areas: Floats | None
    """The integral of `Q - Q(0)` up to each knot."""
    guide: Codes
    """For evenly spaced shares, a piece at or before theirs, from which a search can start."""

    @classmethod
    def barycenter(cls, jumps: Jumps, total_weight: float, method: str = "inverted_cdf") -> "QuantileFunction":
        """Build `Q(p)`, the weighted mean over raters of their own quantile functions `Q_u(p)`."""
        table, origins = jumps.table, starts_of(jumps.sizes)
        lowest = table[origins[:-1]].sum() / total_weight
        is_jump = table != 0
        is_jump[origins[:-1]] = False
        used = np.flatnonzero(is_jump)
        counts = np.diff(np.searchsorted(used, origins))
        jump, place, n = (
            table[used] / total_weight,
            used - np.repeat(origins[:-1], counts),
            np.repeat(jumps.sizes, counts),
        )
        slopes = areas = None
        if method in PLOTTING_POSITIONS:
            alpha, beta = PLOTTING_POSITIONS[method]
            span = n + 1 - alpha - beta
            ramps = np.append((place - alpha) / span, (place + 1 - alpha) / span)
            knots, slopes = _running_sum(ramps, np.append(jump * span, -jump * span))
            slopes = np.maximum(slopes, 0)
            rise = np.append(0, np.cumsum(slopes * np.diff(knots))[:-1])
        else:
            knots, rise = _running_sum(place / n, jump)  # one division each, so equal fractions are equal doubles
        if method == "tie_average":
            areas = np.append(0, np.cumsum(rise * np.diff(knots)))
        cell = (knots[1:-1] * len(rise)).astype(np.int64)
        guide = starts_of(np.bincount(cell, minlength=len(rise))).astype(np.uint32)[: len(rise) + 1]
        return cls(method, knots, lowest + rise, slopes, areas, guide)

    def quantile(self, share: ArrayLike) -> Floats:
        """Evaluate `Q` at each share from 0 to 1."""
        share = np.atleast_1d(np.asarray(share, np.float64))
        piece = self._piece(share)
        if self.slopes is None:
            return self.levels.take(piece)
        climbed: Floats = self.slopes.take(piece) * (share - self.knots.take(piece))
        return self.levels.take(piece) + climbed

    def transport(self, below: Ints, through: Ints, n: Ints | int) -> Floats:
        """Give the consensus value of something that takes the sorted places `below + 1` to `through` of `n`."""
        if self.method == "inverted_cdf":
            return self.quantile(through / n)
        if self.method == "averaged_inverted_cdf":
            middle = (below + through) / (2 * n)
            left = self._piece(middle)
            mean: Floats = (self.levels[left] + self.levels[left + (self.knots[left + 1] == middle)]) / 2
            return mean
        if self.method == "tie_average":
            return self._mean_between(below / n, through / n)
        alpha, beta = PLOTTING_POSITIONS[self.method]
        place, span = (below + through + 1) / 2 - alpha, n + 1 - alpha - beta
        return self.quantile(np.divide(place, span, out=np.full(len(place), 0.5), where=span > 0))

    def variance(self) -> float:
        """Give the variance of a step function's values."""
        widths = np.diff(self.knots)
        return float(widths @ (self.levels - widths @ self.levels) ** 2)

    def _mean_between(self, start: Floats, end: Floats) -> Floats:
        """Give the mean of `Q` from each `start` to its `end`."""
        assert self.areas is not None
        last = self._piece(end)
        # A rater's marks follow each other, so most start in the piece where the one before ended.
        first = np.roll(last, 1)
        apart = start != np.roll(end, 1)
        first[apart] = self._piece(start[apart])
        area = self.areas.take(last) - self.areas.take(first)
        area += (self.levels.take(last) - self.levels[0]) * (end - self.knots.take(last))
        area -= (self.levels.take(first) - self.levels[0]) * (start - self.knots.take(first))
        mean: Floats = self.levels[0] + area / (end - start)
        return mean

    def _piece(self, share: Floats) -> Ints:
        """Find the piece of `Q` in which each share lies."""
        # Taking all starts at once lets the processor wait for many cache misses together.
        piece: Ints = self.guide.take((share * len(self.levels)).astype(np.int64)).astype(np.int64)
        _walk(share, self.knots, piece)
        return piece


def _running_sum(at: Floats, change: Floats) -> tuple[Floats, Floats]:
    """Give the distinct positions from 0, followed by 1, and the sum of the changes up to and at each."""
    at, change = np.append(0, at), np.append(0, change)
    order = np.argsort(at)
    at, ends = at.take(order), np.cumsum(change.take(order))
    last = starts_of_equals(at)[1:] - 1
    return np.append(at[last], 1), ends[last]


@kernel
def _walk(share: Floats, knots: Floats, piece: Ints) -> None:
    for index in range(len(share)):
        at = piece[index]
        while knots[at + 1] < share[index]:
            at += 1
        piece[index] = at
