"""A fit that follows changes through its sums, and knows when it has drifted too far to be trusted."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.engine import Engine, add
from commonscale.core.fit import Fit, Rule
from commonscale.core.packing import pack
from commonscale.core.shard import Shard
from commonscale.engines.threads import Threads, in_parallel
from commonscale.live.drift import Echo
from commonscale.live.records import blocks_of
from commonscale.live.sums import sums_of
from commonscale.methods import Fitted, bayesian
from commonscale.methods.calibrated.doubt import own_variance
from commonscale.methods.calibrated.raters import Calibrate, company_of

# How far each may drift. With the `Echo`, they keep 99% of the scores within 1% of the scale's width.
CONSENSUS_DRIFT = 0.004  # of the width, at any watched share
VARIANCE_DRIFT = 0.02
RATER_DRIFT = 0.02


class Running:
    def __init__(self, fitted: Fitted, codes: Ints, shards: Engine[Shard], n_items: int) -> None:
        """The fit has only the rated items, which have these `codes` in `shards` and from here on."""
        self.fitted, self.codes, summary = fitted, codes, fitted.ratings.summary
        self.rule, self.rated = self._rule_for(n_items), codes
        self.at_fit = shards.total(sums_of, np.ones(summary.n_raters), self.rule, summary)
        self.sums = deepcopy(self.at_fit)
        self.echo = Echo(shards, summary.n_ratings, summary.range.width)

    def exchange(self, old: list[bytes], new: list[bytes], item_ids: pl.Series) -> Fitted | None:
        """Take some records out of the sums and put others in. Gives the scores, unless they now need a new fit."""
        if (n_items := len(item_ids)) > len(self.sums.plain):
            self.sums, self.rule = self.sums.for_items(n_items), self._rule_for(n_items)
        changed = Threads(in_parallel(lambda rows: pack(rows, n_items, None)[0], blocks_of(old + new)))
        if not changed.shards:
            return None
        signs = np.repeat([-1.0, 1.0], [len(old), len(new)])
        self.sums = add(self.sums, changed.total(sums_of, signs, self.rule, self.fitted.ratings.summary))
        if self._has_drifted():
            return None
        rated = self.rated = np.flatnonzero(self.sums.plain[:, 0] > 0)
        scored = self._scored(rated, item_ids if len(rated) == n_items else item_ids.gather(rated))
        if not isinstance(self.rule, Calibrate):
            return scored
        is_loud = self.echo.is_loud(self._moved(scored.fit, rated), self.sums.plain[:, 0], changed, signs > 0)
        return None if is_loud else scored

    def _scored(self, rated: Ints, item_ids: pl.Series) -> Fitted:
        options, fit, (n, total) = self.fitted.options, self._fit(rated), self.sums.plain.take(rated, axis=0).T
        summary = replace(self.fitted.ratings.summary, n=n, item_mean=total / n, range=self.sums.range)
        if options.method == "bayesian":
            prior_mean, prior_weight = bayesian.prior(n, summary.item_mean, options)
            fit = replace(fit, prior_mean=prior_mean, prior_weight=prior_weight, bounds=None)
        return Fitted(replace(self.fitted.ratings, item_ids=item_ids, running_summary=summary), options, fit)

    def _fit(self, rated: Ints) -> Fit:
        old = self.fitted.fit
        assert old.bounds is not None
        fit = replace(old, sums=self.sums.converted.take(rated, axis=0), bounds=old.bounds + self.sums.range)
        if not isinstance(self.rule, Calibrate) or old.variance is None:
            return replace(fit, variance=None if old.variance is None else np.zeros(len(rated)))
        company = company_of(self.sums.batches, self.sums.converted[:, 0], self.rule.yardstick)
        fit = replace(fit, prior_mean=self.rule.prior.mean(company[rated]))
        # The doubt about the raters keeps its proportion. For a new item it is that of the thinnest.
        widening = old.variance / own_variance(old)
        return replace(
            fit, variance=own_variance(fit) * self._per_item(widening, widening[old.sums[:, 0].argmin()], rated)
        )

    def _has_drifted(self) -> bool:
        now, then, summary = self.sums, self.at_fit, self.fitted.ratings.summary
        if not now.at_ends.all() or abs(now.squares - then.squares) > VARIANCE_DRIFT * then.squares:
            return True
        if self.fitted.options.method in ("mean", "bayesian") and not self.fitted.is_rescaled:
            return False
        moved = abs(now.scales / now.n_raters - then.scales / then.n_raters).max()
        return bool(
            moved > CONSENSUS_DRIFT * summary.range.width or abs(now.n_raters / then.n_raters - 1) > RATER_DRIFT
        )

    def _moved(self, fit: Fit, rated: Ints) -> Floats:
        fitted, moved = self.fitted, np.zeros(len(self.sums.plain))
        moved[rated] = fit.estimate - self._per_item(
            fitted.ranking.estimate, float(np.mean(fitted.fit.prior_mean)), rated
        )
        return abs(moved)

    def _per_item(self, fitted: Floats | float, otherwise: float, rated: Ints) -> Floats:
        values = np.full(len(self.sums.plain), otherwise)
        values[self.codes] = fitted
        return values[rated]

    def _rule_for(self, n_items: int) -> Rule:
        fit = self.fitted.fit
        return fit.rule.among(self.codes, n_items) if isinstance(fit.rule, Calibrate) else fit.rule
