"""Tables with a row for each rating."""

from collections.abc import Callable

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option, joined
from commonscale.reading.layout.named import NamedColumns, place_of
from commonscale.reading.layout.orientation import ASK_FOR_ROWS
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.row_ids import respondent_column
from commonscale.reading.layout.sample import MOST_WORDS, Sample
from commonscale.reading.sources.table import SAMPLE_ROWS, Table
from commonscale.reading.vocabulary.cells import holds_numbers
from commonscale.reading.vocabulary.headers import (
    IdRole,
    is_context,
    is_email,
    is_form,
    is_metadata,
    role_asked_for,
    role_of,
    stem,
    words_of,
)
from commonscale.reading.wording import column_list, quoted_list

_WIDEST_PLAIN_TABLE = 4  # with more columns, one such as `Members` may only look like the rater's


def long_layout(sample: Sample, named: NamedColumns) -> Layout:
    """Find the columns that the options do not name: by a usual header, a vaguer one, or as the only one left."""
    table = sample.table
    given = {"rater": named.rater, "item": named.item, "rating": list(named.criteria)}
    found, free = dict(given), list(named.free)
    for suggested_role in _CLUES:
        for role in ("rating", "item", "rater"):
            if not found[role]:
                found[role] = _only(table, role, [at for at in free if suggested_role(table, at) == role])
                free = [at for at in free if at not in found[role]]
    if not found["rater"]:
        found["rater"] = respondent_column(table, free)
        free = [at for at in free if at not in found["rater"]]
    free = [at for at in free if not is_metadata(table.headers[at])]
    lacking = [role for role in ("item", "rating") if not found[role]]
    others = [at for at in free if not is_context(table.headers[at])]
    free = free if lacking == ["item"] and not others else others  # with nothing else to rank, prompts are the items
    if len(lacking) == 1 and len(free) == 1 and (lacking == ["item"] or holds_numbers(table.peek(free[0]))):
        found[lacking.pop()] = [free.pop()]
    if lacking:
        raise DataError(_what_is_lacking(sample, found, lacking))
    is_vague = found["rater"] != named.rater and role_of(table.headers[found["rater"][0]], possible=True)
    if is_vague and _describes_items(table, found["rater"][0], found["item"], free):
        found["rater"], free = [], found["rater"] + free

    guessed = {role: table.headers[found[role][0]] for role in found if found[role] != given[role]}
    notes = []
    if any(role != header.casefold() for role, header in guessed.items()):
        notes.append(_columns_taken(guessed))
    if not found["rater"] and len(found["rating"]) > 1:
        notes.append(
            Message(
                "criteria_or_raters",
                "The columns of marks were averaged as criteria. If each is a rater, give {rows}.",
                rows=Option("rows", "items"),
            )
        )
    if not found["rater"] and free:
        notes.append(
            Message(
                "no_rater_column",
                "No rater column was found, so personal scales are not corrected. "
                "If {headers} says who rated, name it with {--rater}.",
                headers=quoted_list((table.headers[at] for at in free), last="or"),
            )
        )
    ids: dict[IdRole, list[int]] = {"rater": found["rater"], "item": found["item"], **named.settings}
    weights = list(named.criteria.values()) or [1.0]
    return Layout(
        {role: columns for role, columns in ids.items() if columns}, found["rating"], weights, notes=tuple(notes)
    )


def _usual_role(table: Table, at: int) -> str | None:
    """Give the role that a usual header names. Beside another item, a `place` that is a number is a rank."""
    is_rank = _rating_if_rank(table, at) and sum(role_of(header) == "item" for header in table.headers) > 1
    return None if is_rank else role_of(table.headers[at])


def _rating_if_rank(table: Table, at: int) -> str | None:
    is_rank = stem(table.headers[at]) in ("rank", "ranking", "place", "placing", "position")
    return "rating" if is_rank and holds_numbers(table.peek(at)) else None


def _vaguer_role(table: Table, at: int) -> str | None:
    """Give the role that a vaguer header suggests. Where a form records `Email` and `Name`, both are the rater's."""
    header = table.headers[at]
    if stem(header) == "name" and is_form(table.headers) and is_email(table.headers[at - 1]):
        return None
    return role_of(header, possible=True)


def _item_by_last_word(table: Table, at: int) -> str | None:
    """Take a column of text such as `rating_stimulus` for the item."""
    is_item = [role_of(word) for word in words_of(table.headers[at])[-1:]] == ["item"]
    return "item" if is_item and not holds_numbers(table.peek(at)) else None


_CLUES: list[Callable[[Table, int], str | None]] = [
    _usual_role,
    lambda table, at: role_asked_for(table.headers[at]),
    _vaguer_role,
    _item_by_last_word,
    _rating_if_rank,
]
"""The ways in which a header suggests a role, with the surest first."""


def _describes_items(table: Table, rater: int, items: list[int], others: list[int]) -> bool:
    """Say whether a column that could be the rater's is about the item, as a book's author is. In doubt, ask."""
    rows = list(zip(*map(table.peek, [rater, *items]), strict=True))
    n_items = len({row[1:] for row in rows})
    if n_items < 2 or len(set(rows)) > n_items:
        return False
    if 2 * n_items > len(rows) + 1 and len(rows) >= SAMPLE_ROWS - 1:
        return False  # the start of a large file seldom has two raters of one item
    if n_items == len(rows):
        return stem(table.headers[rater]) == "author"
    raise DataError(
        "doubtful_rater",
        "{source}: each item has only one {column}, so that column may describe the item and not say who rated. "
        "Name the rater's column with {rater}, or if there is none give {ignore}.",
        source=table.name,
        column=Ids.of("column", [table.headers[rater]]),
        rater=Option("rater", table.headers[others[0]] if len(others) == 1 else None),
        ignore=Option("ignore", table.headers[rater]),
    )


def _only(table: Table, role: str, matches: list[int]) -> list[int]:
    """Give the one column that could have a role, or none. If several could, ask."""
    if len(matches) > 1 and role != "rating":
        matches = [at for at in matches if not _is_measured(table, at)] or matches
    if len(matches) > 1:
        is_repeated = len({table.headers[at] for at in matches}) < len(matches)
        raise DataError(
            "ambiguous_column",
            "{source}: the {role} could be in column {headers}. Say which with {option}.",
            source=table.name,
            role=role,
            headers=quoted_list((table.headers[at] for at in matches), last="or"),
            option=Option(role, place_of(table, matches[0]) if is_repeated else None),
        )
    return matches


def _is_measured(table: Table, at: int) -> bool:
    """Say whether a column holds only numbers of which some are negative or fractions, as ids do not."""
    cells = table.peek(at)
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return False
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers.null_count() == cells.null_count() and bool(((numbers < 0) | (numbers % 1 > 0)).any())


def _columns_taken(headers: dict[str, str]) -> Message:
    each = (
        Message("column_taken", "{column} as the {role}", column=Ids.of("column", [header]), role=role)
        for role, header in headers.items()
    )
    return Message("columns_taken", "Columns taken: {columns}.", columns=joined("list", each, ", "))


def _what_is_lacking(sample: Sample, found: dict[str, list[int]], lacking: list[str]) -> Message:
    """Say which columns were not found, with advice for each kind of table that this could be."""
    table = sample.table
    sentences = [
        Message(
            "columns_not_found",
            "{source}: found no {roles} column among {columns}. Name {them} with {options}.",
            source=table.name,
            roles=" or ".join(lacking),
            columns=column_list(table.headers),
            them="them" if len(lacking) > 1 else "it",
            options=joined("list", map(Option, lacking), " and "),
        )
    ]
    if found["rater"] and found["item"]:
        sentences.append(Message("advice", "To average several criteria, name each with {--rating}."))
    if not (found["rater"] and found["item"]) or len(table.headers) > _WIDEST_PLAIN_TABLE:
        sentences.append(Message("advice", "If each column is a rater or an item, {ask}", ask=ASK_FOR_ROWS))
        if worded := sample.sharing_words(list(range(len(table.headers)))):
            words = quoted_list(dict.fromkeys(text for at in worded for text in sample.texts(at)), most=MOST_WORDS)
            template = "If {words} are the marks, also give {--labels} for each, in the form WORD=NUMBER."
            sentences.append(Message("advice", template, words=words))
    if not table.is_typed and not any(found.values()):
        sentences.append(
            Message(
                "advice",
                "If that line is a rating and no header, name the columns with {option}.",
                option=Option("columns", "rater,item,rating"),
            )
        )
    return joined("columns_not_found", sentences)
