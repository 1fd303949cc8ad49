"""Finds the columns of comments that are meant for the entrants, and the marks that each belongs to."""

import re
from typing import NamedTuple

from commonscale.core.errors import OptionError
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Quoted
from commonscale.reading.layout.column_ids import column_ids
from commonscale.reading.layout.named import NamedColumns, all_named
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import is_number
from commonscale.reading.vocabulary.headers import is_remark, role_of, words_of

_COMMENT = re.compile(
    r"[ck]omment(s|aires?|are?|[ai]?rios?|[io])?|comentarios?|feedback|remarks?|suggestions?|strengths?|weakness(es)?"
)
_HARMLESS = "a additional and any for further general on optional or other overall public s the to written your"
_ENTRANT = re.compile(r"(author|entrant|participant|student|speaker|presenter|submitter)s?")


class CommentColumn(NamedTuple):
    """A column of comments."""

    position: int
    topic: str
    """Its header, without any rater or item that this names."""
    owner: str | None = None
    """In a wide table, the key of the rater or item that it belongs to."""
    rater_column: int | None = None
    """The column that names its writer, in a table with columns such as `Reviewer 1`."""


def criterion_names(table: Table, layout: Layout, named: NamedColumns) -> list[str]:
    """Give each criterion a name of its own, in the order of the layout's weights."""
    names = [table.headers[at] for at in layout.rating_columns]
    if layout.rater_columns:
        names = [_without(r"\d+", name) for name in names[: len(layout.weights)]]
    elif layout.across:
        found = column_ids(table, named, layout.rating_columns, layout.across).criteria if layout.criteria else []
        names = list(dict.fromkeys(found)) or ["rating"]
    return [name if names.count(name) == 1 else f"{name} ({at + 1})" for at, name in enumerate(names)]


def comment_columns(
    table: Table, layout: Layout, options: ReadingOptions, free: list[int], criteria: list[str]
) -> list[CommentColumn]:
    """Give the columns that `comments=` names, or else those of the `free` ones that are plainly for the entrants."""
    named = [at for name in column_names(options.comments) for at in all_named(table, name, "comments")]
    positions = list(dict.fromkeys(named)) or [at for at in free if any(map(_is_comment, words_of(table.headers[at])))]
    columns = _with_owners(table, layout, positions)
    if lost := [at for at in named if at not in {column.position for column in columns}]:
        raise OptionError(
            "comments_without_item",
            "{--comments} names {column}, whose header does not say which item it is about.",
            column=Quoted(table.headers[lost[0]]),
        )
    if named:
        return columns
    return [
        each for each in columns if _is_for_entrants(each.topic, criteria) and not _is_numeric(table, each.position)
    ]


def holds_remarks(header: str) -> bool:
    """Say whether a header suggests a rater's own words, whoever they are meant for."""
    words = words_of(header)
    return is_remark(header) or any(_is_comment(word) or word in ("note", "notes", "review", "why") for word in words)


def _is_numeric(table: Table, at: int) -> bool:
    """Say whether a column has only numbers, as one that counts the comments does."""
    cells = [cell for cell in keys_of(table.peek(at)) if cell]
    return bool(cells) and all(map(is_number, cells))


def _is_comment(word: str) -> bool:
    return bool(_COMMENT.fullmatch(word))


def _is_for_entrants(topic: str, criteria: list[str]) -> bool:
    """Say whether every word of a header is known to be harmless. No list could hold all the ways to say `private`."""
    known = {*_HARMLESS.split(), *(word for name in criteria for word in words_of(name))}
    words = words_of(topic)
    return all(
        word in known
        or _is_comment(word)
        or _ENTRANT.fullmatch(word)
        or role_of(word) == "item"
        or (at == 0 and role_of(word) == "rater")  # `Judge's comments`, and not `Comments for judges`
        for at, word in enumerate(words)
    )


def _with_owners(table: Table, layout: Layout, positions: list[int]) -> list[CommentColumn]:
    """Tie each column to its marks. One that could be about any of several items is left out."""
    headers = table.headers
    if not layout.across or not positions:
        return [CommentColumn(at, headers[at]) for at in positions]
    if layout.rater_columns:
        return _in_slots(table, layout, positions)
    owners = dict(zip(layout.rating_columns, map(key_of, layout.column_ids), strict=True))
    columns, unnamed = [], []
    for at in positions:
        found = {key for key in set(owners.values()) if key in headers[at] and re.search(_whole(key), headers[at])}
        if found := {key for key in found if not any(key in other for other in found - {key})}:
            columns += [CommentColumn(at, _without(_whole(key), headers[at]), key) for key in found if len(found) == 1]
        else:
            unnamed.append(at)
    before = [owners.get(at - 1) for at in unnamed]
    if len(unnamed) > 1 and None not in before and len(set(before)) == len(before):  # one after each column of marks
        return columns + [CommentColumn(at, _without(r"\d+", headers[at]), owners[at - 1]) for at in unnamed]
    return columns + [CommentColumn(at, headers[at]) for at in unnamed if layout.along == "item"]


def _in_slots(table: Table, layout: Layout, positions: list[int]) -> list[CommentColumn]:
    """Tie columns such as `Comment 2` to `Reviewer 2`. Any other is about the item, and has no known writer."""
    by_topic: dict[str, list[int]] = {}
    for at in positions:
        by_topic.setdefault(_without(r"\d+|\b[A-Z]\b", table.headers[at]), []).append(at)
    return [
        CommentColumn(at, topic, None, layout.rater_columns[slot] if len(own) == len(layout.rater_columns) else None)
        for topic, own in by_topic.items()
        for slot, at in enumerate(own)
    ]


def _whole(key: str) -> str:
    return rf"(?<![^\W_]){re.escape(key)}(['\u2019]s)?(?![^\W_])"


def _without(pattern: str, header: str) -> str:
    """Take a name or a number out of a header, with the punctuation and the preposition that it leaves loose."""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(pattern, " ", header)))
    return re.sub(r" (on|for|by|from|about|to)$", "", words)
