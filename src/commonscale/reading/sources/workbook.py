"""Workbooks of Excel and LibreOffice."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.messages import Message, Option, Quoted
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.cell_faults import parser_faults, with_faults_marked, without_faults
from commonscale.reading.sources.compression import MB, check_compression
from commonscale.reading.sources.sheet_stacks import (
    SHEET_COLUMN,
    are_plainly_raters,
    names_sheet_column,
    stacked_sheets,
)
from commonscale.reading.sources.sheets import Sheet, sheet_table
from commonscale.reading.sources.streams import BLOCK_BYTES
from commonscale.reading.sources.table import SAMPLE_ROWS, Table
from commonscale.reading.vocabulary.cells import mark_of
from commonscale.reading.wording import MOST_CHOICES_SHOWN, quoted_list

SUFFIXES = (".xlsx", ".xlsm", ".ods")  # not `.xls`, which many programs give to tab-separated text
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
MAGICS = (b"PK\x03\x04", _XLS_MAGIC)
LARGEST_UNPACKED = 400 * MB
MOST_CELLS = 20_000_000  # in the rectangle from A1, all of which the parser keeps in memory

_CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)""")
# A quick test: a sheet without a cell past column S, or a row number of eight digits, is within the limit.
_FAR_CELL = re.compile(rb""" r=["'](?:[A-Z][A-Z]|[T-Z]\d|[A-S]\d{8})""")
_OVERLAP_BYTES = 32  # longer than a cell's reference, so that none is lost between two blocks
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*)?>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d{1,18})""")


def open_workbook(path: Path, name: str, options: ReadingOptions) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(_contents(path, name))
        if options.sheet is None:
            return _unnamed_sheets([_load(book, title) for title in book.sheet_names], name, options)
        titles = column_names(options.sheet)
        if unknown := [title for title in titles or [""] if title not in book.sheet_names]:
            raise DataError(
                "no_such_sheet",
                "{source} has no sheet {sheet}, only {sheets}.",
                source=name,
                sheet=Quoted(unknown[0]),
                sheets=quoted_list(book.sheet_names, most=MOST_CHOICES_SHOWN),
            )
        tables = {title: sheet_table(_load(book, title), name, options) for title in titles}
        if len(tables) == 1 and not names_sheet_column(tables, options):
            return tables[titles[0]]
        return stacked_sheets(tables, options)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            "unreadable", "Cannot read {source} as a workbook. If it has a password, save it without.", source=name
        ) from error


def _contents(path: Path, name: str) -> bytes:
    """Give the bytes for the parser, which tells the format from them."""
    with path.open("rb") as file:
        if file.read(len(_XLS_MAGIC)) == _XLS_MAGIC:  # it is not packed, and a sheet has at most 17 million cells
            _check_unpacked(path.stat().st_size, name)
            return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        _check_size(archive, name)
        return with_faults_marked(archive) or path.read_bytes()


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
    return Sheet(title, sheet.visible == "visible", cells, sorted(faults + parser_faults(errors)))


def _check_unpacked(size: int, name: str) -> None:
    if size > LARGEST_UNPACKED:
        raise DataError(
            "workbook_too_large",
            "{source} unpacks to over {limit} MB, which is the limit. Save it as CSV.",
            source=name,
            limit=LARGEST_UNPACKED // MB,
        )


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a workbook that would take too much memory, before the parser sees it."""
    _check_unpacked(sum(member.file_size for member in archive.infolist()), name)
    check_compression(archive, name)
    for member in archive.infolist():
        # Reading each member also proves its stated size.
        has_far_cells = any(_FAR_CELL.search(block) for block in _blocks(archive, member))
        if (has_far_cells and _cells_spanned(archive, member) > MOST_CELLS) or (
            member.filename == "content.xml" and _ods_cells_spanned(archive.read(member)) > MOST_CELLS
        ):
            raise DataError(
                "sheet_too_large",
                "{source} has a sheet that spans over {limit:,} cells, which is the limit. "
                "Delete the far rows and columns, or save the ratings as CSV.",
                source=name,
                limit=MOST_CELLS,
            )


def _ods_cells_spanned(xml: bytes) -> int:
    """Count the cells from A1 to the last value, over all sheets, as the parser loads all and expands their repeats."""
    total = row = column = last_row = last_column = 0
    for tag in _ODS_TAG.finditer(xml):
        attributes = tag[2] or b""
        repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
        if tag[1] == b"table":
            total, row, last_row, last_column = total + last_row * last_column, 0, 0, 0
        elif tag[1] == b"table-row":
            row, column = row + repeats, 0
        else:
            column += repeats
            if b"value" in attributes or b"formula" in attributes:
                last_row, last_column = row, max(last_column, column)
    return total + last_row * last_column


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(member) as file:
        tail = b""
        while block := file.read(BLOCK_BYTES):
            yield tail + block
            tail = block[-_OVERLAP_BYTES:]


def _cells_spanned(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Count the cells in the rectangle from A1 to a sheet's last row and column."""
    rows = columns = 0
    for block in _blocks(archive, member):
        for letters, row in _CELL.findall(block):
            rows = max(rows, int(row[:12]))
            columns = max(columns, sum((letter - 64) * 26**place for place, letter in enumerate(letters[:6][::-1])))
    return rows * columns
