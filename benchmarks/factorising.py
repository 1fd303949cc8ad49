"""The hash table in `core/factorise.py`, against the ways that Polars and pandas have to give ids dense codes."""

import numpy as np
import pandas as pd
import polars as pl
from harness import REPEATS, heading, row, timed

from commonscale.core.factorise import Factoriser, Hashed
from commonscale.reading.sources.table import CHUNK_ROWS


def against_libraries(n_rows=10_000_000):
    """Ours gets the column in chunks, as when reading. The libraries get it whole, which needs all of it in memory."""

    def ours(ids):
        factoriser = Factoriser()
        return [factoriser.code(Hashed.of(ids.slice(start, CHUNK_ROWS))) for start in range(0, len(ids), CHUNK_ROWS)]

    def polars(ids):
        if ids.dtype == pl.String:
            return ids.cast(pl.Categorical(pl.Categories.random())).to_physical()
        distinct = ids.unique(maintain_order=True)
        return ids.replace_strict(distinct, pl.int_range(len(distinct), dtype=pl.UInt32, eager=True))

    heading("ids", "distinct", "ours, s", "Polars, s", "pandas, s")
    for kind, dtype in (("integers", pl.Int64), ("text", pl.String)):
        for n_distinct in (20_000, 1_000_000):
            ids = pl.Series(np.random.default_rng(0).integers(n_distinct, size=int(n_rows))).cast(dtype)
            ways = ((ours, ids), (polars, ids), (pd.factorize, ids.to_pandas()))
            seconds = [min(timed(lambda way=way, ids=ids: way(ids)) for _ in range(REPEATS)) for way, ids in ways]
            row(kind, f"{n_distinct:,}", *seconds)
