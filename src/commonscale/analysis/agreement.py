"""How alike the raters' scales are, and how alike their opinions."""

from dataclasses import dataclass
from math import isnan, nan

from commonscale.core.shard import Shard
from commonscale.methods import Fitted
from commonscale.settings import Options

# Chance alone gives an item with n ratings about 1/n of a rater's variance.
INFLATED = 0.25


@dataclass(frozen=True)
class Agreement:
    """Raban's two statistics. Both are NaN if no rater's marks vary."""

    scale: float
    """W_scale: how alike the personal scales are, from 0 to 1."""
    ratings: float
    """W_ratings: how alike the opinions are. On complete strict rankings it is Kendall's W."""
    notes: tuple[str, ...] = ()

    @property
    def scale_meaning(self) -> str:
        level = _level(
            self.scale, 0.6, 0.85, ("in quite different shapes", "in broadly like shapes", "in much the same shape")
        )
        return level and (
            f"Raters spread their marks {level}. At 1 their scales differ only in leniency; near 0, in everything."
        )

    @property
    def ratings_meaning(self) -> str:
        level = _level(self.ratings, 0.3, 0.6, ("little", "moderately", "strongly"))
        return level and (
            f"Raters agree {level} on which items are better. At 1 all would give one order; near 0 they are unrelated."
        )

    def __str__(self) -> str:
        lines = (
            f"W_scale {self.scale:.2f}. {self.scale_meaning}",
            f"W_ratings {self.ratings:.2f}. {self.ratings_meaning}",
        )
        return "\n".join([*lines, *self.notes])


def _level(value: float, low: float, high: float, words: tuple[str, str, str]) -> str:
    return "" if isnan(value) else words[(value >= low) + (value >= high)]


def agreement(scored: Fitted) -> Agreement:
    ratings, summary, published = scored.ratings, scored.ratings.summary, Options(method="rating-estimator")
    ratings.require_raters("Agreement")
    personal = ratings.engine.total(_personal_variance) / summary.n_raters
    if personal == 0:
        return Agreement(nan, nan, ("Agreement is undefined, as no rater gave two different marks.",))
    if scored.options.method != published.method or scored.consensus.method != "inverted_cdf":
        scored = Fitted.of(ratings, published)
    scale, opinions = scored.consensus.variance() / personal, float(scored.fit.estimate.var()) / personal
    if opinions > scale + 1e-9 or (1 / summary.n).mean() > max(INFLATED, opinions / 2):
        past = ", here even past W_scale" if opinions > scale + 1e-9 else ""
        note = (
            f"Items with few ratings inflate W_ratings{past}, as their scores vary by chance. "
            "For a fairer figure give --min-item-ratings (min_item_ratings= in Python)."
        )
        return Agreement(scale, opinions, (note,))
    return Agreement(scale, opinions)


def _personal_variance(shard: Shard) -> float:
    return float((shard.spread() ** 2).sum())
