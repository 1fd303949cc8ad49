"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import quoted
from commonscale.core.messages import Message, Quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.compression import MB, check_compression
from commonscale.reading.sources.heading import find_heading
from commonscale.reading.sources.streams import BLOCK_BYTES
from commonscale.reading.sources.table import SAMPLE_ROWS, Table, frame_reader
from commonscale.reading.wording import MOST_CHOICES_SHOWN, quoted_list

LARGEST_UNPACKED = 400 * MB
MOST_CELLS = 20_000_000  # in the rectangle from A1, all of which the parser keeps in memory

_CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)""")
# A quick test: a sheet without a cell past column S, or a row number of eight digits, is within the limit.
_FAR_CELL = re.compile(rb""" r=["'](?:[A-Z][A-Z]|[T-Z]\d|[A-S]\d{8})""")
_OVERLAP_BYTES = 32  # longer than a cell's reference, so that none is lost between two blocks


class _Sheet(NamedTuple):
    """A sheet with all its cells as text."""

    title: str
    is_visible: bool
    cells: pl.DataFrame


def open_workbook(path: Path, name: str, options: ReadingOptions) -> Table:
    import fastexcel

    try:
        _check_size(path, name)
        book = fastexcel.read_excel(path if path.suffix.lower() in (".xlsx", ".xlsm") else path.read_bytes())
        if options.sheet is None:
            return _only_sheet(book, name, options)
        if options.sheet not in book.sheet_names:
            raise DataError(
                "no_such_sheet",
                "{source} has no sheet {sheet}, only {sheets}.",
                source=name,
                sheet=Quoted(options.sheet),
                sheets=quoted_list(book.sheet_names, most=MOST_CHOICES_SHOWN),
            )
        return _table(_load(book, options.sheet), name, options)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            "unreadable", "Cannot read {source} as a workbook. If it has a password, save it without.", source=name
        ) from error


def _only_sheet(book: Any, name: str, options: ReadingOptions) -> Table:
    """Open the one sheet that could hold ratings. Instructions and empty or hidden sheets are passed over."""
    sheets = [_load(book, title) for title in book.sheet_names]
    tables = [sheet for sheet in sheets if sheet.is_visible and _has_numbers(sheet.cells)]
    if len(tables) > 1:
        titles = quoted_list((sheet.title for sheet in tables), most=MOST_CHOICES_SHOWN)
        raise DataError(
            "ambiguous_sheet",
            "{source} has tables on the sheets {sheets}. Say which with {--sheet}.",
            source=name,
            sheets=titles,
        )
    sheet = (tables or sheets)[0]
    table = _table(sheet, name, options)
    if len(sheets) == 1:
        return table
    note = Message("sheet_taken", "Read the sheet {sheet}.", sheet=Quoted(sheet.title))
    return replace(table, notes=(note, *table.notes))


def _has_numbers(cells: pl.DataFrame) -> bool:
    columns = cells.head(SAMPLE_ROWS) if min(cells.shape) > 1 else ()
    return any(column.cast(pl.Float64, strict=False).is_not_null().any() for column in columns)


def _load(book: Any, title: str) -> _Sheet:
    sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
    return _Sheet(title, sheet.visible == "visible", sheet.to_polars())


def _table(sheet: _Sheet, name: str, options: ReadingOptions) -> Table:
    cells, name = sheet.cells, f"{name}, sheet {quoted(sheet.title)}"
    heading = find_heading([list(row) for row in cells.head(SAMPLE_ROWS).fill_null("").rows()], name, options)
    first = heading.first_row + 1
    read = frame_reader(cells[heading.first_row :], first)
    return Table(
        name,
        heading.headers,
        heading.peek,
        read,
        first_number=first,
        is_typed=False,
        has_header=heading.has_header,
        labels=heading.labels,
        notes=heading.notes,
    )


def _check_size(path: Path, name: str) -> None:
    """Refuse a workbook that would take too much memory, before the parser sees it."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
            raise DataError(
                "workbook_too_large",
                "{source} unpacks to over {limit} MB, which is the limit. Save it as CSV.",
                source=name,
                limit=LARGEST_UNPACKED // MB,
            )
        check_compression(archive, name)
        for member in archive.infolist():
            # Reading each member also proves its stated size.
            if (
                any(_FAR_CELL.search(block) for block in _blocks(archive, member))
                and _cells_spanned(archive, member) > MOST_CELLS
            ):
                raise DataError(
                    "sheet_too_large",
                    "{source} has a sheet that spans over {limit:,} cells, which is the limit. "
                    "Delete the far rows and columns, or save the ratings as CSV.",
                    source=name,
                    limit=MOST_CELLS,
                )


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
