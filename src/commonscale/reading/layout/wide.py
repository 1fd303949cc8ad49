"""Tables with a row for each rater and a column for each item, or the reverse."""

from collections.abc import Iterator

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.messages import Ids, Message, Option, joined
from commonscale.reading.layout.column_ids import ColumnIds, column_ids
from commonscale.reading.layout.margins import total_rows
from commonscale.reading.layout.misfits import ask_about, find_misfits
from commonscale.reading.layout.named import NamedColumns, folded
from commonscale.reading.layout.odd_rows import check_outer_rows
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.row_ids import all_differ, respondent_column, row_id_column
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import (
    IdRole,
    is_criterion,
    is_form,
    is_metadata,
    is_prompt,
    role_asked_for,
    role_of,
    split_header,
    stem,
)
from commonscale.reading.wording import MOST_CHOICES_SHOWN, column_list, quoted_list

_FEWEST_COLUMNS = 3  # the ids and two columns of ratings

ASK_FOR_ROWS = Message(
    "ask_for_rows",
    "say what a row is, with {raters} or {items}.",
    raters=Option("rows", "raters"),
    items=Option("rows", "items"),
)


def evident_row_role(sample: Sample, named: NamedColumns) -> IdRole | None:
    """Say what a row is, if the table is plainly a wide one."""
    table = sample.table
    free = sorted([*named.free, *named.criteria])
    candidates = [at for at in free if not is_metadata(table.headers[at])]
    if named.rater or named.item or len(candidates) < _FEWEST_COLUMNS - 1:
        return None
    # Under `candidate`, the headers `Judge 1` and `Reviewer 2` are raters; under `judge`, a column `team` is the item.
    roles = {at: _role(table.headers[at]) for at in candidates}
    if {"rater", "item"} <= set(roles.values()) and not _only_marks_repeat(sample, roles):
        return None
    textual = [at for at in candidates if not sample.holds_marks(at)]
    id_column, along = _id_column(sample, named, roles, textual)
    if along not in ("rater", "item") or not all_differ(table, [id_column, *named.group]):
        return None
    if named.criteria:  # beside an item, whole columns are its criteria, unless the options speak of raters
        are_criteria = along == "item" and not named.parts and sample.options.exclude_raters is None
        return None if are_criteria or len(named.criteria) < 2 else _as_role(along)
    roles.pop(id_column, None)
    numeric = [at for at in roles if at not in textual]
    has_text = any(at != id_column and sample.texts(at) for at in textual)
    if along == "rater" and has_text and _are_criteria([table.headers[at] for at in numeric]):
        return None  # the text may name the item
    rating = [table.headers[at] for at, role in roles.items() if role == "rating"]
    if rating and not (len(rating) == len(numeric) > 1 and len(set(rating)) == 1):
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
    return _as_role(along) if len(numeric) > 1 else None


def _are_criteria(headers: list[str]) -> bool:
    """Say whether most of some headers name a criterion, and none names an item beside it."""
    parts = [split_header(header) or ("", header) for header in headers]
    criteria = [name for _, name in parts if is_criterion(name) and not is_prompt(name)]
    return len({name.split()[0] for name in criteria}) == len(criteria) > len(headers) / 2


def _as_role(along: str) -> IdRole:
    return "rater" if along == "rater" else "item"


def _role(header: str) -> str | None:
    """Give a header's role. One such as `Score [Team A]` is a row of a form's grid, and has none."""
    role = role_of(header) or role_asked_for(header)
    return None if role == "rating" and (header.endswith("]") or not role_of(header)) else role


def _only_marks_repeat(sample: Sample, roles: dict[int, str | None]) -> bool:
    """Say whether each column that is headed as the rater has the same header, and holds numbers."""
    raters = [at for at, role in roles.items() if role == "rater"]
    is_repeated = len(raters) > 1 and len({sample.table.headers[at] for at in raters}) == 1
    return is_repeated and all(map(sample.holds_marks, raters))


def _id_column(
    sample: Sample, named: NamedColumns, roles: dict[int, str | None], textual: list[int]
) -> tuple[int, str | None]:
    """Give the column that would name the rows, and the role that its header suggests."""
    table, first = sample.table, next(iter(roles))
    at = textual[0] if len(textual) == 1 and not roles[first] else first
    if roles[at]:
        return at, roles[at]
    if is_form(table.headers) and "item" not in roles.values():
        raters = [at for at, role in roles.items() if role == "rater"] or respondent_column(table, named.free)
        # Any other short answer could name the item, and the columns would then be criteria.
        if raters and (len(sample.texts(raters[0])) > 1):
            return raters[0], "rater"
    is_title = stem(table.headers[at]) == "title" and not any(
        role_of(table.headers[other], possible=True) in ("rater", "rating") for other in roles
    )
    return at, "item" if is_title and "rater" not in roles.values() else None


def wide_layout(sample: Sample, named: NamedColumns, along: IdRole) -> Layout:
    """Lay out a table each of whose rows is one `along`."""
    table = sample.table
    across: IdRole = "item" if along == "rater" else "rater"
    sample.options.refuse(across, because=f"to a table whose rows are {along}s")
    row_ids = (named.rater if along == "rater" else named.item) or row_id_column(sample, along, named.free)
    free = [at for at in named.free if at not in row_ids]
    notes: list[Message]
    if named.criteria:
        ratings, notes = sorted(named.criteria), []
    elif table.has_header:
        ratings, notes = _columns_of_marks(sample, free, row_ids, along, across)
    else:
        ratings, notes = free, []
    if not ratings:
        raise DataError(
            "no_rating_columns",
            "{source} has no column of marks among {columns}. "
            "If the marks are words, give their numbers with {--labels}.",
            source=table.name,
            columns=column_list(table.headers),
        )
    if len(row_ids) == 1:
        notes += check_outer_rows(sample, row_ids[0], ratings, along)
    found = column_ids(table, named, ratings, across)
    criteria = list(dict.fromkeys(found.criteria))
    if not criteria and len(set(named.criteria.values())) > 1:
        raise OptionError(
            "option_does_not_apply",
            "Weights in {--rating} apply to criteria, and here each column is one {across}.",
            across=across,
        )
    ids: dict[IdRole, list[int]] = {along: row_ids, "group": named.group}
    return Layout(
        {role: columns for role, columns in ids.items() if columns},
        ratings,
        [named.parts.get(folded(criterion), 1.0) for criterion in criteria],
        across,
        (joined("wide_layout", _what_was_taken(sample, row_ids, ratings, found, along, across)), *notes),
        found.ids,
        [criteria.index(criterion) for criterion in found.criteria],
    )


def _columns_of_marks(
    sample: Sample, free: list[int], row_ids: list[int], along: IdRole, across: IdRole
) -> tuple[list[int], list[Message]]:
    """Pick the columns of marks, and give a note on the others. Totals are read, and left out later."""
    headers = sample.table.headers
    numeric = [at for at in free if sample.holds_marks(at)]
    _check_one_table(sample, free, row_ids, along)
    # Beside other columns, several that are all called `Judge` more likely say who judged.
    repeated = [at for at in numeric if len(sample.table.positions_by_header[headers[at]]) > 1]
    repeated = [at for at in repeated if role_of(headers[at]) == across]
    misfits = find_misfits(sample, sorted(set(numeric) - set(repeated)), across)
    ratings = sorted(set(numeric) - set(misfits.plain))
    if doubtful := (repeated if len(repeated) < len(ratings) else []) + misfits.doubtful:
        raise ask_about(sample, doubtful, along)
    notes = []
    empty = {at for at in misfits.plain if not sample.texts(at)}
    if unused := [headers[at] for at in sorted(set(free) - set(numeric) | empty) if headers[at]]:
        notes.append(
            Message(
                "columns_left_out", "Columns that hold no marks were left out: {headers}.", headers=quoted_list(unused)
            )
        )
    if unlike := [headers[at] or f"column {at + 1}" for at in misfits.plain if at not in empty]:
        notes.append(
            Message(
                "misfits_left_out",
                "Columns that do not fit the marks in the others were left out: {headers}. "
                "To choose the columns, give {rows} and {--rating}.",
                headers=quoted_list(unlike, most=MOST_CHOICES_SHOWN),
                rows=Option("rows", f"{along}s"),
            )
        )
    return ratings, notes


def _check_one_table(sample: Sample, free: list[int], row_ids: list[int], along: IdRole) -> None:
    """Refuse tables that stand side by side, unless their rows match. Marks would go to the wrong row's name."""
    table = sample.table
    for first in row_ids:
        for at in table.positions_by_header[table.headers[first]]:
            if at in free and table.headers[at] and not table.peek(at).equals(table.peek(first)):
                raise DataError(
                    "side_by_side",
                    "{source} has a second column {column} at place {place}, with other {along}s. If these are tables "
                    "side by side, put one below the other, or read one by naming its columns' places with {--rating} "
                    "and {option}, and {rows}.",
                    source=table.name,
                    column=Ids.of("column", [table.headers[at]]),
                    place=at + 1,
                    along=along,
                    option=Option(along),
                    rows=Option("rows", f"{along}s"),
                )


def _what_was_taken(
    sample: Sample, row_ids: list[int], ratings: list[int], found: ColumnIds, along: IdRole, across: IdRole
) -> Iterator[Message]:
    table = sample.table
    # The headers are `Quoted`, since in a wide table they may be the raters' names.
    naming = (
        joined("row_ids", ["named in", quoted_list(table.headers[at] for at in row_ids)])
        if row_ids
        else table.row_naming
    )
    yield Message(
        "wide_layout",
        "Each row was taken as one {along}, {naming}, and each {columns} of marks as one {across}.",
        along=along,
        naming=naming,
        columns="group of columns" if found.criteria else "column",
        across=across,
    )
    if table.has_header:
        totals = set(total_rows(pl.Series(found.ids), sample.grid(ratings).T).tolist())
        names = dict.fromkeys(label for at, label in enumerate(found.ids) if at not in totals)
        ids = Ids.of(across, names, most=MOST_CHOICES_SHOWN)
        yield Message("columns_taken", "The {across}s are {ids}.", across=across, ids=ids)
    if found.criteria:
        criteria = quoted_list(dict.fromkeys(found.criteria))
        yield Message("criteria_taken", "The criteria {criteria} were averaged.", criteria=criteria)
