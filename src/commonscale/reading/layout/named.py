"""Finds the columns that the options name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from commonscale.core.errors import DataError, OptionError
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Option, Quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import as_number, is_number
from commonscale.reading.wording import column_list


@dataclass(frozen=True)
class NamedColumns:
    """The positions of the columns that the user gave each role, and of those that are still free."""

    rater: list[int]
    item: list[int]
    group: list[int]
    criteria: dict[int, float]
    """The columns of ratings, with their weights."""
    free: list[int]

    @classmethod
    def of(cls, table: Table, options: ReadingOptions) -> Self:
        criteria = _criteria(table, options.rating)
        rater, item, group = (_positions(table, getattr(options, name), name) for name in ("rater", "item", "by"))
        taken = [*rater, *item, *group, *criteria]
        if twice := [table.headers[at] for at in taken if taken.count(at) > 1]:
            raise OptionError(
                "column_named_twice",
                "The column {column} is named for two purposes. Each needs its own column.",
                column=Ids.of("column", twice[:1]),
            )
        return cls(rater, item, group, criteria, [at for at in range(len(table.headers)) if at not in taken])


def _positions(table: Table, names: Any, option: str) -> list[int]:
    return [] if names is None else [_position(table, name, option) for name in _listed(names)]


def _listed(names: Any) -> list[str]:
    return list(map(str, names if isinstance(names, list | tuple) else [names]))


def _position(table: Table, name: str, option: str) -> int:
    """Find a column by its exact header, or else by one that differs only in case, padding or the form of accents."""
    matches = table.positions_by_header.get(name) or [
        at for at, header in enumerate(table.headers) if key_of(header).casefold() == key_of(name).casefold()
    ]
    if len(matches) != 1:
        raise DataError(
            "ambiguous_column" if matches else "no_such_column",
            "{source} has {how_many} column {name}, which {option} names. Its columns are {columns}.",
            source=table.name,
            how_many="more than one" if matches else "no",
            name=Quoted(name),
            option=Option(option),
            columns=column_list(table.headers),
        )
    return matches[0]


def _criteria(table: Table, rating: Any) -> dict[int, float]:
    """Give the weight of each column that `rating=` names: a name, `name=weight`, a list of those, or a mapping."""
    if rating is None:
        return {}
    if isinstance(rating, Mapping):
        pairs = [(str(name), str(weight)) for name, weight in rating.items()]
    else:
        pairs = [_name_and_weight(table, text) for text in _listed(rating)]
    for name, weight in pairs:
        if not is_number(weight) or as_number(weight) <= 0:
            raise OptionError(
                "bad_weight",
                "The weight of {column} must be a number above 0, not {weight}.",
                column=Ids.of("column", [name]),
                weight=Quoted(weight),
            )
    return {_position(table, name, "rating"): as_number(weight) for name, weight in pairs}


def _name_and_weight(table: Table, text: str) -> tuple[str, str]:
    name, equals, weight = text.rpartition("=")
    return (name, weight) if equals and text not in table.positions_by_header else (text, "1")
