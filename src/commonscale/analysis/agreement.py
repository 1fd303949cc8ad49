"""How alike the raters' scales are, and how alike their opinions."""

from dataclasses import dataclass
from math import isnan, nan

from commonscale.core.messages import Message
from commonscale.core.shard import Shard
from commonscale.methods import Fitted
from commonscale.methods.rating_estimator import RatingEstimator

# Chance alone gives an item with n ratings about 1/n of a rater's variance. Past this share a note says so.
INFLATED = 0.25
ROUNDING = 1e-9
# Each statistic is put in words by the last of these thresholds that it reaches.
_SCALE_WORDS = {0.0: "in quite different shapes", 0.6: "in broadly like shapes", 0.85: "in much the same shape"}
_RATINGS_WORDS = {0.0: "little", 0.3: "moderately", 0.6: "strongly"}


@dataclass(frozen=True)
class Agreement:
    """Raban's two statistics of agreement, from `Result.agreement`. Both are NaN if no rater's marks vary.

    Examples
    --------
    >>> import commonscale
    >>> ratings = {"rater": ["Ann", "Ann", "Bo", "Bo"], "item": ["A", "B", "A", "B"], "rating": [2, 4, 7, 9]}
    >>> found = commonscale.score(ratings).agreement()
    >>> found.scale, found.ratings
    (1.0, 1.0)
    """

    scale: float
    """W_scale says how alike the personal scales are, from 0 to 1."""
    ratings: float
    """W_ratings says how alike the opinions are. On complete strict rankings it is Kendall's W."""
    notes: tuple[Message, ...] = ()
    """Any reason why the figures are undefined or may mislead."""

    @property
    def scale_meaning(self) -> str:
        """How to read `scale`, in plain words."""
        words = _in_words(self.scale, _SCALE_WORDS)
        return words and (
            f"Raters spread their marks {words}. At 1 their scales differ only in leniency; near 0, in everything."
        )

    @property
    def ratings_meaning(self) -> str:
        """How to read `ratings`, in plain words."""
        words = _in_words(self.ratings, _RATINGS_WORDS)
        return words and (
            f"Raters agree {words} on which items are better. At 1 all would give one order; near 0 they are unrelated."
        )

    def __str__(self) -> str:
        lines = (
            f"W_scale {self.scale:.2f}. {self.scale_meaning}",
            f"W_ratings {self.ratings:.2f}. {self.ratings_meaning}",
        )
        return "\n".join([*lines, *self.notes])


def _in_words(value: float, words: dict[float, str]) -> str:
    return "" if isnan(value) else words[max(least for least in words if least <= value)]


def agreement(fitted: Fitted) -> Agreement:
    """Compute `Var(Q) / D` and `Var(primitive) / D`, where `D` is the mean variance of a rater's ratings.

    Both are defined by the rating estimator as published, whichever method was fitted.
    """
    ratings, summary, published = fitted.ratings, fitted.ratings.summary, RatingEstimator()
    ratings.require_raters("Agreement")
    personal = ratings.engine.total(_personal_variance) / summary.n_raters
    if personal == 0:
        note = Message("agreement_undefined", "Agreement is undefined, as no rater gave two different marks.")
        return Agreement(nan, nan, (note,))
    if fitted.method != published:
        fitted = Fitted.of(ratings, published)
    scale, opinions = fitted.consensus.variance() / personal, float(fitted.fit.estimate.var()) / personal
    is_past_scale = opinions > scale + ROUNDING
    if is_past_scale or (1 / summary.n).mean() > max(INFLATED, opinions / 2):
        note = Message(
            "agreement_inflated",
            "Items with few ratings inflate W_ratings{how_far}, as their scores vary by chance. "
            "For a fairer figure give {--min-item-ratings}.",
            how_far=", here even past W_scale" if is_past_scale else "",
        )
        return Agreement(scale, opinions, (note,))
    return Agreement(scale, opinions)


def _personal_variance(shard: Shard) -> float:
    return float((shard.spread() ** 2).sum())
