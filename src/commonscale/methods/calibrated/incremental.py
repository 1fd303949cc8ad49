"""Follows changes to a calibrated fit, by measuring each changed rater against the items of the last full fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.core.discounts import Discounts
from commonscale.core.fit import Fit
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.campaigns import Screening
from commonscale.methods.calibrated.cohorts import add_to_cohorts, cohort_of
from commonscale.methods.calibrated.fitting import CalibratedFit
from commonscale.methods.calibrated.item_sums import rating_sums
from commonscale.methods.calibrated.prior import Evidence
from commonscale.methods.calibrated.raters import Calibrate, batch_sums, measure
from commonscale.methods.calibrated.running_estimates import RunningEstimates
from commonscale.methods.incremental import IncrementalFit

ROUNDING = 1e-6  # of a count, or of the ratings' standard deviation
DISCOUNT_DRIFT = 1.2  # a full fit is due once some ratings should keep so many times more of their weight, or less


@dataclass(frozen=True)
class RunningCalibrated(IncrementalFit):
    """Its sums have three columns: the two of `rating_sums`, and the `batch_sums`."""

    depends_on_items = True

    full: CalibratedFit
    codes: Ints
    """The codes that the items of the full fit have among all items."""
    rule: Calibrate
    screening: Screening | None
    """These two cover all items. The cohort sums follow every change, in place."""
    estimates: RunningEstimates

    @classmethod
    def of(cls, full: CalibratedFit, codes: Ints, n_items: int) -> Self:
        rule, screening = full.rule.among(codes, n_items, full.prior.variance), full.screening
        if screening is not None:
            sums = np.zeros((n_items, *screening.sums.shape[1:]))
            sums[codes] = screening.sums
            screening = Screening(screening.screen, sums, rule.normalisation.discounts)
        return cls(full, codes, rule, screening, RunningEstimates(full, codes, n_items))

    def for_items(self, n_items: int) -> Self:
        screening = self.screening
        if screening is not None:
            screening = screening._replace(
                sums=np.pad(screening.sums, ((0, n_items - len(screening.sums)), (0, 0), (0, 0)))
            )
        self.estimates.make_room(n_items)
        return replace(
            self, rule=self.full.rule.among(self.codes, n_items, self.full.prior.variance), screening=screening
        )

    def sums(self, shard: Shard, sign: Floats) -> Floats:
        normalised, reference = self.rule.normalisation(shard), self.rule.reference
        raters = measure(normalised, reference)
        raters = raters._replace(weight=sign * raters.weight)
        own = rating_sums(normalised, raters.weight, raters.leniency - self.rule.level, self.rule.limits, shard.weight)
        return np.column_stack([own, batch_sums(normalised, raters)])

    def is_outdated_by(self, changed: list[Shard], signs: Floats) -> bool:
        """Screen the changed items again, so that a campaign is discounted as it arrives."""
        if self.screening is None:
            return False
        screen, sums, at_fit = self.screening
        touched, has_new_cohort = np.flatnonzero(sum(sum_by_item(shard, shard.mark)[:, 0] for shard in changed)), False
        before = sums.take(touched, axis=0)
        for shard in changed:
            has_new_cohort |= not screen.has_raters[cohort_of(shard, sums.shape[1])].all()
            add_to_cohorts(shard, signs[shard.rater], sums)
        # Most of a changed rater's ratings went out and came back in, which leaves only rounding.
        moved = abs(sums.take(touched, axis=0) - before).reshape(len(touched), -1)
        touched = touched[(moved > ROUNDING * min(screen.spread, 1)).any(axis=1)]
        now = screen.discounts(sums, touched)
        is_held = self.estimates.is_held
        is_held[now.item[_differ(now, at_fit)]] = True
        is_held[at_fit.item[_differ(at_fit, now) & np.isin(at_fit.item, touched)]] = True
        return has_new_cohort or bool(is_held.any())

    def updated(self, sums: Floats, summary: Summary, rated: Ints) -> Fit:
        precision, total, batches = sums.take(rated, axis=0).T
        n, plain_mean = self._recounted(rated).remaining(summary)
        evidence = Evidence(total / precision, precision, batches / precision, n, plain_mean)
        evidence, posterior = self.estimates.given(evidence, rated)
        return replace(
            self.full,
            sums=np.array([evidence.precision, evidence.precision * evidence.average]).T,
            prior_mean=posterior.estimates.prior_mean,
            prior_weight=posterior.estimates.prior_weight,
            bounds=self.full.bounds and self.full.bounds + summary.range,
            posterior=posterior,
        )

    def _recounted(self, rated: Ints) -> Discounts:
        """Give the discounts of the full fit with their present counts, and with each item's place among `rated`."""
        if self.screening is None:
            return Discounts.none()
        _, sums, discounts = self.screening
        is_rated = sums[discounts.item, :, 0].any(axis=1)
        discounts = Discounts(*(column[is_rated] for column in vars(discounts).values()))
        shortest = 2 ** np.arange(sums.shape[1])
        is_inside = (discounts.shortest[:, None] <= shortest) & (shortest <= discounts.longest[:, None])
        n, total = np.einsum("ick,ic->ki", sums[discounts.item], is_inside)
        return replace(discounts, item=np.searchsorted(rated, discounts.item), n=n, total=total)


def _differ(these: Discounts, others: Discounts) -> Mask:
    """Say for each of these discounts whether the others would treat its ratings much differently."""
    kept = np.array([others.kept_of(these.item, length) for length in (these.shortest, these.longest)])
    differs: Mask = (abs(np.log(kept / these.kept)) > np.log(DISCOUNT_DRIFT)).any(axis=0)
    return differs


class AlwaysStale(IncrementalFit):
    """Stands for a fit to ratings that were all equal, which has learned nothing that a change could use."""

    def is_outdated_by(self, changed: list[Shard], signs: Floats) -> bool:
        return True
