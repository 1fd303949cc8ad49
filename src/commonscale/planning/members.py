"""Makes a roster's tables of items and of raters from a chair's lists."""

from collections.abc import Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.ids import keys_of
from commonscale.core.messages import Ids, Message, Option, Quoted
from commonscale.core.roster import TRACK_SEPARATOR
from commonscale.planning.headers import Role, columns_about, id_columns, is_about, is_known, is_name, name_part
from commonscale.planning.lists import load
from commonscale.planning.names import Directory
from commonscale.reading.vocabulary.headers import role_of

_EVERY_TRACK = r"(?i)^(all|any|\*|all tracks)$"
_MOST_COLUMNS_NAMED = 12


class Members(NamedTuple):
    """The items or the raters of a panel."""

    table: pl.DataFrame
    """As a `Roster` has it."""
    given: pl.DataFrame
    """The same rows with all their columns, as the chair listed them."""
    directory: Directory
    notes: list[Message]

    @classmethod
    def of(cls, table: pl.DataFrame, role: Role) -> "Members":
        """Take a table that a roster holds already."""
        return cls(table, pl.DataFrame(), Directory(table[role], *table.select(pl.col("^title$"))), [])


def read_items(source: Any, keep: list[str]) -> Members:
    """Read the items. Raters see only titles, tracks, links and the like, and the columns in `keep`."""
    given, names, notes = _read(source, "item", "title")
    others = [name for name in given.columns if name != names[0]]
    public = [name for name in others if not is_about(name, "author") and not is_about(name, "email")]
    titles = [name for name in [*columns_about(public, "title"), *names] if name in public]
    titles = [name for name in titles if keys_of(given[name]).str.contains(r"\p{L}").any()][:1]
    if unknown := [name for name in keep if name not in given.columns]:
        raise DataError(
            "no_such_column",
            "{--keep} names {column}, and {--items} has only {columns}.",
            column=Quoted(unknown[0]),
            columns=Ids.of("column", given.columns, most=_MOST_COLUMNS_NAMED),
        )
    tracks = columns_about(others, "track")
    shown = [name for name in others if name in keep or (name in public and is_about(name, "shown"))]
    columns = [given[names[0]].alias("item"), *(_as_text(given[name]).alias("title") for name in titles)]
    columns += _tracks(given, tracks)
    columns += [_as_text(given[name]) for name in shown if name not in (*titles, *tracks, "title", "track")]
    return Members(pl.DataFrame(columns), given, Directory(*(given[name] for name in names)), notes)


def read_raters(source: Any) -> Members:
    """Read the raters, with their tracks and capacities."""
    given, names, notes = _read(source, "rater", "track")
    ids, others = given[names[0]].alias("rater"), [name for name in given.columns if name not in names]
    columns = [ids, *_tracks(given, columns_about(others, "track"))]
    columns += [capacities(given[name], ids) for name in columns_about(others, "capacity")[:1]]
    used = [name for topic in ("track", "conflict") for name in columns_about(others, topic)]
    used += columns_about(others, "capacity")[:1]
    if unused := [name for name in others if not (name in used or name_part(name) or role_of(name) == "item")]:
        template = "In {--raters}, {columns} had no effect. Those that do are 'track', 'capacity' and 'conflicts'."
        notes.append(Message("unused_columns", template, columns=Ids.of("column", unused)))
    return Members(pl.DataFrame(columns), given, Directory(*(given[name] for name in names)), notes)


def capacities(cells: pl.Series, raters: pl.Series) -> pl.Series:
    """Read each rater's capacity. A blank sets no limit."""
    text = keys_of(cells)
    numbers = text.cast(pl.Float64, strict=False)
    is_sound = (text == "") | ((numbers >= 0) & (numbers % 1 == 0)).fill_null(False)
    if not is_sound.all():
        raise DataError(
            "bad_capacity",
            "The capacity of {rater} must be a whole number from 0, or blank for no limit, not {value}.",
            rater=Ids.of("rater", raters.filter(~is_sound)[:1]),
            value=Quoted(text.filter(~is_sound)[0]),
        )
    return numbers.cast(pl.Int64, strict=False).alias("capacity")


def _read(source: Any, role: Role, second: str) -> tuple[pl.DataFrame, list[str], list[Message]]:
    """Give a list's rows, the columns that name them with the ids first, and notes on how it was read.

    `second` is what the values of a dict of ids are, or the second of each pair, unless they are numbers.
    """
    option, notes = Option(f"{role}s"), []
    if isinstance(source, Mapping) and not _holds_columns(source):
        if all(isinstance(value, Mapping) for value in source.values()):
            source = [{role: key, **value} for key, value in source.items()]
        else:
            is_capacity = role == "rater" and any(isinstance(value, Real) for value in source.values())
            source = {role: list(source), "capacity" if is_capacity else second: list(source.values())}
    rows, has_header = load(source, option.name)
    if rows.is_empty():
        raise DataError("empty_list", "{option} lists no {role}s.", option=option, role=role)
    if not has_header:
        rows = rows.select(column for column in rows if column.count())
        if rows.width > 1:
            raise DataError(
                "list_without_header",
                "{option} has several columns, and no header that is known. Head the column of ids '{role}'.",
                option=option,
                role=role,
            )
        rows = rows.to_series().to_frame(role)
        if isinstance(source, str | PathLike):
            template = "{option} has no header that is known, so its first line, {first}, is one of the {role}s."
            notes.append(
                Message("list_without_header", template, option=option, first=Ids.of(role, rows[role][:1]), role=role)
            )
    parts = {name_part(name): name for name in rows.columns}
    if role == "rater" and {"first", "last"} <= parts.keys() and not any(map(is_name, rows.columns)):
        whole = pl.concat_str(parts["first"], parts["last"], separator=" ", ignore_nulls=True)
        rows = rows.with_columns(name=whole)
    names = id_columns(rows.columns, role) or rows.columns[:1]
    _check_ids(rows[names[0]], role)
    return rows, names, notes


def _holds_columns(source: Mapping[Any, Any]) -> bool:
    """Tell `{"rater": [...], "track": [...]}` from `{"Ann": ["Web", "Data"]}`."""
    are_lists = all(isinstance(each, Iterable) and not isinstance(each, str | Mapping) for each in source.values())
    return are_lists and any(is_known(str(key)) for key in source)


def _check_ids(ids: pl.Series, role: Role) -> None:
    keys, about = keys_of(ids), {"option": Option(f"{role}s"), "column": Quoted(ids.name), "role": role}
    if len(blank := (keys == "").arg_true()):
        template = "In {option}, {role} number {position} has nothing under {column}."
        raise DataError("blank_listed_id", template, position=blank[0] + 1, **about)
    if len(twice := ids.filter(keys.is_duplicated()).unique(maintain_order=True)):
        template = "{option} has {ids} twice under {column}. Give each {role} one row, with an id of its own."
        raise DataError("repeated_listed_id", template, ids=Ids.of(role, twice), **about)


def _tracks(given: pl.DataFrame, names: list[str]) -> list[pl.Series]:
    """Give the column `track`, with several in a cell parted as a roster has them, or no column."""
    if not names:
        return []
    tracks = pl.concat_list(pl.lit(keys_of(given[name])).str.extract_all(r"[^;,|\n]+") for name in names)
    tracks = tracks.list.eval(pl.element().str.strip_chars().filter(pl.element().str.strip_chars() != ""))
    text = pl.select(tracks.list.join(TRACK_SEPARATOR)).to_series()
    return [text.str.replace(_EVERY_TRACK, "").replace("", None).alias("track")]


def _as_text(column: pl.Series) -> pl.Series:
    return keys_of(column).replace("", None)
