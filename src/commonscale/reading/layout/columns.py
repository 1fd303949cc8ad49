"""Works out what the columns of a table mean, and asks where that is not plain."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import flag, listing, quoted
from commonscale.reading.layout.names import SUMMARY, is_aside, is_row_number, role_of
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.numbers import holds_numbers, is_blank, is_number
from commonscale.reading.sources.table import Table

COLUMNS_TAKEN = "Columns taken:"


@dataclass(frozen=True)
class Layout:
    ids: dict[str, list[int]]
    """The columns for `rater`, `item` and `group`, as far as the table has them."""
    marks: list[int]
    weights: list[float]
    """In a long table: per column of marks, its weight."""
    across: str | None = None
    """In a wide table: whether the columns of marks are each a `rater` or an `item`."""
    notes: tuple[str, ...] = ()

    @property
    def along(self) -> str:
        return "item" if self.across == "rater" else "rater"


def find_layout(table: Table, options: ReadingOptions) -> Layout:
    weights = _criteria(table, options.rating)
    named = {
        "rater": _positions(table, options.rater, "rater"),
        "item": _positions(table, options.item, "item"),
        "group": _positions(table, options.by, "by"),
        "rating": list(weights),
    }
    taken = [position for positions in named.values() for position in positions]
    if len(set(taken)) < len(taken):
        twice = next(table.headers[position] for position in taken if taken.count(position) > 1)
        raise OptionError(f"The column {quoted(twice)} is named for two purposes. Each needs its own column.")
    free = [position for position in range(len(table.headers)) if position not in taken]
    if options.rows:
        return _wide(table, options, options.rows.removesuffix("s"), named, free)
    if not table.has_header:
        raise DataError(
            f"{table.name} has no header. If each line is one rating, name its columns in order, as in "
            f"{flag('columns', ','.join(_example_names(len(table.headers))))}. If it is a matrix, {_ASK_ROWS}"
        )
    if (along := _plain_rows(table, named, free)) is not None:
        return _wide(table, options, along, named, free)
    options.refuse("item_ids", "rater_ids", because="to a table with a row for each rating")
    return _long(table, named, free, list(weights.values()) or [1.0])


_ASK_ROWS = "say what a row is, with --rows raters or --rows items (rows= in Python)."


def _example_names(width: int) -> list[str]:
    return ["item", "rating"] if width < 3 else ["rater", "item", "rating", "other"][:width]


def _long(table: Table, named: dict[str, list[int]], free: list[int], weights: list[float]) -> Layout:
    found, free = dict(named), list(free)
    for possible in (False, True):
        for role in ("rating", "item", "rater"):
            matches = [at for at in free if not found[role] and role_of(table.headers[at], possible=possible) == role]
            if len(matches) > 1:
                names = listing((table.headers[at] for at in matches), last="or")
                raise DataError(f"{table.name}: the {role} could be in column {names}. Say which with {flag(role)}.")
            if matches:
                found[role] = matches
                free.remove(matches[0])
    free = [at for at in free if not is_aside(table.headers[at])]
    lacking = [role for role in ("item", "rating") if not found[role]]
    if len(lacking) == 1 and len(free) == 1 and (lacking == ["item"] or holds_numbers(table.peek(free[0]))):
        found[lacking.pop()] = [free.pop()]
    if lacking:
        raise DataError(_what_is_lacking(table, found, lacking))

    guessed = [
        (role, table.headers[found[role][0]]) for role in ("rater", "item", "rating") if found[role] != named[role]
    ]
    notes = []
    if any(role != header.casefold() for role, header in guessed):
        notes.append(f"{COLUMNS_TAKEN} {', '.join(f'{quoted(header)} as the {role}' for role, header in guessed)}.")
    if not found["rater"] and free:
        notes.append(
            f"No rater column was found, so personal scales are not corrected. If "
            f"{listing((table.headers[at] for at in free), last='or')} says who rated, name it with {flag('rater')}."
        )
    marks = found.pop("rating")
    return Layout({role: columns for role, columns in found.items() if columns}, marks, weights, notes=tuple(notes))


def _what_is_lacking(table: Table, found: dict[str, list[int]], lacking: list[str]) -> str:
    message = (
        f"{table.name}: found no {' or '.join(lacking)} column among {listing(table.headers, most=12)}. "
        f"Name {'them' if len(lacking) > 1 else 'it'} with {' and '.join(map(flag, lacking))}."
    )
    if found["rater"] and found["item"]:
        return f"{message} Repeat --rating to average several criteria."
    message += f" If each column is a rater or an item, {_ASK_ROWS}"
    if not table.is_typed and not any(found.values()):
        message += (
            f" If that line is a rating and no header, name the columns with {flag('columns', 'rater,item,rating')}."
        )
    return message


def _plain_rows(table: Table, named: dict[str, list[int]], free: list[int]) -> str | None:
    """What a row is, if the table is plainly a wide one."""
    telling = [at for at in free if not is_aside(table.headers[at])]
    if named["rater"] or named["item"] or named["rating"] or len(telling) < 3:
        return None
    words = [at for at in telling if not holds_numbers(table.peek(at))]
    first = words[0] if len(words) == 1 and not role_of(table.headers[telling[0]]) else telling[0]
    rest = [at for at in telling if at != first]
    along = role_of(table.headers[first])
    if along not in ("rater", "item") or not _all_differ(table, [first, *named["group"]]):
        return None
    # Under `candidate`, the headers `Judge 1` and `Reviewer` are raters; under `judge`, a column `team` is the item.
    roles = {at: role_of(table.headers[at]) for at in rest}
    if {"rater", "item"} - {along} & set(roles.values()):
        return None
    numeric = [at for at in rest if holds_numbers(table.peek(at))]
    if rating := [at for at in rest if roles[at] == "rating"]:
        if along == "item" and len(numeric) > 2:
            raise DataError(
                f"{table.name}: the marks could be in {quoted(table.headers[rating[0]])} alone, or in a column for "
                f"each rater. Give {flag('rating')} for the first, or {flag('rows', 'items')} for the second."
            )
        return None
    return along if len(numeric) > 1 else None


def _wide(table: Table, options: ReadingOptions, along: str, named: dict[str, list[int]], free: list[int]) -> Layout:
    across = "item" if along == "rater" else "rater"
    options.refuse(across, "rating", because=f"to a table whose rows are {along}s")
    row_ids = named[along] or _row_id_column(table, along, free)
    free = [at for at in free if at not in row_ids]
    marks = [at for at in free if not table.has_header or _holds_marks(table, at)]
    if not marks:
        raise DataError(f"{table.name} has no column of marks among {listing(table.headers, most=12)}.")
    source = f"named in {listing(table.headers[at] for at in row_ids)}" if row_ids else "numbered from 0"
    notes = [f"Each row was taken as one {along}, {source}, and each column of marks as one {across}."]
    if aside := [table.headers[at] for at in sorted(set(free) - set(marks)) if table.headers[at]]:
        notes.append(f"Columns that hold no marks were left out: {listing(aside)}.")
    ids = {role: columns for role, columns in ((along, row_ids), ("group", named["group"])) if columns}
    return Layout(ids, marks, [], across, tuple(notes))


def _holds_marks(table: Table, at: int) -> bool:
    header = table.headers[at]
    return (not is_aside(header) or bool(re.match(SUMMARY, header))) and holds_numbers(table.peek(at))


def _row_id_column(table: Table, along: str, free: list[int]) -> list[int]:
    if len(named := [at for at in free if role_of(table.headers[at]) == along]) == 1:
        return named
    for at in free[:3]:
        header = table.headers[at]
        if role_of(header) == along or (not holds_numbers(table.peek(at)) and (not is_aside(header) or not header)):
            return [at]
        if not is_aside(header):
            break
    first = table.peek(free[0])
    if not table.has_header:
        return []
    if is_row_number(table.headers[free[0]]) or role_of(table.headers[free[0]], possible=True) in ("rater", "item"):
        return free[:1]
    cells = [str(cell) for cell in first if not is_blank(None if cell is None else str(cell))]
    counts_up = len(cells) > 2 and all(map(str.isdigit, cells)) and (np.diff(np.array(cells, float)) == 1).all()
    return free[:1] if counts_up or not all(map(is_number, cells)) or role_of(table.headers[free[0]]) else []


def _all_differ(table: Table, columns: list[int]) -> bool:
    rows = [row for row in zip(*map(table.peek, columns), strict=True) if row[0] not in (None, "")]
    return len(set(rows)) == len(rows)


def _positions(table: Table, names: Any, option: str) -> list[int]:
    if names is None:
        return []
    return [_position(table, str(name), option) for name in (names if isinstance(names, list | tuple) else [names])]


def _position(table: Table, name: str, option: str) -> int:
    matches = table.named.get(name) or [at for at, header in enumerate(table.headers) if same_name(header, name)]
    if len(matches) != 1:
        problem = "more than one" if matches else "no"
        raise DataError(
            f"{table.name} has {problem} column {quoted(name)}, which {flag(option)} names. "
            f"Its columns are {listing(table.headers, most=12)}."
        )
    return matches[0]


def same_name(header: str, name: str) -> bool:
    return normalize("NFC", header).strip().casefold() == normalize("NFC", name).strip().casefold()


def _criteria(table: Table, rating: Any) -> dict[int, float]:
    """The weight of each column that `rating=` names: a name, `name=weight`, a list of those, or a mapping."""
    if rating is None:
        return {}
    if isinstance(rating, Mapping):
        pairs = list(rating.items())
    else:
        names = map(str, rating if isinstance(rating, list | tuple) else [rating])
        pairs = [name.rsplit("=", 1) if "=" in name and name not in table.named else (name, 1) for name in names]  # type: ignore[misc]
    for name, weight in pairs:
        if not is_number(str(weight)) or not float(str(weight).replace(",", ".")) > 0:
            raise OptionError(f"The weight of {quoted(name)} must be a number above 0, not {quoted(weight)}.")
    return {_position(table, str(name), "rating"): float(str(weight).replace(",", ".")) for name, weight in pairs}
