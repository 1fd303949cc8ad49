"""Follows changes to a calibrated fit, by measuring each changed rater against the items of the last full fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.fit import Fit
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.core.summary import Summary
from commonscale.methods.calibrated.posterior import NormalPosterior
from commonscale.methods.calibrated.raters import Calibrate, batch_mean_of, batch_sums
from commonscale.methods.calibrated.variance import own_variance
from commonscale.methods.incremental import IncrementalFit


@dataclass(frozen=True)
class RunningCalibrated(IncrementalFit):
    """Its sums have four columns: those of `Fit.sums`, and then the `batch_sums`."""

    depends_on_items = True

    codes: Ints
    """The codes that the items of the full fit have among all items."""
    rule: Calibrate | None = None
    """The full fit's rule, for all items. It is None where all ratings were equal."""

    def for_items(self, n_items: int) -> Self:
        rule = self.full.rule
        return replace(self, rule=rule.among(self.codes, n_items)) if isinstance(rule, Calibrate) else self

    def sums(self, shard: Shard, sign: Floats) -> Floats:
        if self.rule is None:
            return super().sums(shard, sign)
        converted, raters = self.rule.measured(shard)
        raters = raters._replace(weight=sign * raters.weight)
        own = sum_by_item(shard, converted.value, raters.weight, converted.leniency)
        return np.hstack([own, batch_sums(shard, raters)])

    def updated(self, sums: Floats, summary: Summary, rated: Ints) -> Fit:
        fit = super().updated(sums[:, :2], summary, rated)
        if self.rule is None:
            return replace(fit, posterior=NormalPosterior(fit, np.zeros(len(rated))))
        batch_mean = batch_mean_of(sums[:, 2:], sums[:, 0], self.rule.reference)
        fit = replace(fit, prior_mean=self.rule.prior.mean(batch_mean[rated]))
        # The uncertainty about the raters keeps its proportion. For a new item it is that of the thinnest.
        assert isinstance(self.full.posterior, NormalPosterior)
        fitted = self.full.posterior.variance / own_variance(self.full)
        inflation = np.full(len(sums), fitted[self.full.weight.argmin()])
        inflation[self.codes] = fitted
        return replace(fit, posterior=NormalPosterior(fit, own_variance(fit) * inflation[rated]))
