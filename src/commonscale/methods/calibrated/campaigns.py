"""Finds items that accounts of one kind have pushed up or down.

Raters fall into cohorts by the length of their record: 1, 2 to 3, 4 to 7, and so on. For each item and each band of
neighbouring cohorts, "these are a campaign" is weighed against "all are honest", from their number and their mean.
The ratings are taken as given, since a one-time rater's vote would hide in their fitted leniency.
"""

from dataclasses import dataclass
from math import log, pi
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.discounts import Discounts
from commonscale.core.kernel import kernel
from commonscale.core.openness import crowd, openness
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.summary import Range, Summary
from commonscale.methods.calibrated.shrinkage import first_guess, shrink

MOST_COHORTS = 9  # the last holds all records of 256 ratings or more
FEWEST_ACCOUNTS = 3
LEAST_OF_LAST = 0.1  # of a band's ratings; fewer in its last cohort are witnesses to the rest, and no part of it
# A band is judged only if this share of all ratings comes from outside it, and from records that are longer than its
# own or in the cohorts from this one on.
ESTABLISHED_SHARE, FIRST_ESTABLISHED = 0.1, 4
PRIOR_ODDS = 1e-3, 4e-3  # that an item has a campaign, on a panel and on a site
# A campaign's size is log-uniform over so many powers of e. An honest surge of newcomers is too, and is this rare.
LOG_SIZES, LOG_RARITY_OF_SURGES = 7, 9
# The next three are in standard deviations of the ratings.
TASTE = 0.2  # how far an honest cohort's view of one item may differ from the others'
NEAR_END = 0.25  # how near an end of the scale half of all campaigns stay
WORTHWHILE = 0.8  # a campaign that is much nearer than this to the others' view would be pointless
LEAST_PURITY = 0.5  # a campaign makes up this share of its band, or more
DEGREES_OF_FREEDOM = 50  # of the t distribution that an honest cohort's mean follows
OFFSET_PRIOR = 100  # a cohort is taken to be as kind as the rest, with the force of so many ratings
# The discount grows from nothing to its most as the chance of a campaign goes from the first value to the second.
DISCOUNTED_FROM, MOST_DISCOUNT = (0.5, 0.9), 0.98
BLOCK = 4096  # items that are screened at once


class _Bands(NamedTuple):
    """Bands of cohorts, each from its `first` to its `last`."""

    first: Ints
    last: Ints
    ratio: Floats
    """How many ratings it has for each one outside it, over all items."""


@dataclass(frozen=True)
class Screen:
    """What honest items look like in these ratings. It judges any item by that item's own cohort sums."""

    bands: _Bands
    offset: Floats
    """For each cohort, how far its ratings lie above the means of their items."""
    noise_variance: float
    quality_mean: float
    quality_variance: float
    spread: float
    given: Range
    log_prior_odds: float
    most_count_evidence: float
    """The log of the largest Bayes factor that a count can give. A chair may hand one item to many guests."""

    def discounts(self, sums: Floats, items: Ints) -> Discounts:
        """Screen the items with these codes, which must be in rising order. `sums` are the `cohort_sums` of all."""
        blocks = [self._screen(sums[block], block) for block in np.array_split(items, 1 + len(items) // BLOCK)]
        return Discounts(*map(np.concatenate, zip(*blocks, strict=True)))

    def _screen(self, sums: Floats, items: Ints) -> tuple[Ints, Ints, Ints, Floats, Floats, Floats, Floats]:
        cohort = np.arange(sums.shape[1])[:, None]
        is_member = 1.0 * ((self.bands.first <= cohort) & (cohort <= self.bands.last))
        counts, totals = sums[..., 0], sums[..., 1]
        levelled = totals - counts * self.offset
        n, total, levelled_total = (np.einsum("ic,cb->ib", each, is_member) for each in (counts, totals, levelled))
        item, band = np.nonzero((n >= FEWEST_ACCOUNTS) & (counts[:, self.bands.last] >= LEAST_OF_LAST * n))
        n, total, levelled_total = n[item, band], total[item, band], levelled_total[item, band]

        n_rest = counts.sum(axis=1)[item] - n
        prior_n = self.noise_variance / self.quality_variance
        predicted = (levelled.sum(axis=1)[item] - levelled_total + prior_n * self.quality_mean) / (n_rest + prior_n)
        variance = self.noise_variance * (1 / n + 1 / (n_rest + prior_n))
        expected = self.bands.ratio[band] * (n_rest + 1)
        # A campaign would share its band with the usual honest raters, who dilute its mean.
        gap, purity = levelled_total / n - predicted, np.maximum(1 - expected / n, LEAST_PURITY)
        odds = np.exp(
            self.log_prior_odds
            + self._count_evidence(n, expected)
            + self._mean_evidence(total / n + gap * (1 / purity - 1), gap, variance)
        )

        item_odds = np.bincount(item, odds, len(items))[item]
        discount = np.interp(item_odds / (1 + item_odds), DISCOUNTED_FROM, (0, MOST_DISCOUNT))
        suspect = np.flatnonzero(discount > 0)
        suspect = suspect[np.lexsort((-odds[suspect], item[suspect]))]
        best = suspect[np.diff(item[suspect], prepend=-1) > 0]  # each item's likeliest band
        n, rest, discount, band = n[best], n_rest[best] + prior_n, discount[best], band[best]
        # This weight moves the item as far as a mixture of the two hypotheses would, however large the campaign.
        kept = (1 - discount) * rest / (rest + discount * n)
        shortest, longest = 2 ** self.bands.first[band], 2 ** (self.bands.last[band] + 1) - 1
        return items[item[best]], shortest, longest, kept, n, total[best], expected[best]

    def _count_evidence(self, n: Floats, expected: Floats) -> Floats:
        """Give the log Bayes factor from a band's count. An honest count is negative binomial, of size 2."""
        usual = np.log(n + 1) + 2 * np.log(2 / (2 + expected)) + n * np.log(expected / (2 + expected))
        evidence: Floats = -np.logaddexp(usual + np.log(n * LOG_SIZES), -self.most_count_evidence)
        return evidence

    def _mean_evidence(self, aim: Floats, gap: Floats, variance: Floats) -> Floats:
        """Give the log Bayes factor from a band's mean, which lies `gap` from what the item's other ratings predict.

        `aim` is what a campaign must have averaged to bring that about.
        """
        gap, variance = gap / self.spread, variance / self.spread**2 + TASTE**2
        honest = -np.log(2 * pi * variance) / 2 - (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(
            gap**2 / variance / DEGREES_OF_FREEDOM
        )
        from_end = np.minimum(abs(self.given.high - aim), abs(aim - self.given.low)) / self.spread
        aimed = (self.spread / self.given.width + np.exp(-from_end / NEAR_END) / (2 * NEAR_END)) / 2
        evidence: Floats = np.log(aimed * -np.expm1(-np.square(np.square(gap / WORTHWHILE))) + 1e-300) - honest
        return evidence


class Screening(NamedTuple):
    """A screen, the cohort sums that it was fitted to, and what it found in them."""

    screen: Screen
    sums: Floats
    discounts: Discounts


def screened(ratings: Ratings) -> Screening:
    """Fit a screen to the ratings, and put every item through it."""
    summary = ratings.summary
    n_cohorts = min(int(summary.sizes[-1]).bit_length() + 1, MOST_COHORTS)  # one to spare, for live records that grow
    sums = ratings.engine.total(cohort_sums, n_cohorts)
    counts, totals = sums.sum(axis=0).T
    bands, guess = _bands(counts), first_guess(summary)
    noise = _noise_variance(sums, summary)
    shrunk = shrink(summary.item_mean, summary.n / noise, guess, guess)
    for _ in range(7):  # a rough prior is enough here
        shrunk = shrink(summary.item_mean, summary.n / noise, shrunk.prior_variance, guess)
    log_odds = np.interp(openness(summary.n, summary.n_raters), (0, 1), np.log(PRIOR_ODDS))
    screen = Screen(
        bands=bands,
        offset=(totals - np.einsum("ic,i->c", sums[..., 0], summary.item_mean)) / (counts + OFFSET_PRIOR),
        noise_variance=noise,
        quality_mean=shrunk.centre,
        quality_variance=shrunk.prior_variance,
        spread=summary.variance**0.5,
        given=summary.range,
        # Bands overlap, so they amount to fewer independent tests than they number.
        log_prior_odds=float(log_odds) - log(max(len(bands.ratio), 1)) / 2,
        most_count_evidence=LOG_RARITY_OF_SURGES * crowd(summary.n_raters),
    )
    return Screening(screen, sums, screen.discounts(sums, np.flatnonzero(summary.n >= FEWEST_ACCOUNTS)))


def _noise_variance(sums: Floats, summary: Summary) -> float:
    """Pool the variance within each item and cohort, which a campaign inflates less than that within each item."""
    n, total = sums[sums[..., 0] > 0].T
    squares = summary.n_ratings * summary.variance - float(((total - n * summary.mean) ** 2 / n).sum())
    return (max(squares, 0) + summary.variance / 2) / (summary.n_ratings - len(n) + 1)


def _bands(counts: Floats) -> _Bands:
    """List the bands that can be judged, from the number of ratings in each cohort."""
    through = np.cumsum(counts)
    first, last = np.triu_indices(len(counts))
    above, below = through[-1] - through[last], through[first] - counts[first]
    established = above + np.maximum(below - counts[:FIRST_ESTABLISHED].sum(), 0) * (above > 0)
    is_judged = (counts[first] > 0) & (counts[last] > 0) & (established >= ESTABLISHED_SHARE * through[-1])
    first, last = first[is_judged], last[is_judged]
    inside = through[last] - through[first] + counts[first]
    return _Bands(first, last, inside / (through[-1] - inside))


def cohort_sums(shard: Shard, n_cohorts: int) -> Floats:
    """Give the number and the sum of the ratings, for each item and each cohort."""
    sums = np.zeros((shard.n_items, n_cohorts, 2))
    add_to_cohorts(shard, np.ones(len(shard.rater)), sums)
    return sums


def add_to_cohorts(shard: Shard, sign: Floats, sums: Floats) -> None:
    """Add a shard to `cohort_sums`, or take out the raters whose `sign` is -1."""
    cohort = np.minimum(np.frexp(shard.n)[1] - 1, sums.shape[1] - 1).astype(np.int64)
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
