"""Tables with a row for each rater and a column for each item, or the reverse."""

import re

import numpy as np

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option, joined
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import holds_numbers, is_blank, is_number
from commonscale.reading.vocabulary.headers import (
    TOTAL_LABEL,
    IdRole,
    is_metadata,
    is_row_number,
    role_of,
)
from commonscale.reading.wording import column_list, quoted_list

_FEWEST_COLUMNS = 3  # the ids and two columns of ratings
_COLUMNS_SEARCHED_FOR_IDS = 3

ASK_FOR_ROWS = Message(
    "ask_for_rows",
    "say what a row is, with {raters} or {items}.",
    raters=Option("rows", "raters"),
    items=Option("rows", "items"),
)


def evident_row_role(table: Table, named: NamedColumns) -> IdRole | None:
    """Say what a row is, if the table is plainly a wide one."""
    candidates = [at for at in named.free if not is_metadata(table.headers[at])]
    if named.rater or named.item or named.criteria or len(candidates) < _FEWEST_COLUMNS:
        return None
    textual = [at for at in candidates if not holds_numbers(table.peek(at))]
    id_column = textual[0] if len(textual) == 1 and not role_of(table.headers[candidates[0]]) else candidates[0]
    along = role_of(table.headers[id_column])
    if along not in ("rater", "item") or not _all_differ(table, [id_column, *named.group]):
        return None
    # Under `candidate`, the headers `Judge 1` and `Reviewer 2` are raters; under `judge`, a column `team` is the item.
    roles = {at: role_of(table.headers[at]) for at in candidates if at != id_column}
    if {"rater", "item"} - {along} & set(roles.values()):
        return None
    numeric = [at for at in roles if at not in textual]
    if rating := [table.headers[at] for at, role in roles.items() if role == "rating"]:
        if along == "item" and len(numeric) > 2:
            raise DataError(
                "ambiguous_layout",
                "{source}: the marks could be in {column} alone, or in a column for each rater. "
                "Give {--rating} for the first, or {rows} for the second.",
                source=table.name,
                column=Ids.of("column", rating[:1]),
                rows=Option("rows", "items"),
            )
        return None
    if len(numeric) < 2:
        return None
    return "rater" if along == "rater" else "item"


def wide_layout(table: Table, options: ReadingOptions, named: NamedColumns, along: IdRole) -> Layout:
    """Lay out a table each of whose rows is one `along`."""
    across: IdRole = "item" if along == "rater" else "rater"
    options.refuse(across, "rating", because=f"to a table whose rows are {along}s")
    row_ids = (named.rater if along == "rater" else named.item) or _row_id_column(table, along, named.free)
    free = [at for at in named.free if at not in row_ids]
    ratings = [at for at in free if not table.has_header or _holds_ratings(table, at)]
    if not ratings:
        raise DataError(
            "no_rating_columns",
            "{source} has no column of marks among {columns}.",
            source=table.name,
            columns=column_list(table.headers),
        )
    # The headers are `Quoted`, since in a wide table they may be the raters' names.
    naming = (
        joined("row_ids", ["named in", quoted_list(table.headers[at] for at in row_ids)])
        if row_ids
        else "numbered from 0"
    )
    notes = [
        Message(
            "wide_layout",
            "Each row was taken as one {along}, {naming}, and each column of marks as one {across}.",
            along=along,
            naming=naming,
            across=across,
        )
    ]
    if unused := [table.headers[at] for at in sorted(set(free) - set(ratings)) if table.headers[at]]:
        notes.append(
            Message(
                "columns_left_out", "Columns that hold no marks were left out: {headers}.", headers=quoted_list(unused)
            )
        )
    ids: dict[IdRole, list[int]] = {along: row_ids, "group": named.group}
    return Layout({role: columns for role, columns in ids.items() if columns}, ratings, [], across, tuple(notes))


def _holds_ratings(table: Table, at: int) -> bool:
    """Say whether to read a column as ratings. A column of totals is read, and left out later with a note."""
    header = table.headers[at]
    return (not is_metadata(header) or bool(re.match(TOTAL_LABEL, header))) and holds_numbers(table.peek(at))


def _row_id_column(table: Table, along: str, free: list[int]) -> list[int]:
    """Find the column that names the rows. Without one, the list is empty and the rows are numbered."""
    if len(named := [at for at in free if role_of(table.headers[at]) == along]) == 1:
        return named
    for at in free[:_COLUMNS_SEARCHED_FOR_IDS]:
        header = table.headers[at]
        if role_of(header) == along or (not holds_numbers(table.peek(at)) and (not is_metadata(header) or not header)):
            return [at]
        if not is_metadata(header):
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
    """Say whether no two sampled rows have the same ids in these columns."""
    rows = [row for row in zip(*map(table.peek, columns), strict=True) if row[0] not in (None, "")]
    return len(set(rows)) == len(rows)
