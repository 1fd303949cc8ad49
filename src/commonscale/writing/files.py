"""Writes tables to files and pipes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import listing, printable, quoted

SHEET_ROWS = 1_048_575
# What a spreadsheet would run. A plain number, such as -5, is none of that.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[-+]?\d+(\.\d+)?$"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise OptionError(f"Cannot write {printable(path)}: it is not an ordinary file.")
    try:
        with TemporaryDirectory(prefix=".commonscale-", dir=path.parent) as folder:
            scratch = Path(folder) / path.name
            yield scratch
            if path.exists():
                shutil.copymode(path, scratch)
            os.replace(scratch, path)
    except OSError as error:
        raise OptionError(f"Cannot write {printable(path)}: {error.strerror or error}.") from error


def write_table(frame: pl.DataFrame, path: Path) -> None:
    check_suffix(path, list(WRITERS))
    with replacing(path) as scratch:
        WRITERS[path.suffix.lower()](frame, scratch)


def check_suffix(path: Path, suffixes: list[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise OptionError(
            f"The name of the output must end in {listing(suffixes, last='or')}, not {quoted(path.name)}."
        )


def write_csv(frame: pl.DataFrame, target: Path | IO[bytes]) -> None:
    """An apostrophe goes before any text that a spreadsheet would take for a formula."""
    frame = as_plain_values(frame)
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    frame = frame.with_columns(pl.when(runs).then(text.str.replace("^", "'")).otherwise(text))
    frame.rename(lambda name: f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name).write_csv(target)


def as_plain_values(frame: pl.DataFrame) -> pl.DataFrame:
    """With ids of the types that a text format lacks as text."""
    return frame.with_columns(pl.col(pl.Binary).bin.encode("hex"), pl.col(pl.Categorical, pl.Enum).cast(pl.String))


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if len(frame) > SHEET_ROWS:
        raise DataError(f"A sheet holds {SHEET_ROWS:,} rows, and this table has {len(frame):,}. Write CSV or Parquet.")
    frame = as_plain_values(frame)
    frame = frame.with_columns(column.cast(pl.String) for column in frame if not _fits_a_cell(column))
    with Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet("commonscale")
        heading, decimals = book.add_format({"bold": True, "bottom": 1}), book.add_format({"num_format": "0.000"})
        for at, column in enumerate(frame):
            sheet.set_column(at, at, _width(column), decimals if column.dtype.is_float() else None)
            sheet.write_string(0, at, column.name, heading)
        writers = [sheet.write_number if dtype.is_numeric() else sheet.write_string for dtype in frame.dtypes]
        for row, values in enumerate(frame.iter_rows(), start=1):
            for at, value in enumerate(values):
                if value is not None:
                    writers[at](row, at, value)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), frame.width - 1)


def _fits_a_cell(column: pl.Series) -> bool:
    """A sheet keeps 15 digits of a number, which would change a long id."""
    return column.dtype.is_float() or (column.dtype.is_integer() and not (column.cast(float).abs() >= 1e15).any())


def _width(column: pl.Series) -> int:
    longest = (
        8 if column.dtype.is_float() else column.cast(pl.String).str.len_chars().fill_null(0).to_numpy().max(initial=0)
    )
    return min(max(int(longest), len(column.name) + 2), 60) + 2


WRITERS = {
    ".csv": write_csv,
    ".parquet": lambda frame, path: frame.write_parquet(path),
    ".json": lambda frame, path: as_plain_values(frame).write_json(path),
    ".xlsx": _write_workbook,
}
