"""Asks about a 0 or a -1 that plainly stands for 'not rated', as scoring it would punish items for going unseen."""

import numpy as np

from commonscale.core.arrays import Codes, Floats
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Option
from commonscale.reading.clean.outliers import Locator, usual_top
from commonscale.reading.parse.coded import CodedRatings

_SAMPLE_ROWS = 20_000
_FEWEST_OTHERS, _FEWEST_ZEROS = 8, 3
_LEAST_SHARE_OF_ZEROS = 0.05
_LOW_PART = 0.45  # of the highest mark
_SPIKE = 4  # zeros outnumber all other low marks by so many times
_LEAST_TOP = 3


def check_sentinels(coded: CodedRatings, locate: Locator) -> None:
    """Refuse a lowest mark of 0 or -1 that stands apart from the scale of the rest."""
    for criterion in range(len(coded.chunks[0].ratings)):
        columns = [chunk.ratings[criterion] for chunk in coded.chunks]
        lowest = float(np.fmin.reduce([np.fmin.reduce(column) for column in columns]))
        if lowest not in (0, -1):
            continue
        step = 1 + coded.n_rows // _SAMPLE_ROWS
        sample = np.concatenate([column[::step] for column in columns]).astype(np.float64)
        if not _stands_apart(sample, lowest):
            continue
        whole = coded.whole()
        ratings = whole.ratings[criterion]
        if lowest == 0 and _are_opinions(ratings, whole.codes["item"], whole.codes.get("rater")):
            continue
        raise DataError(
            "doubtful_sentinel",
            "{place}: {mark:g} stands apart from the other marks, in {number} of {total:,}. "
            "If it means 'not rated' give {missing}. If it is a real mark give the scale, as in {scale}.",
            place=locate(whole, int((ratings == lowest).argmax()), criterion),
            mark=lowest,
            number=count((ratings == lowest).sum(), "rating"),
            total=len(ratings),
            missing=Option("missing", int(lowest)),
            scale=Option("scale", (int(lowest), usual_top(float(np.nanmax(ratings))))),
        )


def _stands_apart(ratings: Floats, lowest: float) -> bool:
    """Say whether the lowest mark is a spike beside a gap, where a true end of a scale would have neighbours."""
    others, n_lowest = ratings[ratings > lowest], int((ratings == lowest).sum())
    if len(others) < _FEWEST_OTHERS or others.max() < _LEAST_TOP or len(np.unique(others)) < 2:
        return False
    if lowest == -1:
        # A scale that truly reaches below zero is about even round it, and its zero is used.
        n_near = int((others <= 0).sum())
        return bool(others.min() >= 0 and (not n_near or (others.max() > _LEAST_TOP + 1 and n_lowest > n_near)))
    n_low = int((others <= _LOW_PART * others.max()).sum())
    least = max(_FEWEST_ZEROS, _LEAST_SHARE_OF_ZEROS * len(ratings), _SPIKE * n_low)
    has_three_points = len(np.unique(others)) == 2 and 2 * others.min() <= others.max()  # such as 0, 5 and 10
    return n_lowest >= least and not has_three_points


def _are_opinions(ratings: Floats, item: Codes, rater: Codes | None) -> bool:
    """Say whether the zeros come from one harsh rater, or mostly fall on items to which every rater gave zero."""
    is_zero = ratings == 0
    if rater is not None and len(np.unique(rater[is_zero])) == 1:
        return True
    n, n_zeros = np.bincount(item), np.bincount(item, is_zero)
    return bool(2 * n_zeros[(n > 1) & (n == n_zeros)].sum() > n_zeros[n > 1].sum())
