"""Finds items that accounts of one kind have pushed up or down.

For each item and each unusual band of cohorts, "these are a campaign" is weighed against "all are honest", from their
number and their mean. The ratings are taken as given, since a one-time rater's vote would hide in their leniency.
"""

from dataclasses import dataclass
from math import log, pi
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.core.discounts import Discounts
from commonscale.core.openness import crowd, openness
from commonscale.core.ratings import Ratings
from commonscale.core.summary import Range, Summary
from commonscale.methods.calibrated.cohorts import MOST_COHORTS, Bands, Honest, Suspects, cohort_sums, suspects
from commonscale.methods.calibrated.shrinkage import first_guess, shrink

PRIOR_ODDS = 1e-3, 4e-3  # that an item has a campaign, on a panel and on a site
# A campaign's size is log-uniform over so many powers of e. An honest surge of newcomers is too, and is this rare.
LOG_SIZES, LOG_RARITY_OF_SURGES = 7, 9
# The next three are in standard deviations of the ratings.
TASTE = 0.2  # how far an honest cohort's view of one item may differ from the others'
NEAR_END = 0.25  # how near an end of the scale half of all campaigns stay
WORTHWHILE = 0.8  # a campaign that is much nearer than this to the others' view would be pointless
LEAST_PURITY = 0.5  # a campaign makes up this share of its band, or more
DEGREES_OF_FREEDOM = 50  # of the t distribution that an honest band's mean follows
OFFSET_PRIOR = 100  # a cohort is taken to be as kind as the rest, with the force of so many ratings
PRIOR_ROUNDS = 8  # a rough prior for the items is enough here
# The discount grows from nothing to its most as the chance of a campaign goes from the first value to the second.
DISCOUNTED_FROM, MOST_DISCOUNT = (0.5, 0.9), 0.98
BLOCK = 1 << 14  # items that are screened at once


@dataclass(frozen=True)
class Screen:
    """What honest items look like in these ratings. It judges any item by that item's own cohort sums."""

    bands: Bands
    has_raters: Mask
    """Whether each cohort had any. The screen cannot judge one that did not."""
    honest: Honest
    spread: float
    given: Range
    log_prior_odds: float
    most_count_evidence: float
    """The log of the largest Bayes factor that a count can give. A chair may hand one item to many guests."""

    def discounts(self, sums: Floats, items: Ints) -> Discounts:
        """Screen the items with these codes, which must be in rising order. `sums` are the `cohort_sums` of all."""
        blocks = (
            suspects(sums, block, self.bands, self.honest) for block in np.array_split(items, 1 + len(items) // BLOCK)
        )
        found = Suspects._make(map(np.concatenate, zip(*blocks, strict=True)))
        if not len(found.item):
            return Discounts.none()
        odds = np.exp(self.log_prior_odds + self._count_evidence(found) + self._mean_evidence(found))
        item_odds = np.bincount(found.item, odds)[found.item]
        discount = np.interp(item_odds / (1 + item_odds), DISCOUNTED_FROM, (0, MOST_DISCOUNT))
        likely = np.flatnonzero(discount > 0)
        likely = likely[np.lexsort((-odds[likely], found.item[likely]))]
        best = likely[np.diff(found.item[likely], prepend=-1) > 0]  # each item's likeliest band
        found, discount = Suspects._make(column[best] for column in found), discount[best]
        # This weight moves the item as far as a mixture of the two hypotheses would, however large the campaign.
        kept = (1 - discount) * found.rest / (found.rest + discount * found.n)
        shortest, longest = 2 ** self.bands.first[found.band], 2 ** (self.bands.last[found.band] + 1) - 1
        return Discounts(found.item, shortest, longest, kept, found.n, found.total, found.expected)

    def _count_evidence(self, found: Suspects) -> Floats:
        """Give the log Bayes factor from a band's count. An honest count is negative binomial, of size 2."""
        expected, n = found.expected, np.maximum(found.n, found.expected)  # too few are no sign of a campaign
        usual = np.log(n + 1) + 2 * np.log(2 / (2 + expected)) + n * np.log(expected / (2 + expected))
        evidence: Floats = -np.logaddexp(usual + np.log(n * LOG_SIZES), -self.most_count_evidence)
        return evidence

    def _mean_evidence(self, found: Suspects) -> Floats:
        """Give the log Bayes factor from a band's mean."""
        # A campaign would share its band with the usual honest raters, so its own mean lies further out.
        purity = np.maximum(1 - found.expected / found.n, LEAST_PURITY)
        aim = found.total / found.n + found.gap * (1 / purity - 1)
        from_end = np.minimum(abs(self.given.high - aim), abs(aim - self.given.low)) / self.spread
        aimed = (self.spread / self.given.width + np.exp(-from_end / NEAR_END) / (2 * NEAR_END)) / 2
        gap, variance = found.gap / self.spread, found.variance / self.spread**2
        worthwhile = -np.expm1(-np.square(np.square(gap / WORTHWHILE)))
        surprise = (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(gap**2 / variance / DEGREES_OF_FREEDOM)
        evidence: Floats = np.log(aimed * worthwhile + 1e-300) + np.log(2 * pi * variance) / 2 + surprise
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
    counts = sums[..., 0].sum(axis=0)
    bands = Bands.among(counts)
    log_odds = np.interp(openness(summary.n, summary.n_raters), (0, 1), np.log(PRIOR_ODDS))
    screen = Screen(
        bands=bands,
        has_raters=counts > 0,
        honest=_honest(sums, summary),
        spread=summary.variance**0.5,
        given=summary.range,
        # Bands overlap, so they amount to fewer independent tests than they number.
        log_prior_odds=float(log_odds) - log(max(len(bands.ratio), 1)) / 2,
        most_count_evidence=LOG_RARITY_OF_SURGES * crowd(summary.n_raters),
    )
    return Screening(screen, sums, screen.discounts(sums, np.arange(len(sums))))


def _honest(sums: Floats, summary: Summary) -> Honest:
    counts, totals = sums[..., 0], sums[..., 1]
    offset = (totals.sum(axis=0) - np.einsum("ic,i->c", counts, summary.item_mean)) / (
        counts.sum(axis=0) + OFFSET_PRIOR
    )
    # Noise is measured within each item and cohort, where a campaign inflates it less than within each item.
    n, total = counts[counts > 0], totals[counts > 0]
    squares = summary.n_ratings * summary.variance - float(((total - n * summary.mean) ** 2 / n).sum())
    noise = (max(squares, 0) + summary.variance / 2) / (summary.n_ratings - len(n) + 1)
    variance = guess = first_guess(summary)
    for _ in range(PRIOR_ROUNDS):
        shrunk = shrink(summary.item_mean, summary.n / noise, variance, guess)
        variance = shrunk.prior_variance
    return Honest(offset, shrunk.centre, noise / variance, noise, TASTE**2 * summary.variance)
