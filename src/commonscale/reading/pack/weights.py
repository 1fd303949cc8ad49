"""Scales the ratings' weights so that each says how many ordinary ratings it is worth."""

from dataclasses import replace

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import weight_sums
from commonscale.core.shard import Shard


def within_effective_numbers(ratings: Ratings) -> Ratings:
    """Scale down the weights of any item that would count for more than its effective number of ratings.

    That is Kish's `sum(w)**2 / sum(w**2)`. So no item is surer for its weights, and weighted means stay as they are.
    """
    total, squares = ratings.engine.total(weight_sums).T
    if (squares <= total).all():
        return ratings
    return replace(ratings, engine=ratings.engine.derive(_scaled, total / np.maximum(total, squares)))


def _scaled(shard: Shard, factor: Floats) -> Shard:
    assert shard.weight is not None
    return replace(shard, weight=shard.weight * factor.take(shard.item))
