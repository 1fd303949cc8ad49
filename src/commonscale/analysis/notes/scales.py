"""The note on groups of raters who seem to mark on different scales, such as out of 5 and out of 100."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.analysis.notes.suspects import Suspects
from commonscale.core.shard import Shard
from commonscale.core.summary import Range
from commonscale.methods import Fitted

USUAL_TOPS = (1, 5, 10, 20)
FEWEST_RATINGS = 3
MATTERS = 0.03  # as a share of all ratings


def different_scales(scored: Fitted) -> Iterator[str]:
    ratings, sign = scored.ratings, scored.options.sign
    lowest, highest = ratings.summary.range.signed(sign)
    if lowest < 0 or not (tops := [top for top in USUAL_TOPS if highest > max(1.6 * top, 4)]):
        return
    splits = ratings.engine.total(_splits, ratings.rater_ids, sign, tops)
    for top, (small, large, n_between, used) in zip(tops, splits, strict=True):
        fewest = min(small.n_raters, large.n_raters)
        # One harsh rater can keep to the lower half of a scale, but hardly to its lowest fifth.
        is_plain = fewest >= (1 if highest > 4 * top + 1 else 2) and n_between <= small.n_raters / 2
        if is_plain and small.n_ratings >= MATTERS * ratings.summary.n_ratings and used.high > 0.6 * top:
            yield (
                f"The raters seem to use different scales: {small} gave no mark above {used.high:g}, while {large} "
                f"went up to {highest:g}. If so, put all marks on one scale first, as the larger marks count for more."
            )
            return


def _splits(
    shard: Shard, rater_ids: pl.Series | None, sign: int, tops: list[int]
) -> tuple[tuple[Suspects, Suspects, int, Range], ...]:
    highest = sign * shard.mark[shard.first_mark[1:] - 1 if sign > 0 else shard.first_mark[:-1]]
    telling = (shard.n >= FEWEST_RATINGS) & shard.varies

    def split(top: int) -> tuple[Suspects, Suspects, int, Range]:
        small, large = telling & (highest <= top), telling & (highest > 1.35 * top)
        used = Range(high=float(highest[small].max(initial=-np.inf)))
        between = int((telling & ~small & ~large).sum())
        return Suspects.among(shard, rater_ids, small), Suspects.among(shard, rater_ids, large), between, used

    return tuple(map(split, tops))
