"""What further reviews are worth to the choice of the top items: the expected value of sample information.

Reviews of total precision `p` move a score of posterior variance `v` by a normal amount, whose standard deviation is
`s = sqrt(v - 1 / (1/v + p))`. That only matters if it takes the score across the cut line, which is worth
`s * (z * Phi(z) + phi(z))` with `z = -|score - line| / s` (Raiffa and Schlaifer, 1961).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import erf, ndtr

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.methods import DEFAULT_METHOD, Fitted, method_named

_WITHIN_ONE_SD = erf(0.5**0.5)
_FARTHEST = 40  # standard deviations, beyond which the normal density is 0 as a float
_ROUNDING = 1e-6
_MOST_CELLS = 1 << 20  # items times the further reviews of each that are valued


class Prospects(NamedTuple):
    """For each item, where it stands and what a review would add. Higher is better, whatever the user's scale."""

    lead: Floats
    """How far the score lies above the cut line. It is infinite where no review could change the outcome."""
    variance: Floats
    precision: Floats
    """That of one review by an ordinary rater."""

    @classmethod
    def of(cls, fitted: Fitted, cut: int, n_unrated: int) -> Self:
        """Describe the items of a fit in order of their codes, and after them some that have no rating yet."""
        n, fit = fitted.ratings.summary.n, fitted.fit
        if fit.posterior is None:
            # The default method says how sure the scores are, and the user's own says who is near the line.
            fit = method_named(DEFAULT_METHOD).fit(fitted.ratings)
        assert fit.posterior is not None
        score = np.sort(fit.estimate)[len(n) - fitted.ranking.rank]
        low, high = fit.posterior.interval(_WITHIN_ONE_SD, np.arange(len(n), dtype=np.uint32))
        # Ratings that are all the same show no noise, and then only their number tells the items apart.
        variance = ((high - low) / 2) ** 2 if fitted.ratings.summary.variance else 1 / n
        variance = np.r_[variance, np.full(n_unrated, score.var() + variance.mean())]
        score = np.r_[score, np.full(n_unrated, score.mean())]
        line = np.sort(score)[-cut - 1 :][:2].mean() if cut < len(score) else -np.inf
        return cls(score - line, variance, np.full(len(score), fit.usual_weight))

    def movement(self, reviews: Ints) -> Floats:
        """Give the standard deviation of the change in each score that so many reviews would bring."""
        gain = self.variance * self.precision * reviews
        return np.sqrt(self.variance * gain / (1 + gain))

    def value(self, reviews: Ints) -> Floats:
        """Give what so many reviews of each item are expected to add to the total quality of the chosen ones."""
        z = self._distance(self.movement(reviews))
        worth: Floats = self.movement(reviews) * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))
        return worth

    def expected_changes(self, reviews: Ints, cut: int) -> float:
        """Give how many of the first `cut` items are expected to lose their places. All must be of one group."""
        movement = self.movement(reviews) + _ROUNDING * np.sqrt(self.variance.max())

        def chances_above(line: float) -> Floats:
            chances: Floats = ndtr((self.lead - line) / movement)
            return chances

        # The line moves with the scores, to where as many items are expected above it as there are places.
        reach = abs(self.lead).max() + _FARTHEST * movement.max()
        line = brentq(lambda line: chances_above(line).sum() - cut, -reach, reach, xtol=movement.min() / 100)
        return float((1 - chances_above(line))[np.argsort(-self.lead)[:cut]].sum())

    def among(self, items: Mask) -> Self:
        return type(self)(*(column[items] for column in self))

    @property
    def misplaced(self) -> Floats:
        """The chance that each item truly belongs on the other side of the line."""
        chance: Floats = ndtr(-self._distance(np.sqrt(self.variance)))
        return chance

    def _distance(self, spread: Floats) -> Floats:
        """Measure the distance from the line in units of a spread."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.fmin(abs(self.lead) / spread, _FARTHEST)


def by_value(prospects: Prospects, pending: Ints, limits: Ints, budget: int, rng: np.random.Generator) -> Ints:
    """List an item for each review that could be given, the most valuable review first.

    An item has `pending` reviews to come already, and can have `limits` more.
    """
    n_items = len(limits)
    most = min(limits.max(), budget, max(_MOST_CELLS, 4 * budget) // n_items + 1)
    number = np.arange(1, most + 1)[:, None]
    total = prospects.value(pending + number) - prospects.value(pending)
    # One review may be unable to carry an item over the line where three could. So the first reviews are each worth
    # the best average that a run of them reaches, which makes the total concave and a greedy choice sound.
    average = np.where(number <= limits, total / number, 0)
    is_in_run = number <= 1 + average.argmax(axis=0) if most else number < 0
    marginal = np.where(is_in_run, average.max(axis=0, initial=0), np.diff(total, axis=0, prepend=0))
    earlier, item = (number <= limits).nonzero()
    lot = rng.random(n_items)
    queue: Ints = item[np.lexsort([lot[item], earlier, -marginal[earlier, item]])]
    return queue
