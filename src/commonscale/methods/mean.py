"""The plain average."""

import numpy as np

from commonscale.core.fit import Converted, Fit
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.settings import Options


def as_given(shard: Shard) -> Converted:
    return Converted(shard.mark)


def fit(ratings: Ratings, options: Options) -> Fit:
    summary = ratings.summary
    return Fit(as_given, np.column_stack([summary.n, summary.n * summary.item_mean]), bounds=summary.range)
