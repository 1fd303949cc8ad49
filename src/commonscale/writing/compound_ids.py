"""Items whose id several columns make up. Results show such an id as one text, and its parts beside it."""

from functools import partial
from typing import Any

import polars as pl

from commonscale.core.ids import PART_SEPARATOR, keys_of
from commonscale.writing.frames import Export


def flattened(item_ids: pl.Series, export: Export) -> tuple[pl.Series, Export]:
    """Give one text for each id that is a struct, and an export that adds the parts. Other ids pass unchanged."""
    if item_ids.dtype != pl.Struct:
        return item_ids, export
    keys = pl.DataFrame([keys_of(part).set(part.is_null(), None) for part in item_ids.struct.unnest()])
    joined = keys.select(pl.concat_str(pl.all(), separator=PART_SEPARATOR, ignore_nulls=True)).to_series()
    if joined.is_duplicated().any():  # a part holds the separator
        joined = item_ids.struct.json_encode()
    return joined, partial(_add_parts, export, joined, item_ids)


def _add_parts(export: Export, joined: pl.Series, ids: pl.Series, frame: pl.DataFrame) -> Any:
    """Put the columns that make up each item's id at the end of a table, and export it."""
    if isinstance(frame, pl.DataFrame) and "item" in frame.columns:
        parts = ids.struct.unnest().rename(lambda name: f"item_{name}" if name in frame.columns else name)
        frame = frame.join(parts.with_columns(item=joined), on="item", how="left", maintain_order="left")
    return export(frame)
