"""Tells a row or column of maximum points, under a label that is not known, from an item with a perfect score."""

import re
from enum import Enum, auto

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.reading.vocabulary.headers import series_of, shared_words, words_of

_USUAL_MAXIMA = (5, 10, 15, 20, 25, 30, 40, 50, 60, 100)
_POINTS = r"(?i)^m[aá]x(\b|im)|h[öo]chst|p[ou]i?n[ck]?t(s|e|en|os|i|zahl|eggio|uaci[oó]n)\b|bar[eè]m|макс|[满満][分点]"
_LARGE_PANEL = 5  # so many raters are seldom all of one mind
_FAR_BELOW = 0.7
_SELDOM = 0.1


class Evidence(Enum):
    """How well some numbers pass for the most points that could be given."""

    NONE = auto()
    WEAK = auto()
    STRONG = auto()


def evidence_of_maximum(label: str, own: Floats, other_labels: list[str], others: Floats) -> Evidence:
    """Weigh a row against the other rows. It must hold a usual maximum in every column, which no mark exceeds."""
    is_marked = np.isfinite(others).any(axis=0)
    own, others = own[is_marked], others[:, is_marked]
    if len(own) < 2 or not np.isin(own, _USUAL_MAXIMA).all() or (others > own).any():
        return Evidence.NONE
    series = set(map(series_of, other_labels))
    if series_of(label) in series - {None} or shared_words(other_labels) & set(words_of(label)):
        return Evidence.NONE  # `Team D` and `Team Rocket` are teams
    if re.search(_POINTS, label):
        return Evidence.STRONG
    share_reached = (others == own).sum() / np.isfinite(others).sum()
    if len(series) == 1 and None not in series and len(other_labels) > 1 and (len(own) > 2 or not share_reached):
        return Evidence.STRONG
    if np.ptp(own):  # under raters who all use multiples of five, a row of those is nothing special
        return Evidence.STRONG if len(own) > 2 and (others % 5 > 0).any() else Evidence.NONE
    is_long_scale = own[0] > _USUAL_MAXIMA[0]
    if share_reached > _SELDOM * is_long_scale:
        return Evidence.NONE
    is_far_above = len(own) > 2 and is_long_scale and np.nanmax(others) < _FAR_BELOW * own[0]
    return Evidence.STRONG if is_far_above or len(own) >= _LARGE_PANEL else Evidence.WEAK
