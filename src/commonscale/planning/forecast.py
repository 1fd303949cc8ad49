"""How well a number of reviews can be expected to choose the best items, before any mark is known.

A mark is taken to be an item's quality, plus the rater's leniency, plus noise, all of them normal. The agreement `r` is
the correlation of two raters' marks, so the noise has the variance `(1 - r) / r` where quality has 1.
"""

import numpy as np
import polars as pl

from commonscale.core.formatting import count
from commonscale.core.messages import Message

AGREEMENTS = {"low": 0.25, "share": 0.45, "high": 0.65}
"""The correlations between raters that the columns of a forecast assume."""

USUAL_ITEMS_PER_PLACE = 6
"""What a forecast assumes where the number of places is not given."""

_LENIENCY_VARIANCE = 0.6
_SIMULATED_ITEMS = 60_000
_MOST_REVIEWS_LISTED = 8


def forecast(n_items: int, n_raters: int, cut: int, per_item: int) -> pl.DataFrame:
    """Give the share of the chosen items that are truly among the best, for each number of reviews."""
    reviews = sorted({*range(1, min(_MOST_REVIEWS_LISTED, n_raters) + 1), per_item})
    shares = _Simulation(n_items, n_raters, cut)
    columns = {name: [shares.of(each, AGREEMENTS[name]) for each in reviews] for name in ("share", "low", "high")}
    return pl.DataFrame({"per_item": reviews, **columns})


def forecast_note(n_items: int, n_raters: int, cut: int | None, per_item: int) -> Message:
    """Word the forecast for this number of reviews, and for a few larger ones."""
    assumed = "" if cut else Message("assumed_cut", " For another number of places, give {--cut}.")
    cut = cut or n_items // USUAL_ITEMS_PER_PLACE
    shares = _Simulation(n_items, n_raters, cut)
    more = [each for each in sorted({per_item + 1, per_item + 2, 2 * per_item + 2}) if each <= n_raters]
    others = ", ".join(f"{shares.of(each, AGREEMENTS['share']):.0%} with {each}" for each in more)
    return Message(
        "forecast",
        "With {reviews} of each item, expect about {share:.0%} of the top {cut:,} to truly belong there: "
        "{low:.0%} if the raters agree little, and {high:.0%} if they agree well.{others}{assumed}",
        assumed=assumed,
        reviews=count(per_item, "review"),
        cut=cut,
        others=f" With more reviews it is {others}." if others else "",
        **{name: shares.of(per_item, agreement) for name, agreement in AGREEMENTS.items()},
    )


class _Simulation:
    """Many panels of one size, whose items are chosen by their quality plus an error."""

    def __init__(self, n_items: int, n_raters: int, cut: int) -> None:
        self._cut, self._items_per_rater = cut, n_items / n_raters
        quality, self._error = np.random.default_rng(0).normal(size=(2, _SIMULATED_ITEMS // n_items + 1, n_items))
        self._quality = -np.sort(-quality)

    def of(self, reviews: int, agreement: float) -> float:
        noise = (1 - agreement) / agreement
        # A rater's leniency is learnt from their marks, against what the other raters say of the same items.
        variance_by_others = 1 / (1 + (reviews - 1) / noise)
        load = max(reviews * self._items_per_rater - 1, 0)
        leniency_left = 1 / (1 / _LENIENCY_VARIANCE + load / (noise + variance_by_others))
        scores = self._quality + np.sqrt((noise + leniency_left) / reviews) * self._error
        chosen = np.argpartition(-scores, self._cut - 1)[:, : self._cut]
        return float(np.mean(chosen < self._cut))
