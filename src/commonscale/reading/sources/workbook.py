"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import flag, listing, quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.heading import find_heading
from commonscale.reading.sources.streams import BLOCK, MB, check_packing
from commonscale.reading.sources.table import SAMPLE_ROWS, Table, slices

LARGEST_UNPACKED = 400 * MB
MOST_CELLS = 20_000_000  # in the rectangle from A1, all of which the parser keeps in memory

_CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)""")
_FAR_CELL = re.compile(rb""" r=["'](?:[A-Z][A-Z]|[T-Z]\d|[A-S]\d{8})""")


class _Sheet(NamedTuple):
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
            raise DataError(f"{name} has no sheet {quoted(options.sheet)}, only {listing(book.sheet_names, most=12)}.")
        return _table(_load(book, options.sheet), name, options)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"Cannot read {name} as a workbook. If it has a password, save it without.") from error


def _only_sheet(book: Any, name: str, options: ReadingOptions) -> Table:
    """The one sheet that could hold ratings. Instructions and empty or hidden sheets are passed over."""
    sheets = [_load(book, title) for title in book.sheet_names]
    tables = [sheet for sheet in sheets if sheet.is_visible and _has_numbers(sheet.cells)]
    if len(tables) > 1:
        titles = listing((sheet.title for sheet in tables), most=12)
        raise DataError(f"{name} has tables on the sheets {titles}. Say which with {flag('sheet')}.")
    sheet = (tables or sheets)[0]
    table = _table(sheet, name, options)
    if len(sheets) > 1:
        table.notes.insert(0, f"Read the sheet {quoted(sheet.title)}.")
    return table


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
    read = slices(cells[heading.first_row :], first)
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
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
            raise DataError(f"{name} unpacks to over {LARGEST_UNPACKED // MB} MB, which is the limit. Save it as CSV.")
        check_packing(archive, name)
        for member in archive.infolist():
            # Reading each member also proves its stated size.
            if (
                any(_FAR_CELL.search(block) for block in _blocks(archive, member))
                and _cells(archive, member) > MOST_CELLS
            ):
                raise DataError(
                    f"{name} has a sheet that spans over {MOST_CELLS:,} cells, which is the limit. "
                    "Delete the far rows and columns, or save the ratings as CSV."
                )


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(member) as file:
        tail = b""
        while block := file.read(BLOCK):
            yield tail + block
            tail = block[-32:]


def _cells(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    rows = columns = 0
    for block in _blocks(archive, member):
        for letters, row in _CELL.findall(block):
            rows = max(rows, int(row[:12]))
            columns = max(columns, sum((letter - 64) * 26**place for place, letter in enumerate(letters[:6][::-1])))
    return rows * columns
