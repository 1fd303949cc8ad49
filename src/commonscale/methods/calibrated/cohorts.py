"""Sums each item's ratings by cohort, and picks out the bands of cohorts that look unusual on some item.

A rater's cohort follows the length of their record: 1, 2 to 3, 4 to 7, and so on. A band is a run of neighbouring ones.
"""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.kernel import kernel
from commonscale.core.shard import Shard

MOST_COHORTS = 9  # the last holds all records of 256 ratings or more
# A band is judged only if this share of all ratings comes from outside it, and from records that are longer than its
# own or in the cohorts from this one on.
ESTABLISHED_SHARE, FIRST_ESTABLISHED = 0.1, 4
FEWEST_ACCOUNTS = 3
LEAST_OF_LAST = 0.1  # of a band's ratings; fewer in its last cohort are witnesses to the rest, and no part of it
# A band is unusual with so many times its expected count, or a gap whose square is so many times its variance.
UNUSUAL_COUNT, UNUSUAL_GAP = 2.5, 6


class Bands(NamedTuple):
    """Bands of cohorts, each from its `first` to its `last`."""

    first: Ints
    last: Ints
    ratio: Floats
    """How many ratings it has for each one outside it, over all items."""

    @classmethod
    def among(cls, counts: Floats) -> "Bands":
        """List the bands that can be judged, from the number of ratings in each cohort."""
        through = np.cumsum(counts)
        first, last = np.triu_indices(len(counts))
        above, below = through[-1] - through[last], through[first] - counts[first]
        established = above + np.maximum(below - counts[:FIRST_ESTABLISHED].sum(), 0) * (above > 0)
        is_judged = (counts[first] > 0) & (counts[last] > 0) & (established >= ESTABLISHED_SHARE * through[-1])
        outside = (above + below)[is_judged]
        return cls(first[is_judged], last[is_judged], (through[-1] - outside) / outside)


class Honest(NamedTuple):
    """What an honest item's ratings are like."""

    offset: Floats
    """For each cohort, how far its ratings lie above the means of their items."""
    quality_mean: float
    prior_n: float
    """How many ratings that mean is worth, in predicting an item."""
    noise_variance: float
    taste_variance: float
    """How far a cohort's view of one item differs from the others', however many they are."""


class Suspects(NamedTuple):
    """Pairs of an item and a band that is unusual on it, in order of item."""

    item: Ints
    band: Ints
    n: Floats
    total: Floats
    expected: Floats
    """The usual count of the band, beside as many other ratings."""
    rest: Floats
    """What the item's other ratings and the prior are worth, in ratings."""
    gap: Floats
    """How far the band's mean lies from what those predict."""
    variance: Floats
    """The variance of an honest gap."""


def suspects(sums: Floats, items: Ints, bands: Bands, honest: Honest) -> Suspects:
    """Look at the items with these codes. `sums` are the `cohort_sums` of all."""
    most = len(items) * len(bands.ratio)
    pairs, figures = np.empty((2, most), np.int64), np.empty((6, most))
    offset, *scalars = honest
    found = _list_suspects(items, sums, bands.first, bands.last, bands.ratio, offset, np.array(scalars), pairs, figures)
    return Suspects._make([*pairs[:, :found].copy(), *figures[:, :found].copy()])


@kernel
def _list_suspects(
    items: Ints,
    sums: Floats,
    first: Ints,
    last: Ints,
    ratio: Floats,
    offset: Floats,
    scalars: Floats,
    pairs: Ints,
    figures: Floats,
) -> int:
    quality_mean, prior_n, noise, taste = scalars
    found, n_cohorts = 0, sums.shape[1]
    counts, totals, levelled = np.zeros(n_cohorts + 1), np.zeros(n_cohorts + 1), np.zeros(n_cohorts + 1)
    for item in items:
        for cohort in range(n_cohorts):  # running sums, of which a band's are differences
            counts[cohort + 1] = counts[cohort] + sums[item, cohort, 0]
            totals[cohort + 1] = totals[cohort] + sums[item, cohort, 1]
            levelled[cohort + 1] = levelled[cohort] + sums[item, cohort, 1] - sums[item, cohort, 0] * offset[cohort]
        for band in range(len(ratio)):
            start, end = first[band], last[band] + 1
            n, inside = counts[end] - counts[start], levelled[end] - levelled[start]
            if n < FEWEST_ACCOUNTS or sums[item, end - 1, 0] < LEAST_OF_LAST * n:
                continue
            expected, rest = ratio[band] * (counts[n_cohorts] - n + 1), counts[n_cohorts] - n + prior_n
            gap = inside / n - (levelled[n_cohorts] - inside + prior_n * quality_mean) / rest
            variance = noise * (n + rest) / (n * rest) + taste
            if n > UNUSUAL_COUNT * expected or gap * gap > UNUSUAL_GAP * variance:
                pairs[0, found], pairs[1, found] = item, band
                figures[0, found], figures[1, found], figures[2, found] = n, totals[end] - totals[start], expected
                figures[3, found], figures[4, found], figures[5, found] = rest, gap, variance
                found += 1
    return found


def cohort_of(shard: Shard, n_cohorts: int) -> Ints:
    """Give each rater's cohort."""
    cohort: Ints = np.minimum(np.frexp(shard.n)[1] - 1, n_cohorts - 1).astype(np.int64)
    return cohort


def cohort_sums(shard: Shard, n_cohorts: int) -> Floats:
    """Give the number and the sum of the ratings, for each item and each cohort."""
    sums = np.zeros((shard.n_items, n_cohorts, 2))
    add_to_cohorts(shard, np.ones(len(shard.rater)), sums)
    return sums


def add_to_cohorts(shard: Shard, sign: Floats, sums: Floats) -> None:
    """Add a shard to `cohort_sums`, or take out the raters whose `sign` is -1."""
    cohort = cohort_of(shard, sums.shape[1])
    _add_to_cohorts(shard.item, shard.first_mark, shard.first_row, shard.mark, sign, cohort, sums)


@kernel
def _add_to_cohorts(
    item: Codes, first_mark: Ints, first_row: Ints, value: Floats, sign: Floats, cohort: Ints, sums: Floats
) -> None:
    for rater in range(len(sign)):
        own, count = np.uint64(cohort[rater]), sign[rater]
        for mark in range(first_mark[rater], first_mark[rater + 1]):
            amount = count * value[mark]
            for row in range(np.uint64(first_row[mark]), np.uint64(first_row[mark + 1])):
                sums[item[row], own, 0] += count
                sums[item[row], own, 1] += amount
