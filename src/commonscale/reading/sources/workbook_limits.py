"""Refuses a workbook that would take too much memory, before the parser sees it."""

import re
import zipfile

from commonscale.core.errors import DataError
from commonscale.reading.sources.compression import MB, check_compression

LARGEST_UNPACKED = 400 * MB
MOST_CELLS = 20_000_000  # in the rectangle from A1, all of which the parser keeps in memory

_CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)""")
# A quick test: a sheet without a cell past column S, or a row number of eight digits, is within the limit.
_FAR_CELL = re.compile(rb""" r=["'](?:[A-Z][A-Z]|[T-Z]\d|[A-S]\d{8})""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*)?>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d{1,18})""")


def check_unpacked_size(size: int, name: str) -> None:
    if size > LARGEST_UNPACKED:
        raise DataError(
            "workbook_too_large",
            "{source} unpacks to over {limit} MB, which is the limit. Save it as CSV.",
            source=name,
            limit=LARGEST_UNPACKED // MB,
        )


def unpacked_within_limits(archive: zipfile.ZipFile, name: str) -> dict[str, bytes]:
    """Give the parts of a workbook by their names."""
    check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
    check_compression(archive, name)
    parts = {}
    for member in archive.infolist():
        with archive.open(member) as file:
            # Reading just past the stated size proves it, and unpacks no more if it is false.
            parts[member.filename] = xml = file.read(member.file_size + 1)
        if (_ods_cells_spanned(xml) if member.filename == "content.xml" else _cells_spanned(xml)) > MOST_CELLS:
            raise DataError(
                "sheet_too_large",
                "{source} has a sheet that spans over {limit:,} cells, which is the limit. "
                "Delete the far rows and columns, or save the ratings as CSV.",
                source=name,
                limit=MOST_CELLS,
            )
    return parts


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


def _cells_spanned(xml: bytes) -> int:
    """Count the cells in the rectangle from A1 to a sheet's last row and column, or give 0 if they are plainly few."""
    rows = columns = 0
    for cell in _CELL.finditer(xml) if _FAR_CELL.search(xml) else ():
        letters, row = cell.groups()
        rows = max(rows, int(row[:12]))
        columns = max(columns, sum((letter - 64) * 26**place for place, letter in enumerate(letters[:6][::-1])))
    return rows * columns
