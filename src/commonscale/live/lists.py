"""The head of the ranking, or of some of its items. This needs no thread of Polars, so it works after a fork."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from commonscale.analysis.findings import Findings
from commonscale.live.store import RatingStore
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.thresholds import ThresholdTooHigh


def findings_or_stand_in(store: RatingStore) -> tuple[Findings, bool]:
    """Give the findings and True. While no item has a score, give False, and findings that only show the columns."""
    if store.n_ratings:
        with suppress(ThresholdTooHigh):
            return store.findings(), True
    one = RatingStore(store.method, ReadingOptions())
    one.rate("rater", "item", 0.0)
    return one.findings(), False


def top_items(store: RatingStore, n: int, keys: Iterable[str] | None = None) -> pl.DataFrame:
    """Give the best `n` items, or the best among those with these keys, ranked among themselves."""
    findings, has_scores = findings_or_stand_in(store)
    if not has_scores:
        return findings.rows(np.empty(0, np.uint32)).replace_column(0, store.item_column.ids([]).alias("item"))
    rank, ids = findings.fitted.ranking.rank, findings.fitted.ratings.item_ids
    rows = np.arange(len(rank)) if keys is None else store.rows_of(keys)
    if 0 < n < len(rows):
        rows = rows[rank[rows] <= np.partition(rank[rows], n - 1)[n - 1]]
    rows = rows[np.argsort(ids.gather(rows).to_numpy(), kind="stable")]
    rows = rows[np.argsort(rank[rows], kind="stable")][:n]
    table = findings.rows(rows.astype(np.uint32))
    return table.replace_column(1, pl.Series("rank", np.searchsorted(rank[rows], rank[rows]) + 1, table["rank"].dtype))


def exported(table: pl.DataFrame, library: str) -> Any:
    """Give a table as a frame of a library, a column at a time, as Polars converts whole frames in its threads."""
    if library not in ("pandas", "pyarrow"):
        return table
    arrow = pa.table({column.name: column.to_arrow() for column in table.get_columns()})
    return arrow.to_pandas(date_as_object=False, use_threads=False) if library == "pandas" else arrow
