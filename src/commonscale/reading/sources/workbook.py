"""Workbooks of Excel and LibreOffice."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable
from commonscale.core.messages import Message, Option, Quoted
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.cell_faults import (
    parser_faults,
    with_ods_faults_marked,
    with_xlsx_faults_marked,
    without_faults,
)
from commonscale.reading.sources.merged_cells import unmerged, with_merges_marked
from commonscale.reading.sources.reviews.sheets import ReviewFile
from commonscale.reading.sources.reviews.table import ReviewFiles
from commonscale.reading.sources.sheet_stacks import (
    SHEET_COLUMN,
    are_plainly_raters,
    names_sheet_column,
    stacked_sheets,
)
from commonscale.reading.sources.sheets import Sheet, sheet_table
from commonscale.reading.sources.streams import unreadable_error
from commonscale.reading.sources.table import SAMPLE_ROWS, Table
from commonscale.reading.sources.workbook_limits import check_unpacked_size, unpacked_within_limits
from commonscale.reading.vocabulary.cells import mark_of
from commonscale.reading.wording import MOST_CHOICES_SHOWN, quoted_list
from commonscale.writing.review_record import SIGNATURE, Record, record_cells
from commonscale.writing.review_workbook import workbooks_in

_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
MAGICS = (b"PK\x03\x04", _XLS_MAGIC)


def open_workbook(path: Path, name: str, options: ReadingOptions) -> Table | ReviewFiles:
    with _opened(path, name) as (book, record):
        sheets = _chosen_sheets(book, name, options)
    if record:
        options.refuse("columns", "header", because="to a review workbook")
        return ReviewFiles(name, [ReviewFile(name, record, sheets)])
    if options.sheet is None:
        return _unnamed_sheets(sheets, name, options)
    tables = {sheet.title: sheet_table(sheet, name, options) for sheet in sheets}
    if len(tables) == 1 and not names_sheet_column(tables, options):
        return tables[sheets[0].title]
    return stacked_sheets(tables, options)


def open_review_folder(folder: Path) -> ReviewFiles | None:
    """Load the review workbooks in a folder, if it has any."""
    files, others = [], []
    for path in workbooks_in(folder):
        with _opened(path, name := printable(path)) as (book, record):
            if record:
                files.append(ReviewFile(name, record, [_load(book, title) for title in book.sheet_names]))
            else:
                others.append(path.name)
    return ReviewFiles(printable(folder), files, others) if files else None


@contextmanager
def _opened(path: Path, name: str) -> Iterator[tuple[Any, Record | None]]:
    """Give a workbook, with its record if it is a review workbook, and turn the parser's errors into ours."""
    import fastexcel

    try:
        contents, may_have_record = _contents(path, name)
        book = fastexcel.read_excel(contents)
        cells = record_cells(book) if may_have_record else None
        yield book, Record.from_cells(cells, name) if cells else None
    except OSError as error:
        raise unreadable_error(name, error.strerror or str(error)) from error
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            "unreadable", "Cannot read {source} as a workbook. If it has a password, save it without.", source=name
        ) from error


def _chosen_sheets(book: Any, name: str, options: ReadingOptions) -> list[Sheet]:
    titles = book.sheet_names if options.sheet is None else column_names(options.sheet)
    if unknown := [title for title in titles or [""] if title not in book.sheet_names]:
        raise DataError(
            "no_such_sheet",
            "{source} has no sheet {sheet}, only {sheets}.",
            source=name,
            sheet=Quoted(unknown[0]),
            sheets=quoted_list(book.sheet_names, most=MOST_CHOICES_SHOWN),
        )
    return [_load(book, title) for title in titles]


def _contents(path: Path, name: str) -> tuple[bytes, bool]:
    """Give the bytes for the parser, which tells the format from them, and whether a record is worth looking for."""
    with path.open("rb") as file:
        if file.read(len(_XLS_MAGIC)) == _XLS_MAGIC:  # it is not packed, and a sheet has at most 17 million cells
            check_unpacked_size(path.stat().st_size, name)
            return path.read_bytes(), True
    with zipfile.ZipFile(path) as archive:
        parts = unpacked_within_limits(archive, name)
    marked = {part: _marked(part, parts) for part in parts}
    has_signature = any(SIGNATURE.encode() in xml for xml in parts.values())
    if marked == parts:
        return path.read_bytes(), has_signature
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as written:
        for part, xml in marked.items():
            written.writestr(part, xml)
    return copy.getvalue(), has_signature


def _marked(part: str, parts: dict[str, bytes]) -> bytes:
    """Give a part of a workbook with markers in the cells that the parser would wrongly read as blanks."""
    if part.startswith("xl/worksheets/") and part.endswith(".xml"):
        return with_merges_marked(with_xlsx_faults_marked(parts[part], parts.get("xl/workbook.xml", b"")))
    return with_ods_faults_marked(parts[part]) if part == "content.xml" else parts[part]


def _unnamed_sheets(sheets: list[Sheet], name: str, options: ReadingOptions) -> Table:
    """Open the sheet that could hold ratings, or one for each rater. Instructions and hidden sheets are passed over."""
    filled = _with_marks([sheet for sheet in sheets if sheet.is_visible], options) or sheets[:1]
    tables = {sheet.title: sheet_table(sheet, name, options) for sheet in filled}
    if len(tables) == 1 and not names_sheet_column(tables, options):
        table = tables[filled[0].title]
        note = Message("sheet_taken", "Read the sheet {sheet}.", sheet=Quoted(filled[0].title))
        return table if len(sheets) == 1 else replace(table, notes=(note, *table.notes))
    if not names_sheet_column(tables, options) and not are_plainly_raters(tables, options):
        raise DataError(
            "ambiguous_sheet",
            "{source} has tables on the sheets {sheets}. Say which with {--sheet}, which takes one or several. "
            "If each is one rater's, give {option}.",
            source=name,
            sheets=quoted_list(tables, most=MOST_CHOICES_SHOWN),
            option=Option("rater", SHEET_COLUMN),
        )
    table = stacked_sheets(tables, options)
    if others := [sheet.title for sheet in sheets if sheet.title not in tables and len(sheet.cells)]:
        template = (
            "Sheets that are hidden or show no marks were left out: {sheets}. To read one, name all with {--sheet}."
        )
        return replace(table, notes=(*table.notes, Message("sheets_left_out", template, sheets=quoted_list(others))))
    return table


def _with_marks(sheets: list[Sheet], options: ReadingOptions) -> list[Sheet]:
    """Give the sheets that hold marks.

    Beside a sheet of numbers, one of marks in words counts only if it starts alike, as it may be a key to the scale.
    """
    samples = {sheet.title: sheet.cells.head(SAMPLE_ROWS) for sheet in sheets if min(sheet.cells.shape) > 1}
    tops = {title: next(filter(any, sample.iter_rows()), ()) for title, sample in samples.items()}
    numeric = {
        title for title, sample in samples.items() if sample.cast(pl.Float64, strict=False).count().sum_horizontal()[0]
    }
    worded = {
        title
        for title, sample in samples.items()
        if title not in numeric and (not numeric or any(tops[title] == tops[other] for other in numeric))
        if any(mark_of(cell, options.labels) is not None for column in sample for cell in column.drop_nulls().unique())
    }
    return [sheet for sheet in sheets if sheet.title in numeric | worded]


def _load(book: Any, title: str) -> Sheet:
    sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
    rows, errors = sheet.to_arrow_with_errors()
    cells, faults = without_faults(pl.DataFrame(rows))
    cells, filled = unmerged(cells)
    return Sheet(title, sheet.visible == "visible", cells, sorted(faults + parser_faults(errors)), filled)
