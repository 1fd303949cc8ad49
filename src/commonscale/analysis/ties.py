"""Finds the ties that a line through the ranking would cut."""

from collections.abc import Iterator

import polars as pl

from commonscale.core.messages import Ids, Message, Option

MOST_NAMED = 8


def tie_notes(items: pl.DataFrame, option: str, places: int | None) -> Iterator[Message]:
    """Name the items that tie across the end of the first `places`, which is the value of `top` or `cut`."""
    if places is None:
        return
    has_groups = "group" in items.columns
    for part in items.partition_by("group") if has_groups else [items]:
        if len(part) <= places or (rank := part["rank"][places]) > places:
            continue
        tied = part.filter(pl.col("rank") == rank)["item"]
        note = Message(
            "tie_at_the_line",
            "{option} falls within a tie: {items} share rank {rank:,}, and their order means nothing. "
            "{whole} holds them all.",
            option=Option(option, places),
            items=Ids.of("item", tied, len(tied), most=MOST_NAMED),
            rank=rank,
            whole=Option(option, rank + len(tied) - 1),
        )
        yield (
            Message(note.kind, "In {group}: {note}", group=Ids.of("group", [part["group"][0]]), note=note)
            if has_groups
            else note
        )
