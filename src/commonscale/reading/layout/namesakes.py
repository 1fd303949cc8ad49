"""Notices two items that share a title."""

from collections.abc import Iterator

from commonscale.core.messages import Ids, Message
from commonscale.reading.layout.roles import Layout
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import words_of

_DISTINGUISHING = {"year", "author", "artist", "director"}


def namesakes(table: Table, layout: Layout, free: list[int]) -> Iterator[Message]:
    """Give a note if, in the first rows, one item has two years or two authors."""
    if len(item := layout.ids.get("item", [])) != 1:
        return
    used = set(layout.columns)
    for at in free:
        if at in used or not _DISTINGUISHING & set(words_of(table.headers[at])):
            continue
        seen: dict[object, set[object]] = {}
        for title, detail in zip(table.peek(item[0]), table.peek(at), strict=True):
            if title is not None and detail is not None:
                seen.setdefault(str(title), set()).add(str(detail))
        if titles := [title for title, details in seen.items() if len(details) > 1]:
            yield Message(
                "namesakes",
                "There is more than one {column} for {titles}. If those are different items, name both {item} and "
                "{column} with {--item}.",
                column=Ids.of("column", [table.headers[at]]),
                titles=Ids.of("item", titles),
                item=Ids.of("column", [table.headers[item[0]]]),
            )
