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
from commonscale.reading.layout.row_ids import all_differ, row_id_column
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import (
    IdRole,
    is_context,
    is_email,
    is_form,
    is_form_field,
    is_metadata,
    role_of,
    stem,
)
from commonscale.reading.wording import MOST_CHOICES_SHOWN, column_list, quoted_list


def wide_layout(sample: Sample, named: NamedColumns, along: IdRole) -> Layout:
    """Lay out a table each of whose rows is one `along`."""
    table = sample.table
    across: IdRole = "item" if along == "rater" else "rater"
    sample.options.refuse(across, because=f"to a table whose rows are {along}s")
    row_ids = (named.rater if along == "rater" else named.item) or _row_ids(sample, named, along)
    free = [at for at in named.free if at not in row_ids]
    if row_ids and (along == "item" or not all_differ(table, row_ids)):  # otherwise an item may be called `Prompt`
        free = [at for at in free if not is_context(table.headers[at])]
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
    ids: dict[IdRole, list[int]] = {along: row_ids, **named.settings}
    return Layout(
        {role: columns for role, columns in ids.items() if columns},
        ratings,
        [named.parts.get(folded(criterion), 1.0) for criterion in criteria],
        across,
        (joined("wide_layout", _what_was_taken(sample, row_ids, ratings, found, along, across)), *notes),
        found.ids,
        [criteria.index(criterion) for criterion in found.criteria],
    )


def _row_ids(sample: Sample, named: NamedColumns, along: IdRole) -> list[int]:
    """Find the column that names the rows. Marks in words are text too, and name nothing."""
    worded = sample.sharing_words(named.free)
    free = [at for at in named.free if at not in worded]
    others = [at for at in free if not is_context(sample.table.headers[at])]
    return row_id_column(sample, along, others) or row_id_column(sample, along, free)


def _columns_of_marks(
    sample: Sample, free: list[int], row_ids: list[int], along: IdRole, across: IdRole
) -> tuple[list[int], list[Message]]:
    """Pick the columns of marks, and give a note on the others. Totals are read, and left out later."""
    headers = sample.table.headers
    # Words that are not known yet are taken too, so that parsing lists them when it asks for their numbers.
    numeric = sample.sharing_words(free) or [at for at in free if sample.holds_marks(at)]
    if is_form(headers):
        numeric = [at for at in numeric if not _is_recorded_by_form(sample, at)]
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


def _is_recorded_by_form(sample: Sample, at: int) -> bool:
    """Say whether a form's column is no question. It has the software's name for it, and stands before the answers."""
    headers = sample.table.headers
    return all(
        is_form_field(header) or is_metadata(header) or is_email(header) or stem(header) == "name"
        for header in headers[: at + 1]
    )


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
