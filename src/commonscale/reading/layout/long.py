"""Tables with a row for each rating."""

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option, joined
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.wide import ASK_FOR_ROWS
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import holds_numbers
from commonscale.reading.vocabulary.headers import (
    IdRole,
    is_metadata,
    role_of,
)
from commonscale.reading.wording import column_list, quoted_list


def long_layout(table: Table, named: NamedColumns) -> Layout:
    """Find the columns that the options do not name: by a usual header, a vaguer one, or as the only one left."""
    given = {"rater": named.rater, "item": named.item, "rating": list(named.criteria)}
    found, free = dict(given), list(named.free)
    for possible in (False, True):
        for role in ("rating", "item", "rater"):
            if not found[role]:
                found[role] = _column_headed_as(table, role, free, possible)
                free = [at for at in free if at not in found[role]]
    free = [at for at in free if not is_metadata(table.headers[at])]
    lacking = [role for role in ("item", "rating") if not found[role]]
    if len(lacking) == 1 and len(free) == 1 and (lacking == ["item"] or holds_numbers(table.peek(free[0]))):
        found[lacking.pop()] = [free.pop()]
    if lacking:
        raise DataError(_what_is_lacking(table, found, lacking))

    guessed = {role: table.headers[found[role][0]] for role in found if found[role] != given[role]}
    notes = []
    if any(role != header.casefold() for role, header in guessed.items()):
        notes.append(_columns_taken(guessed))
    if not found["rater"] and free:
        notes.append(
            Message(
                "no_rater_column",
                "No rater column was found, so personal scales are not corrected. "
                "If {headers} says who rated, name it with {--rater}.",
                headers=quoted_list((table.headers[at] for at in free), last="or"),
            )
        )
    ids: dict[IdRole, list[int]] = {"rater": found["rater"], "item": found["item"], "group": named.group}
    weights = list(named.criteria.values()) or [1.0]
    return Layout(
        {role: columns for role, columns in ids.items() if columns}, found["rating"], weights, notes=tuple(notes)
    )


def _column_headed_as(table: Table, role: str, free: list[int], possible: bool) -> list[int]:
    """Give the one free column whose header suggests a role, or none. If several do, ask."""
    matches = [at for at in free if role_of(table.headers[at], possible=possible) == role]
    if len(matches) > 1:
        raise DataError(
            "ambiguous_column",
            "{source}: the {role} could be in column {headers}. Say which with {option}.",
            source=table.name,
            role=role,
            headers=quoted_list((table.headers[at] for at in matches), last="or"),
            option=Option(role),
        )
    return matches


def _columns_taken(headers: dict[str, str]) -> Message:
    each = (
        Message("column_taken", "{column} as the {role}", column=Ids.of("column", [header]), role=role)
        for role, header in headers.items()
    )
    return Message("columns_taken", "Columns taken: {columns}.", columns=joined("list", each, ", "))


def _what_is_lacking(table: Table, found: dict[str, list[int]], lacking: list[str]) -> Message:
    """Say which columns were not found, with advice for each kind of table that this could be."""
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
    else:
        sentences.append(Message("advice", "If each column is a rater or an item, {ask}", ask=ASK_FOR_ROWS))
    if not table.is_typed and not any(found.values()):
        sentences.append(
            Message(
                "advice",
                "If that line is a rating and no header, name the columns with {option}.",
                option=Option("columns", "rater,item,rating"),
            )
        )
    return joined("columns_not_found", sentences)
