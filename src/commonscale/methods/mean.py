"""The plain average."""

from dataclasses import dataclass

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.fit import Converted, Fit
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.summary import Summary
from commonscale.methods.base import Caveats, Fitted, Method
from commonscale.methods.clustered import item_variance
from commonscale.methods.incremental import IncrementalFit


@dataclass(frozen=True, kw_only=True)
class Mean(Method):
    """Scores each item by the mean of its ratings."""

    name = "mean"
    summary = "The plain average."
    description = "A score is the plain average of an item's marks."
    caveats = Caveats(ignores_leniency=True)
    has_margins = True
    is_incremental = True
    takes_weights = True

    def fit(self, ratings: Ratings) -> Fit:
        return plain_fit(ratings.summary)

    def margins(self, fitted: Fitted) -> Floats:
        return item_variance(fitted.ratings, fitted.fit).reach(self.coverage)

    def incremental(self, fitted: Fitted, codes: Ints, n_items: int) -> IncrementalFit:
        return RunningMean(fitted.fit)


class RunningMean(IncrementalFit):
    """Follows a mean, which stays exact whatever the raters do."""

    depends_on_consensus = False


def plain_fit(summary: Summary) -> Fit:
    """Make the fit in which every rating counts by its own weight, as it was given."""
    return Fit(
        _as_given, np.column_stack([summary.weight, summary.weight * summary.weighted_mean]), bounds=summary.range
    )


def _as_given(shard: Shard) -> Converted:
    return Converted(shard.mark)


METHOD = Mean
