"""Finds the columns, and lists the ids, that the options name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from commonscale.core.errors import DataError, OptionError
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Option, Quoted
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import as_number, is_number
from commonscale.reading.vocabulary.headers import IdRole, split_header
from commonscale.reading.wording import column_list


@dataclass(frozen=True)
class NamedColumns:
    """The positions of the columns that the user gave each role, and of those that are still free."""

    rater: list[int]
    item: list[int]
    group: list[int]
    context: list[int]
    criteria: dict[int, float]
    """The columns of ratings, with their weights."""
    free: list[int]
    parts: dict[str, float]
    """The weight of each name in `rating=` that is a part of headers, as `Impact` is of `Team A [Impact]`."""

    @classmethod
    def of(cls, table: Table, options: ReadingOptions) -> Self:
        criteria, parts = _criteria(table, options.rating)
        ignored = [at for name in column_names(options.ignore) for at in all_named(table, name, "ignore")]
        criteria = {at: weight for at, weight in criteria.items() if not (parts and at in ignored)}
        names = "rater", "item", "by", "context"
        rater, item, group, context = (_positions(table, getattr(options, name), name) for name in names)
        weight = _positions(table, options.weight, "weight")
        criteria = {at: share for at, share in criteria.items() if not (parts and at in weight)}
        taken = [*rater, *item, *group, *context, *criteria, *{*ignored, *weight}]
        if twice := [table.headers[at] for at in taken if taken.count(at) > 1]:
            raise OptionError(
                "column_named_twice",
                "The column {column} is named for two purposes. Each needs its own column.",
                column=Ids.of("column", twice[:1]),
            )
        aside = {*taken, *(at for name in column_names(options.time) for at in _matches(table, name))}
        free = [at for at in range(len(table.headers)) if at not in aside]
        return cls(rater, item, group, context, criteria, free, parts)

    @property
    def settings(self) -> dict[IdRole, list[int]]:
        """The columns of ids that say where a rating was given, which any layout may have."""
        return {"group": self.group, "context": self.context}


def weight_column(table: Table, options: ReadingOptions) -> int | None:
    return None if options.weight is None else position(table, options.weight, "weight")


def excluded_keys(options: ReadingOptions, role: IdRole) -> list[str]:
    """List the raters or items that are to be left out, whether the option gives none, one or several."""
    given: Any = getattr(options, f"exclude_{role}s")
    if given is None:
        return []
    is_one = isinstance(given, str) or not np.iterable(given)
    return list(dict.fromkeys(map(key_of, [given] if is_one else given)))


def position(table: Table, name: str, option: str) -> int:
    """Find the one column that an option names."""
    matches = all_named(table, name, option)
    if len(matches) > 1:
        raise DataError(
            "ambiguous_column",
            "{source} has more than one column {name}, which {option} names. Name one by its place, as in {example}.",
            source=table.name,
            name=Quoted(name),
            option=Option(option),
            example=Option(option, place_of(table, matches[0])),
        )
    return matches[0]


def place_of(table: Table, at: int) -> str:
    """Give the name by which an option can refer to a column's place, counted from 1."""
    return f"#{at + 1}" if str(at + 1) in table.positions_by_header else str(at + 1)


def _positions(table: Table, names: Any, option: str) -> list[int]:
    return [position(table, name, option) for name in column_names(names)]


def has_column(table: Table, name: str) -> bool:
    return bool(_matches(table, name) or _with_part(table, name))


def all_named(table: Table, name: str, option: str) -> list[int]:
    if matches := _matches(table, name) or _with_part(table, name):
        return matches
    raise DataError(
        "no_such_column",
        "{source} has no column {name}, which {option} names. Its columns are {columns}.",
        source=table.name,
        name=Quoted(name),
        option=Option(option),
        columns=column_list(table.headers),
    )


def _matches(table: Table, name: str) -> list[int]:
    """Find columns by their exact header, or one that differs only in case, padding or accents' form.

    Failing that, a name may be a survey's code for a column, or its place.
    """
    matches = table.positions_by_header.get(name) or [
        at for at, header in enumerate(table.headers) if folded(header) == folded(name)
    ]
    matches = matches or [
        at for at, code in enumerate(table.codes[: len(table.headers)]) if code and folded(code) == folded(name)
    ]
    place = name.removeprefix("#")
    return matches or ([int(place) - 1] if place.isdecimal() and 0 < int(place) <= len(table.headers) else [])


def _with_part(table: Table, name: str) -> list[int]:
    """Find the columns of whose header a name is one part. `score` is not taken to mean `old_score`."""
    return [
        at
        for at, header in enumerate(table.headers)
        if (parts := split_header(header)) and folded(name) in map(folded, parts) and header != "_".join(parts)
    ]


def folded(name: str) -> str:
    """Give the form in which names of columns are compared."""
    return key_of(name).casefold()


def _criteria(table: Table, rating: Any) -> tuple[dict[int, float], dict[str, float]]:
    """Weigh the columns, and parts of headers, in `rating=`: a name, `name=weight`, a list of those, or a mapping."""
    if rating is None:
        return {}, {}
    if isinstance(rating, Mapping):
        pairs = [(str(name), str(weight)) for name, weight in rating.items()]
    else:
        pairs = [_name_and_weight(table, text) for text in column_names(rating)]
    for name, weight in pairs:
        if not is_number(weight) or as_number(weight) <= 0:
            raise OptionError(
                "bad_weight",
                "The weight of {column} must be a number above 0, not {weight}.",
                column=Ids.of("column", [name]),
                weight=Quoted(weight),
            )
    criteria: dict[int, float] = {}
    parts: dict[str, float] = {}
    for name, weight in pairs:
        if not _matches(table, name) and (columns := _with_part(table, name)):
            parts[folded(name)] = as_number(weight)
        else:
            columns = [position(table, name, "rating")]
        criteria |= dict.fromkeys(columns, as_number(weight))
    return criteria, parts


def _name_and_weight(table: Table, text: str) -> tuple[str, str]:
    name, equals, weight = text.rpartition("=")
    return (name, weight) if equals and text not in table.positions_by_header else (text, "1")
