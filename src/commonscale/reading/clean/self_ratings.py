"""Notices raters who are also items, and rated themselves."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.core.messages import Ids, Message
from commonscale.reading.parse.coded import CodedRatings


def self_ratings(coded: CodedRatings) -> Iterator[Message]:
    """Give a note on raters who rated an item of their own name. User 7 and film 7 share no more than a number."""
    raters, items = coded.ids.get("rater"), coded.ids["item"]
    if raters is None or raters.dtype != pl.String or items.dtype != pl.String:
        return
    names = items.to_frame("name").with_row_index("item").filter(pl.col("name").str.contains(r"\p{L}"))
    both = raters.to_frame("name").with_row_index("rater").join(names, on="name")
    if both.is_empty():
        return
    own_item, is_found = np.full(len(raters), -1), np.zeros(len(raters), bool)
    own_item[both["rater"].to_numpy()] = both["item"].to_numpy()
    for chunk in coded.chunks:
        rater = chunk.column("rater")
        is_found[rater[own_item[rater] == chunk.column("item")]] = True
    if is_found.any():
        yield Message(
            "self_ratings",
            "{raters} rated themselves, and those marks count. To leave them out, give {--where} a condition that "
            "the rater's column differs from the item's, or clear those cells.",
            raters=Ids.of("rater", raters.filter(is_found), int(is_found.sum())),
        )
