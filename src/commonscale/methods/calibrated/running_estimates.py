"""Keeps each item's estimate under a fixed prior, and works it out anew only where the evidence has changed."""

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.methods.calibrated.fitting import CalibratedFit
from commonscale.methods.calibrated.posterior import SkewedPosterior
from commonscale.methods.calibrated.prior import Estimates, Evidence
from commonscale.methods.calibrated.skew_normal import SkewNormal


class RunningEstimates:
    """Its tables have a column for each item's code, which is NaN until the item has had a rating."""

    def __init__(self, full: CalibratedFit, codes: Ints, n_items: int) -> None:
        """The items of the full fit have these `codes` among `n_items`."""
        posterior = full.posterior
        self._prior, self._blur = full.prior, posterior.estimates.posterior.blur
        self._evidence = np.empty((len(Evidence._fields), 0))
        self._estimates = np.empty((len(_vectors(posterior.estimates)), 0))
        # The further variances keep their proportion. For a new item it is that of the thinnest.
        at_fit = np.array([posterior.own_variance, posterior.inherited_variance]) / posterior.estimates.variance
        self._proportions, self._of_thinnest = np.empty((2, 0)), at_fit[:, [full.weight.argmin()]]
        self.is_held = np.zeros(0, bool)
        """Whether each item awaits a new discount. Until a full fit gives that, it keeps its last evidence."""
        self.make_room(n_items)
        self._proportions[:, codes] = at_fit

    def make_room(self, n_items: int) -> None:
        n_new = n_items - len(self.is_held)
        self.is_held = np.pad(self.is_held, (0, n_new))
        self._evidence, self._estimates = (
            np.pad(table, ((0, 0), (0, n_new)), constant_values=np.nan) for table in (self._evidence, self._estimates)
        )
        self._proportions = np.hstack([self._proportions, self._of_thinnest.repeat(n_new, axis=1)])

    def given(self, evidence: Evidence, rated: Ints) -> tuple[Evidence, SkewedPosterior]:
        """Give the evidence that counts and the posterior, for the items with the codes `rated`."""
        now, last = np.array(evidence), self._of(self._evidence, rated)
        # A campaign must not move its item before it is discounted. On a new item it counts as one rating.
        if len(held := np.flatnonzero(self.is_held[rated])):
            new = Evidence(*now[:, held])
            n = np.maximum(new.n, 1)
            as_one = new._replace(precision=new.precision / n, n=new.n / n)
            now[:, held] = np.where(np.isnan(last[:, held]), as_one, last[:, held])
        if len(changed := np.flatnonzero((now != last).any(axis=0))):
            columns = now.take(changed, axis=1)
            self._estimates[:, rated[changed]] = _vectors(self._prior.shrink(Evidence(*columns)))
            self._evidence[:, rated[changed]] = columns
        mean, variance, prior_mean, prior_weight, location, spread, ceiling = self._of(self._estimates, rated).copy()
        distribution = SkewNormal(location, spread, ceiling, self._blur)
        own, inherited = variance * self._of(self._proportions, rated)
        estimates = Estimates(mean, variance, prior_mean, prior_weight, distribution)
        return Evidence(*now), SkewedPosterior(estimates, own, inherited)

    def _of(self, table: Floats, rated: Ints) -> Floats:
        return table if len(rated) == len(self.is_held) else table.take(rated, axis=1)


def _vectors(estimates: Estimates) -> list[Floats]:
    mean, variance, prior_mean, prior_weight, (location, spread, ceiling, _) = estimates
    return [mean, variance, prior_mean, prior_weight, location, spread, ceiling]
