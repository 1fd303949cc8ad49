"""The default method: the rating estimator and the Bayesian average, joined. `docs/calibrated.md` has the formulas.

A fit has five steps. `campaigns` finds the ratings to discount, `normalisation` moves each rater's marks towards the
consensus scale, `random_effects` measures the raters against the items, `huber` bounds the effect of single
ratings, and `prior` shrinks the items. Where items were rated in several contexts, `crossed` takes the place of the
last three.
"""

from dataclasses import dataclass

from commonscale.core.arrays import Ints
from commonscale.core.fit import Fit
from commonscale.core.ratings import Ratings
from commonscale.methods.base import Caveats, Fitted, Method
from commonscale.methods.bayesian import Bayesian
from commonscale.methods.calibrated.crossed.fitting import fit_in_contexts
from commonscale.methods.calibrated.fitting import CalibratedFit, fit_all_equal, fit_with_raters, fit_without_raters
from commonscale.methods.calibrated.incremental import AlwaysStale, RunningCalibrated
from commonscale.methods.incremental import IncrementalFit


@dataclass(frozen=True, kw_only=True)
class Calibrated(Method):
    """Moves each rater towards the consensus scale, fits their leniency and noise, and shrinks thinly rated items."""

    name = "calibrated"
    summary = "Allows for personal scales, uneven batches, few ratings and campaigns, and gives intervals."
    description = (
        "A score is an average that allows for harsh and generous raters, and is cautious about items with few ratings."
    )
    caveats = Caveats(
        ignores_sample_size=False,
        constant_rater="The longer such a record, the less it weighs.",
        lone_favourite="That one mark has a limited effect here.",
    )
    has_posterior = True
    is_incremental = True
    takes_weights = True
    reproducibility = 1e-7

    discount_campaigns: bool | None = None

    def fit(self, ratings: Ratings) -> Fit:
        if ratings.summary.variance == 0:
            return fit_all_equal(ratings)
        discount_campaigns = self.discount_campaigns in (None, True)
        if ratings.contexts is not None:
            return fit_in_contexts(ratings, ratings.contexts, discount_campaigns=discount_campaigns)
        if ratings.rater_ids is None:
            return fit_without_raters(ratings)
        return fit_with_raters(ratings, discount_campaigns=discount_campaigns)

    def incremental(self, fitted: Fitted, codes: Ints, n_items: int) -> IncrementalFit:
        fit = fitted.fit
        return RunningCalibrated.of(fit, codes, n_items) if isinstance(fit, CalibratedFit) else AlwaysStale(fit)

    def describe(self, ratings: Ratings) -> str:
        return Bayesian.description if ratings.rater_ids is None else self.description


METHOD = Calibrated
