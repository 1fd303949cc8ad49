"""Writes tables to files and pipes."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import listing, printable
from commonscale.core.messages import Quoted
from commonscale.writing.markup import latex, markdown
from commonscale.writing.review_record import is_review_workbook

SHEET_ROWS = 1_048_575
FIRST_SHEET = "commonscale"
_FLOAT_WIDTH, _WIDEST_COLUMN, _PADDING = 8, 60, 2  # in characters
# What a spreadsheet would run. A plain number, such as -5, is none of that.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[-+]?\d+(\.\d+)?$"


class Sheet(NamedTuple):
    """A table, and the title of its sheet in a workbook."""

    title: str
    table: pl.DataFrame
    wraps: bool = False
    """Whether its cells hold sentences, which run over several lines."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch file that takes the place of `path` once it is whole."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise OptionError("unwritable", "Cannot write {path}: it is not an ordinary file.", path=printable(path))
    try:
        with TemporaryDirectory(prefix=".commonscale-", dir=path.parent) as folder:
            scratch = Path(folder) / path.name
            yield scratch
            if path.exists():
                shutil.copymode(path, scratch)
            os.replace(scratch, path)
    except OSError as error:
        raise OptionError(
            "unwritable", "Cannot write {path}: {cause}.", path=printable(path), cause=error.strerror or str(error)
        ) from error


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Write a table in the format that the path's suffix names."""
    check_suffix(path, list(WRITERS))
    _protect_reviews(path)
    with replacing(path) as scratch:
        WRITERS[path.suffix.lower()](frame, scratch)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())


def write_sheets(sheets: Sequence[Sheet], path: Path) -> None:
    """Write a workbook of several tables."""
    _protect_reviews(path)
    with replacing(path) as scratch:
        _write_workbook(sheets, scratch)


def _protect_reviews(path: Path) -> None:
    if path.suffix.lower() == ".xlsx" and is_review_workbook(path):
        raise OptionError(
            "output_holds_reviews",
            "{path} is a review workbook, which may hold marks and is not overwritten. Choose another name.",
            path=printable(path),
        )


def check_suffix(path: Path, suffixes: list[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise OptionError(
            "unknown_output_format",
            "The name of the output must end in {suffixes}, not {name}.",
            suffixes=listing(suffixes, most=len(suffixes), last="or"),
            name=Quoted(path.name),
        )


def write_csv(frame: pl.DataFrame, target: Path | IO[bytes]) -> None:
    """Write CSV, with an apostrophe before any text that a spreadsheet would take for a formula."""
    frame = as_plain_values(frame)
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    frame = frame.with_columns(pl.when(runs).then(text.str.replace("^", "'")).otherwise(text))
    frame.rename(lambda name: f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name).write_csv(target)


def as_plain_values(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn ids of the types that a text format lacks into text."""
    return frame.with_columns(pl.col(pl.Binary).bin.encode("hex"), pl.col(pl.Categorical, pl.Enum).cast(pl.String))


def _write_buffered(write: Callable[[pl.DataFrame, BytesIO], object], frame: pl.DataFrame, path: Path) -> None:
    """Write through memory, as Polars passes over a full disk, or reports it as a fault of the format."""
    data = BytesIO()
    write(frame, data)
    path.write_bytes(data.getbuffer())


def _write_markup(language: Callable[[Sequence[pl.Series]], str], frame: pl.DataFrame, path: Path) -> None:
    path.write_bytes(language(as_plain_values(frame).get_columns()).encode())


def _write_workbook(sheets: Sequence[Sheet], path: Path) -> None:
    from xlsxwriter.exceptions import FileCreateError

    data = BytesIO()  # a zip file that cannot be closed would complain again as it is collected
    try:
        _fill_workbook(sheets, data, path.parent)
    except FileCreateError as error:
        raise error.args[0] from error
    path.write_bytes(data.getbuffer())


def _fill_workbook(sheets: Sequence[Sheet], data: BytesIO, scratch: Path) -> None:
    from xlsxwriter import Workbook

    if (rows := max(len(sheet.table) for sheet in sheets)) > SHEET_ROWS:
        raise DataError(
            "too_many_rows",
            "A sheet holds {limit:,} rows, and this table has {rows:,}. Write CSV or Parquet.",
            limit=SHEET_ROWS,
            rows=rows,
        )
    with Workbook(data, {"constant_memory": True, "tmpdir": scratch, "nan_inf_to_errors": True}) as book:
        for sheet in sheets:
            _add_sheet(book, *sheet)


def _add_sheet(book: Any, title: str, frame: pl.DataFrame, wraps: bool) -> None:
    frame = as_plain_values(frame)
    frame = frame.with_columns(column.cast(pl.String) for column in frame if not _fits_a_cell(column))
    sheet = book.add_worksheet(title)
    heading, decimals = book.add_format({"bold": True, "bottom": 1}), book.add_format({"num_format": "0.000"})
    text = book.add_format({"text_wrap": True, "valign": "top"}) if wraps else None
    for at, column in enumerate(frame):
        sheet.set_column(at, at, _width(column), decimals if column.dtype.is_float() else text)
        sheet.write_string(0, at, column.name, heading)
    writers = [sheet.write_number if dtype.is_numeric() else sheet.write_string for dtype in frame.dtypes]
    for row, values in enumerate(frame.iter_rows(), start=1):
        for at, value in enumerate(values):
            if value is not None:
                writers[at](row, at, value)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), frame.width - 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _fits_a_cell(column: pl.Series) -> bool:
    """Say whether a column can be written as numbers. A sheet keeps 15 digits, which would change a long id."""
    return column.dtype.is_float() or (column.dtype.is_integer() and not (column.cast(float).abs() >= 1e15).any())


def _width(column: pl.Series) -> int:
    if column.dtype.is_float():
        longest = _FLOAT_WIDTH
    else:
        longest = int(column.cast(pl.String).str.len_chars().fill_null(0).to_numpy().max(initial=0))
    return min(max(longest, len(column.name) + _PADDING), _WIDEST_COLUMN) + _PADDING


WRITERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    ".csv": partial(_write_buffered, write_csv),
    ".parquet": partial(_write_buffered, pl.DataFrame.write_parquet),
    ".json": partial(_write_buffered, lambda frame, data: as_plain_values(frame).write_json(data)),
    ".xlsx": lambda frame, path: _write_workbook([Sheet(FIRST_SHEET, frame)], path),
    ".md": partial(_write_markup, markdown),
    ".tex": partial(_write_markup, latex),
}
