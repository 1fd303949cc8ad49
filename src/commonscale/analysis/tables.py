"""The tables of items and raters, on the user's own scale."""

from typing import Any

import numpy as np
import polars as pl

from commonscale.core.shard import Shard
from commonscale.methods import Scored


def items_table(scored: Scored) -> pl.DataFrame:
    tally, standings, sign = scored.ratings.tally, scored.standings, scored.options.sign
    columns = {"rank": standings.rank, "score": sign * standings.score + 0.0}
    columns |= {"n": tally.n.astype(np.int64), "mean": sign * tally.item_mean + 0.0}
    if scored.options.method == "rating-estimator":
        columns["primitive"] = sign * standings.estimate + 0.0
    return pl.DataFrame({"item": scored.ratings.item_ids, **columns}).sort("rank", "item")
