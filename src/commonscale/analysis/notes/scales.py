"""The note on raters who seem to mark on different scales, such as out of 5 and out of 100."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.analysis.notes.rater_sets import RaterSet
from commonscale.core.messages import Message
from commonscale.core.shard import Shard
from commonscale.core.summary import Range
from commonscale.methods import Fitted

USUAL_TOPS = (1, 5, 10, 20)
LOWEST_LARGE_TOP = 4  # below this, marks are too few to be on two scales
FEWEST_RATINGS = 3
NOTABLE_SHARE = 0.03  # of all ratings
# Each is a multiple of the top of the smaller scale that is suspected.
REACHED = 0.6  # some rater on that scale went this high
BEYOND = 1.35  # a rater who went past this is on the larger scale
WELL_BEYOND = 1.6  # some rater went past this
FAR_BEYOND = 4  # one harsh rater can keep to the lower half of a scale, but hardly to so small a part of it


class _Split(NamedTuple):
    """The raters, split by whether their highest mark fits a smaller scale."""

    small: RaterSet
    large: RaterSet
    n_small: int
    """How many raters on the smaller scale gave enough marks to tell. The next three count only such raters too."""
    n_large: int
    n_small_ratings: int
    n_between: int
    used: Range
    """It ends at the highest mark of the raters on the smaller scale."""


def different_scales(fitted: Fitted) -> Iterator[Message]:
    ratings = fitted.ratings
    lowest, highest = ratings.summary.range.signed(ratings.sign)
    if lowest < 0 or not (tops := [top for top in USUAL_TOPS if highest > max(WELL_BEYOND * top, LOWEST_LARGE_TOP)]):
        return
    splits = ratings.engine.total(_splits, ratings.rater_ids, ratings.sign, tops)
    for top, (small, large, n_small, n_large, n_small_ratings, n_between, used) in zip(tops, splits, strict=True):
        is_far = highest > FAR_BEYOND * top + 1
        if ratings.scale is not None and not is_far:
            continue  # the user has said what the scale is, so these raters are harsh
        is_plain = min(n_small, n_large) >= (1 if is_far else 2) and n_between <= n_small / 2
        if is_plain and n_small_ratings >= NOTABLE_SHARE * ratings.summary.n_ratings and used.high > REACHED * top:
            yield Message(
                "different_scales",
                "The raters seem to use different scales: {small} gave no mark above {small_top:g}, while {large} went "
                "higher, up to {large_top:g}. If so, put all marks on one scale first, as the larger marks count "
                "for more.",
                small=small.named,
                small_top=used.high,
                large=large.named,
                large_top=highest,
            )
            return


def _splits(shard: Shard, rater_ids: pl.Series | None, sign: int, tops: list[int]) -> tuple[_Split, ...]:
    highest = sign * shard.mark[shard.first_mark[1:] - 1 if sign > 0 else shard.first_mark[:-1]]
    is_telling = (shard.n >= FEWEST_RATINGS) & shard.varies

    def split(top: int) -> _Split:
        is_small, is_large = is_telling & (highest <= top), is_telling & (highest > BEYOND * top)
        return _Split(
            RaterSet.among(shard, rater_ids, highest <= top),
            RaterSet.among(shard, rater_ids, highest > top),
            int(is_small.sum()),
            int(is_large.sum()),
            int(shard.n[is_small].sum()),
            int((is_telling & ~is_small & ~is_large).sum()),
            Range(high=float(highest[highest <= top].max(initial=-np.inf))),
        )

    return tuple(map(split, tops))
