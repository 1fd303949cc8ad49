"""The Bayesian average."""

from dataclasses import dataclass, replace

from commonscale.core.arrays import Floats, Ints
from commonscale.core.fit import Fit
from commonscale.core.options import require
from commonscale.core.ratings import Ratings
from commonscale.core.summary import Range, Summary
from commonscale.methods.base import Caveats, Fitted, Method
from commonscale.methods.incremental import IncrementalFit
from commonscale.methods.mean import RunningMean, plain_fit


@dataclass(frozen=True, kw_only=True)
class Bayesian(Method):
    """Scores an item with `n` ratings by `(C*m + n*mean) / (C + n)`.

    By default the prior mean `m` is the mean of the item means, and the prior weight `C` is the mean number of ratings
    per item. Where ratings have weights, `n` is their sum.
    """

    name = "bayesian"
    summary = "The Bayesian average, which pulls items with few ratings towards a prior."
    description = "A score is an average that is cautious about items with few ratings."
    caveats = Caveats(ignores_leniency=True, ignores_sample_size=False)
    is_incremental = True
    takes_weights = True

    prior_mean: float | None = None
    prior_weight: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require("prior_weight", self.prior_weight, (self.prior_weight or 0) >= 0, "0 or more")

    def fit(self, ratings: Ratings) -> Fit:
        return self.from_summary(ratings.summary, ratings.sign)

    def from_summary(self, summary: Summary, sign: int) -> Fit:
        """Fit from the items' counts and means, which are all that this method needs."""
        mean = float(summary.weighted_mean.mean() if self.prior_mean is None else sign * self.prior_mean)
        weight = float(summary.weight.mean() if self.prior_weight is None else self.prior_weight)
        bounds = summary.range + Range(mean, mean)
        return replace(plain_fit(summary), prior_mean=mean, prior_weight=weight, bounds=bounds)

    def incremental(self, fitted: Fitted, codes: Ints, n_items: int) -> IncrementalFit:
        return _RunningBayesian(fitted.fit, self, fitted.ratings.sign)


@dataclass(frozen=True)
class _RunningBayesian(RunningMean):
    """Follows a Bayesian average, whose prior moves with the items."""

    method: Bayesian
    sign: int

    def updated(self, sums: Floats, summary: Summary, rated: Ints) -> Fit:
        return replace(self.method.from_summary(summary, self.sign), consensus=self.full.consensus)


METHOD = Bayesian
