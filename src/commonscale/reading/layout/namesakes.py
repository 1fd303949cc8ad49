"""Notices two items that share a title."""

from collections.abc import Iterator

import polars as pl

from commonscale.core.messages import Ids, Message
from commonscale.reading.layout.roles import Layout
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import words_of

_DISTINGUISHING = {"year", "author", "artist", "director"}


def namesakes(table: Table, layout: Layout, free: list[int]) -> Iterator[Message]:
    """Give a note if, in the first rows, one item has two years or two authors."""
    for at in distinguishing_columns(table, layout, free):
        yield from namesake_notes(table, layout, at, title_pairs(table.peek(layout.ids["item"][0]), table.peek(at)))


def distinguishing_columns(table: Table, layout: Layout, free: list[int]) -> list[int]:
    """Find the unused columns that could tell two items with one title apart."""
    if len(layout.ids.get("item", [])) != 1:
        return []
    unused = sorted(set(free) - set(layout.columns))
    found = [at for at in unused if _DISTINGUISHING & set(words_of(table.headers[at]))]
    return [at for at in found if _is_plain(table.peek(at)) and _is_plain(table.peek(layout.ids["item"][0]))]


def _is_plain(cells: pl.Series) -> bool:
    return not (cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration))


def title_pairs(titles: pl.Series, details: pl.Series) -> pl.DataFrame:
    """Give the distinct pairs of a `title` and a `detail`, as text."""
    return pl.DataFrame({"title": titles, "detail": details}).drop_nulls().unique().cast(pl.String)


def namesake_notes(table: Table, layout: Layout, at: int, pairs: pl.DataFrame) -> Iterator[Message]:
    """Give a note if some title has several details in the column at a position."""
    titles = pairs.unique().filter(pl.col("title").is_duplicated())["title"].unique().sort()
    if len(titles):
        yield Message(
            "namesakes",
            "There is more than one {column} for {titles}. If those are different items, name both {item} and "
            "{column} with {--item}.",
            column=Ids.of("column", [table.headers[at]]),
            titles=Ids.of("item", titles, len(titles)),
            item=Ids.of("column", [table.headers[layout.ids["item"][0]]]),
        )
