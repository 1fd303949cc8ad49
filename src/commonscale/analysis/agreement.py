"""How alike the raters' scales are, and how alike their opinions."""

from dataclasses import KW_ONLY, dataclass, replace
from math import isnan, nan
from typing import NamedTuple

from commonscale.analysis.reliability.alpha import INTERVAL, ORDINAL, interval_alpha, ordinal_alpha
from commonscale.analysis.reliability.estimate import Estimate, in_full
from commonscale.analysis.reliability.icc import Correlations, intraclass_correlations
from commonscale.analysis.reliability.units import by_unit, pairable
from commonscale.core.messages import Message
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.methods import Fitted
from commonscale.methods.rating_estimator import RatingEstimator

# Chance alone gives an item with n ratings about 1/n of a rater's variance. Past this share a note says so.
INFLATED = 0.25
ROUNDING = 1e-9
MODERATE = 0.3
# Each statistic is put in words by the last of these thresholds that it reaches.
_SCALE_WORDS = {0.0: "in quite different shapes", 0.6: "in broadly like shapes", 0.85: "in much the same shape"}
_RATINGS_WORDS = {0.0: "little", MODERATE: "moderately", 0.6: "strongly"}
_MEANINGS = {
    INTERVAL: "Krippendorff's alpha, from the differences between marks. 1 is perfect agreement, and 0 is chance.",
    ORDINAL: "Krippendorff's alpha, from the order of the marks alone.",
    "ICC(1,1)": "The reliability of one rating: one-way random effects.",
    "ICC(1,k)": "The reliability of the mean rating: one-way random effects.",
    "ICC(2,1)": "The reliability of one rating: two-way random effects, absolute agreement.",
    "ICC(2,k)": "The reliability of the mean rating: two-way random effects, absolute agreement.",
    "ICC(3,1)": "The reliability of one rating, leniency aside: two-way, consistency.",
}


@dataclass(frozen=True)
class Agreement:
    """How far the raters agree, from `Result.agreement`. A figure that the ratings do not define is NaN.

    Raters are compared on the items or, where there are contexts, on each item in each context. Each alpha and
    intraclass correlation (ICC) is an `Estimate`: a number with a ``name``, and a ``low`` and a ``high`` end.

    Examples
    --------
    Bo is far more generous than Ann, but puts the items in the same order.

    >>> import commonscale
    >>> ratings = {"rater": ["Ann", "Ann", "Bo", "Bo"], "item": ["A", "B", "A", "B"], "rating": [2, 4, 7, 9]}
    >>> found = commonscale.score(ratings).agreement()
    >>> found.scale, found.ratings
    (1.0, 1.0)
    >>> round(found.alpha, 2), round(found.icc, 2), round(found.consistency, 2)
    (-0.29, 0.14, 1.0)
    """

    scale: float
    """Raban's W_scale says how alike the personal scales are, from 0 to 1."""
    ratings: float
    """Raban's W_ratings says how alike the opinions are, chance included. On complete rankings it is Kendall's W."""
    notes: tuple[Message, ...] = ()
    """Any reason why the figures are undefined or may mislead."""
    _: KW_ONLY
    alpha: Estimate = Estimate(INTERVAL)
    """Krippendorff's alpha for interval data."""
    alpha_ordinal: Estimate = Estimate(ORDINAL)
    """Krippendorff's alpha for ordinal data."""
    icc: Estimate = Correlations().single
    """ICC(2,1), the absolute agreement of single ratings. Where most raters rate very few items, it is ICC(1,1)."""
    icc_mean: Estimate = Correlations().mean
    """ICC(2,k) or ICC(1,k): the same for an item's mean rating."""
    consistency: Estimate = Correlations().consistency
    """ICC(3,1), in which leniency is no disagreement. Where `icc` is ICC(1,1), this is too."""

    @property
    def scale_meaning(self) -> str:
        """How to read `scale`, in plain words."""
        words = _in_words(self.scale, _SCALE_WORDS)
        return words and (
            f"Raters spread their marks {words}. At 1 their scales differ only in leniency; near 0, in everything."
        )

    @property
    def ratings_meaning(self) -> str:
        """How far the raters agree, in plain words. It rests on `consistency`, which chance does not inflate."""
        found = self.consistency
        if isnan(found.low):
            return "" if isnan(self.ratings) else "The ratings are too few to tell agreement from chance."
        if found.low <= 0:
            verdict = "The ratings do not show that raters agree more than by chance"
        elif found.low < MODERATE <= found:  # a few lucky ratings can give a high figure
            verdict = "Raters agree somewhat on which items are better"
        else:
            verdict = f"Raters agree {_in_words(found, _RATINGS_WORDS)} on which items are better"
        return f"{verdict}: corrected for chance, two raters' marks correlate at {in_full(found)}."

    def __str__(self) -> str:
        lines = (f"{name} {in_full(Estimate(name, *numbers))}. {meaning}" for name, *numbers, meaning in rows(self))
        return "\n".join([*lines, *self.notes])


class Row(NamedTuple):
    statistic: str
    value: float
    low: float
    high: float
    meaning: str


def rows(found: Agreement) -> list[Row]:
    """List each statistic once."""
    estimates = found.alpha, found.alpha_ordinal, found.icc, found.icc_mean, found.consistency
    by_name = {each.name: Row(each.name, float(each), each.low, each.high, _MEANINGS[each.name]) for each in estimates}
    return [
        Row("W_scale", found.scale, nan, nan, found.scale_meaning),
        Row("W_ratings", found.ratings, nan, nan, found.ratings_meaning),
        *by_name.values(),
    ]


def _in_words(value: float, words: dict[float, str]) -> str:
    return "" if isnan(value) else words[max(least for least in words if least <= value)]


def agreement(fitted: Fitted) -> Agreement:
    """Measure the agreement of the marks as they were given, whichever method was fitted."""
    fitted.ratings.require_raters("Agreement")
    units = by_unit(fitted.ratings)
    with units.engine:
        found = _with_reliability(_concordance(units, fitted), pairable(units))
    if fitted.ratings.summary.weighted is not None:
        note = Message("agreement_unweighted", "These statistics have no weights, so every rating counts alike.")
        return replace(found, notes=(*found.notes, note))
    return found


def _with_reliability(found: Agreement, shared: Ratings | None) -> Agreement:
    if shared is None:
        note = Message(
            "reliability_undefined", "Alpha and the ICC are undefined, as no two raters rated the same thing."
        )
        return replace(found, notes=(*found.notes, note))
    with shared.engine:
        if not shared.summary.range.width:
            note = Message("reliability_undefined", "Alpha and the ICC are undefined, as all shared marks are equal.")
            return replace(found, notes=(*found.notes, note))
        icc = intraclass_correlations(shared)
        found = replace(found, alpha=interval_alpha(shared), alpha_ordinal=ordinal_alpha(shared))
    return replace(found, icc=icc.single, icc_mean=icc.mean, consistency=icc.consistency)


def _concordance(units: Ratings, fitted: Fitted) -> Agreement:
    """Compute `Var(Q) / D` and `Var(primitive) / D`, where `D` is the mean variance of a rater's ratings.

    Both are defined by the rating estimator as published.
    """
    summary, published = units.summary, RatingEstimator()
    personal = units.engine.total(_personal_variance) / summary.n_raters
    if personal == 0:
        note = Message(
            "agreement_undefined", "W_scale and W_ratings are undefined, as no rater gave two different marks."
        )
        return Agreement(nan, nan, (note,))
    if fitted.method != published or fitted.ratings is not units:
        fitted = Fitted.of(units, published)
    scale, opinions = fitted.consensus.variance() / personal, float(fitted.fit.estimate.var()) / personal
    is_past_scale = opinions > scale + ROUNDING
    if is_past_scale or (1 / summary.n).mean() > max(INFLATED, opinions / 2):
        note = Message(
            "agreement_inflated",
            "Items with few ratings inflate W_ratings{how_far}, as their scores vary by chance. "
            "Alpha and the ICC allow for that. For a fairer W_ratings give {--min-item-ratings}.",
            how_far=", here even past W_scale" if is_past_scale else "",
        )
        return Agreement(scale, opinions, (note,))
    return Agreement(scale, opinions)


def _personal_variance(shard: Shard) -> float:
    return float((shard.spread() ** 2).sum())
