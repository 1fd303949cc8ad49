"""The plain average."""

import numpy as np

from commonscale.core.fit import Converted, Fit
from commonscale.core.options import Options
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard


def as_given(shard: Shard) -> Converted:
    return Converted(shard.mark)


def fit(ratings: Ratings, options: Options) -> Fit:
    tally = ratings.tally
    return Fit(as_given, np.column_stack([tally.n, tally.n * tally.item_mean]), bounds=tally.extent)
