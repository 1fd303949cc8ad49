"""The analysis of variance of an incomplete table of units and raters.

A rating is a unit's effect, plus a rater's effect, plus error. Each factor's sum of squares is taken after fitting the
other, which is method III of Henderson (1953). On a complete table these are the usual mean squares.
"""

from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Codes, Floats, Ints, ratio
from commonscale.core.kernel import kernel
from commonscale.core.ratings import Ratings
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard

# The sums of squares are off by about the square of this share, as they are at their minimum.
TOLERANCE = 1e-5
# Only raters who form a long chain need so many, and what is then left is far below the sampling error.
MOST_ITERATIONS = 200
ROUNDING = 1e-12


class MeanSquare(NamedTuple):
    """A mean square, whose expectation is the error's variance plus `size` times its own factor's."""

    value: float
    freedom: float
    size: float = 1.0


class Anova(NamedTuple):
    units: MeanSquare
    raters: MeanSquare | None
    """This is None in a one-way analysis, where the raters' effects are part of the error."""
    error: MeanSquare


def anova(units: Ratings) -> Anova:
    """Analyse two or more pairable units. The analysis is two-way, unless most raters rate too few for that."""
    summary, n_components = units.summary, int(units.components.max()) + 1
    within_freedom, rater_freedom = summary.n_ratings - len(summary.n), summary.n_raters - n_components
    if 2 * rater_freedom > within_freedom or n_components == len(summary.n):
        return _one_way(units)
    within_raters, deviations, information = units.engine.total(_within_raters)
    explained = _explained_squares(units, deviations, information, within_raters)
    residual = within_raters - explained
    residual *= residual > max(TOLERANCE**2 * within_raters, ROUNDING * summary.n_ratings * summary.variance)
    error = MeanSquare(residual / (within_freedom - rater_freedom), within_freedom - rater_freedom)
    between_raters = max(summary.within_squares - residual, 0)
    return Anova(
        _unit_mean_square(explained, len(summary.n) - n_components, information, error),
        MeanSquare(between_raters / rater_freedom, rater_freedom, within_freedom / rater_freedom),
        error,
    )


def _one_way(units: Ratings) -> Anova:
    summary = units.summary
    freedom = summary.n_ratings - len(summary.n)
    error = MeanSquare(summary.within_squares / freedom, freedom)
    between = float(summary.n @ (summary.item_mean - summary.mean) ** 2)
    information = summary.n * (1 - summary.n / summary.n_ratings)
    return Anova(_unit_mean_square(between, len(summary.n) - 1, information, error), None, error)


def _unit_mean_square(squares: float, freedom: int, information: Floats, error: MeanSquare) -> MeanSquare:
    """Give the units' mean square, with Satterthwaite's degrees of freedom: fewer, where a few units dominate it."""
    value = squares / freedom
    signal_share = 1 - error.value / value if value > error.value else 0.0
    imbalance = float(information.var() / information.mean() ** 2)
    return MeanSquare(value, freedom / (1 + signal_share**2 * imbalance), float(information.sum()) / freedom)


def _within_raters(shard: Shard) -> tuple[float, Floats, Floats]:
    """Give the squares around the raters' means, and the right side and diagonal of the units' normal equations."""
    # The equations have a solution only if each rater's deviations sum to 0. Centring again removes rounding.
    centred = shard.centred(shard.centred(shard.mark)) * shard.per_mark(shard.varies)
    information = sum_by_item(shard, centred, 1 - 1 / shard.n)[:, 0]
    return float(centred**2 @ shard.uses), sum_by_item(shard, centred)[:, 1], information


def _explained_squares(units: Ratings, deviations: Floats, information: Floats, within_raters: float) -> float:
    """Fit the units' effects by conjugate gradients, and give the sum of squares that they explain within raters."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import LinearOperator, cg

    if within_raters == 0:
        return 0.0
    normal = LinearOperator((len(deviations),) * 2, lambda effect: units.engine.total(_times, effect), dtype=float)
    jacobi = diags_array(ratio(np.ones(len(information)), information))
    effect, _ = cg(normal, deviations, rtol=0, atol=TOLERANCE * within_raters**0.5, maxiter=MOST_ITERATIONS, M=jacobi)
    return float(effect @ deviations)


def _times(shard: Shard, effect: Floats) -> Floats:
    """Multiply by the matrix of the normal equations, from which the raters' effects have been eliminated."""
    product = np.zeros(shard.n_items)
    _add_centred(shard.item, shard.rater_rows, effect, product)
    return product


@kernel
def _add_centred(item: Codes, starts: Ints, effect: Floats, product: Floats) -> None:
    for rater in range(len(starts) - 1):
        first, end, total = np.uint64(starts[rater]), np.uint64(starts[rater + 1]), 0.0
        for row in range(first, end):
            total += effect[item[row]]
        mean = total / (end - first)
        for row in range(first, end):
            product[item[row]] += effect[item[row]] - mean
