"""Whether the top of the list hangs on any one rater, found by a refit without each."""

import numpy as np
import polars as pl

from commonscale.analysis.refits import Sample, rater_codes
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message
from commonscale.core.progress import track
from commonscale.methods import Fitted

LARGEST_PANEL = 1000
MOST_NAMED = 12
_PURPOSE = "Leaving out each rater"


def influence_table(fitted: Fitted, cut: int) -> pl.DataFrame:
    """Give a row for each item that enters or leaves the top when one rater is left out."""
    ratings = fitted.ratings
    rater_ids, codes = ratings.require_raters(_PURPOSE), rater_codes(ratings, _PURPOSE)
    if len(codes) > LARGEST_PANEL:
        raise DataError(
            "too_many_raters",
            "Leaving out each rater is for panels of up to {limit:,}, and here are {found:,}.",
            limit=LARGEST_PANEL,
            found=len(codes),
        )
    was_in, changes = fitted.ranking.rank <= cut, []
    for code in track(codes if len(codes) > 1 else [], _PURPOSE):
        others = Sample.of(ratings, (np.arange(len(rater_ids)) != code).astype(np.int64))
        changes += [(code, item) for item in np.flatnonzero((others.refit(fitted.method).rank <= cut) != was_in)]
    rater, item = np.array(changes, np.int64).reshape(-1, 2).T
    change = pl.Series(["enters", "leaves"]).gather(was_in[item].astype(np.int64))
    return pl.DataFrame({"rater": rater_ids.gather(rater), "item": ratings.item_ids.gather(item), "change": change})


def influence_note(influence: pl.DataFrame, cut: int) -> Message:
    """Sum up the table that `Result.influence` gives."""
    if not len(raters := influence["rater"].unique(maintain_order=True)):
        return Message("no_decisive_rater", "The top {cut} stays the same without any one rater.", cut=cut)
    return Message(
        "decisive_raters",
        "The top {cut} changes without any one of {number}: {raters}.",
        cut=cut,
        number=count(len(raters), "rater"),
        raters=Ids.of("rater", raters, len(raters), most=MOST_NAMED),
    )
