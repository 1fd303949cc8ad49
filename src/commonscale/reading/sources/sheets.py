"""Makes a table of one sheet of a workbook."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count, quoted
from commonscale.core.messages import Message, Option, Quoted
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.cell_faults import Fault
from commonscale.reading.sources.heading import Heading, find_heading
from commonscale.reading.sources.table import SAMPLE_ROWS, Table, Task, frame_reader
from commonscale.reading.vocabulary.cells import is_blank
from commonscale.reading.vocabulary.headers import STATISTIC_LABEL, TOTAL_LABEL, count_roles, role_of


class Sheet(NamedTuple):
    """A sheet with all its cells as text."""

    title: str
    is_visible: bool
    cells: pl.DataFrame
    faults: list[Fault]
    """These are blank in `cells`."""
    filled: pl.DataFrame | None
    """Where cells are merged down: the sheet with their values in each of their rows."""


def sheet_table(sheet: Sheet, name: str, options: ReadingOptions) -> Table:
    """Find a sheet's header. A fault is an error once its column is read, so that one in a side column does no harm."""
    cells, name = sheet.cells, f"{name}, sheet {quoted(sheet.title)}"

    def heading_of(cells: pl.DataFrame) -> Heading:
        return find_heading([list(row) for row in cells.head(SAMPLE_ROWS).fill_null("").rows()], name, options)

    heading = heading_of(cells)
    if sheet.filled is not None:  # a header's merged cells stay as they are, since its blanks show its shape
        cells = pl.concat([cells[: heading.first_row], sheet.filled[heading.first_row :]])
        heading = heading_of(cells)
    first, headers = heading.first_row + 1, heading.headers
    faults, in_totals = _faults_in_table(sheet, headers, heading.first_row - heading.has_header, options)
    read_cells = frame_reader(cells[heading.first_row :], first)

    def read(wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        for fault in faults:
            if fault.column in wanted:
                raise fault_error(fault, name, headers[fault.column])
        return read_cells(wanted, numeric)

    notes = heading.notes
    if in_totals:
        template = "Took {how_many} with an error or no stored value as blank, in rows or columns of totals."
        notes += (Message("faulty_totals", template, how_many=count(in_totals, "cell")),)
    return Table(
        name,
        headers,
        heading.peek,
        read,
        first_number=first,
        is_typed=False,
        has_header=heading.has_header,
        labels=heading.labels,
        codes=heading.codes,
        faulty={fault.column for fault in faults},
        notes=notes,
    )


def _faults_in_table(sheet: Sheet, headers: list[str], top: int, options: ReadingOptions) -> tuple[list[Fault], int]:
    """Give the faults that may hide a mark or an id, and count those in totals, such as the average of no marks."""
    if not sheet.faults:
        return [], 0
    missing = {word.strip().lower() for word in options.missing_marks}
    rating = column_names(options.rating)
    is_long = count_roles([header for header in headers if role_of(header) != "rating"]) == 2
    has_rating = bool(rating) or any(role_of(header) == "rating" for header in headers)
    # In a long table without another column of marks, one such as `Overall` is the marks.
    is_total = [is_total_label(header) and header not in rating and (has_rating or not is_long) for header in headers]
    labels = sheet.cells.select(pl.coalesce(pl.all())).to_series().to_list()
    faults = [
        fault
        for fault in sheet.faults
        if fault.row >= top and fault.column < len(headers)
        if not (fault.error and (is_blank(fault.error) or fault.error.lower() in missing))
        if labels[fault.row] is not None or not fault.error  # a formula that was filled down past the last row
    ]
    kept = [fault for fault in faults if not is_total[fault.column] and not is_total_label(labels[fault.row] or "")]
    return kept, len(faults) - len(kept)


def is_total_label(label: str) -> bool:
    return bool(re.match(TOTAL_LABEL, label) or re.match(STATISTIC_LABEL, label)) and role_of(label) != "rating"


def fault_error(fault: Fault, name: str, header: str) -> DataError:
    place = Message(
        "place",
        "{source}, {cell}, column {header}",
        source=name,
        cell=f"cell {fault.reference}" if fault.reference else f"row {fault.row + 1}",
        header=Quoted(header),
    )
    if not fault.error:
        return DataError(
            "formula_without_value",
            "{place}: the formula has no stored value. Open the workbook in Excel or LibreOffice, have it "
            "recalculated, and save it.",
            place=place,
        )
    return DataError(
        "error_cell",
        "{place}: {error} is an error, and not a number. Correct it, or if it means 'not rated' give {option}.",
        place=place,
        error=Quoted(fault.error),
        option=Option("missing", fault.error),
    )
