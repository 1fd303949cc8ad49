"""Loads a chair's lists whole, from files, frames or plain Python, through the readers of ratings."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError, NoRatings
from commonscale.core.frames import library_of
from commonscale.core.ids import keys_of
from commonscale.core.messages import Option
from commonscale.core.options import require
from commonscale.planning.headers import is_known
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.delimited import open_delimited
from commonscale.reading.sources.dispatch import is_url, open_table
from commonscale.reading.sources.heading import MOST_TITLE_ROWS
from commonscale.reading.sources.streams import Stream
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import roles_mentioned, words_of

# Naming a column makes the readers give every row. Their own search for the header expects marks below it.
_ALL_ROWS = ["first"]
_TEXT, _WORKBOOKS = (".csv", ".tsv", ".txt", ""), (".xlsx", ".xlsm", ".xls", ".ods")


class Listed(NamedTuple):
    """A list, without its blank rows."""

    rows: pl.DataFrame
    has_header: bool
    """Without one, the columns are known only by their order."""


@dataclass(frozen=True)
class EncodedFile:
    """A path, with the encoding to read it in if it is text and not UTF-8. A chair's lists come from many hands."""

    path: str
    encoding: str

    def __fspath__(self) -> str:
        return self.path


def with_encoding(source: Any, encoding: str | None) -> Any:
    """Attach an encoding to a file. Any other source is given back as it is."""
    return EncodedFile(os.fspath(source), encoding) if encoding and isinstance(source, str | os.PathLike) else source


def load(source: Any, option: str) -> Listed:
    """Load what was given for an option: a file, a frame, a dict of columns, or a list of values, rows or dicts."""
    if isinstance(source, str | os.PathLike):
        require(option, "a URL", not is_url(os.fspath(source)), "a file, a frame or a list")
        try:
            return _from_file(Path(source), option)
        except DataError as error:
            if not isinstance(source, EncodedFile) or "encoding" not in error.message.options:
                raise
            return _from_file(Path(source), option, source.encoding)
    if isinstance(source, Mapping | pl.LazyFrame) or hasattr(source, "columns"):
        return Listed(_from_frame(source), True)
    require(option, source, isinstance(source, Iterable), "a file, a frame or a list")
    values = (
        source.to_pylist() if library_of(source) == "pyarrow" else list(getattr(source, "tolist", lambda: source)())
    )
    if values and all(isinstance(value, Mapping) for value in values):
        names = dict.fromkeys(name for value in values for name in value)
        return Listed(_from_frame({name: [value.get(name) for value in values] for name in names}), True)
    rows = [value if isinstance(value, list | tuple) else [value] for value in values]
    width = max(map(len, rows), default=1)
    columns = {str(at): [row[at] if at < len(row) else None for row in rows] for at in range(width)}
    return Listed(_from_frame(columns), False)


def _from_frame(source: Any) -> pl.DataFrame:
    if isinstance(source, Mapping):
        source = {name: [_as_cell(value) for value in values] for name, values in source.items()}
    elif library_of(source) == "pandas":  # its reader takes each column for ids or marks, which a list of names is not
        source = source.reset_index(drop=not any(source.index.names))
        return _from_frame(source.astype(object).where(source.notna(), None).to_dict("list"))
    with ExitStack() as resources:
        return _rows_of(open_table(source, ReadingOptions(), resources)[0])


def _as_cell(value: Any) -> Any:
    """Write several values in one cell, as a file would have them."""
    return "; ".join(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else value


def _from_file(path: Path, option: str, encoding: str | None = None) -> Listed:
    with ExitStack() as resources:
        try:
            if path.suffix.lower() in _TEXT:
                stream = Stream(path, resources)
                table = open_delimited(
                    stream, ReadingOptions(columns=_ALL_ROWS, encoding=encoding), may_be_one_column=True
                )
            elif path.suffix.lower() in _WORKBOOKS:
                table, _ = open_table(path, ReadingOptions(columns=_ALL_ROWS, sheet=_sheet(path, option)), resources)
            else:
                return Listed(_rows_of(open_table(path, ReadingOptions(encoding=encoding), resources)[0]), True)
        except NoRatings:
            return Listed(pl.DataFrame(schema={"0": pl.String}), False)
        return _below_header(_rows_of(table))


def _sheet(path: Path, option: str) -> str | None:
    """Choose the sheet that is named for the option, as one workbook often holds all the lists."""
    import fastexcel

    try:
        titles = fastexcel.read_excel(path).sheet_names
    except fastexcel.FastExcelError:
        return None  # the reader of workbooks says what is wrong
    role = option.removesuffix("s")
    words = {role, option, *(["entries"] if role == "item" else [])}
    named = [title for title in titles if role in roles_mentioned(title) or words & set(words_of(title))]
    if not named and len(titles) > 1 and any(is_known(title) for title in titles):
        raise DataError(
            "no_sheet_for_list",
            "No sheet of the workbook for {option} is named for them. Call it '{name}'.",
            option=Option(option),
            name=option,
        )
    return (named or titles)[0]


def _rows_of(table: Table) -> pl.DataFrame:
    """Read all of a table. Text loses its padding, a blank is null, and no two columns have one name."""
    chunks = [task().columns for task in table.read(range(len(table.headers)), ())]
    columns = [pl.concat(parts) for parts in zip(*chunks, strict=True)] or [
        pl.Series([], dtype=pl.String) for _ in table.headers
    ]
    rows = pl.DataFrame(dict(zip(_distinct(table.headers), map(_tidied, columns), strict=True)))
    return rows.filter(pl.any_horizontal(pl.all().is_not_null())) if rows.width else rows


def _tidied(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.List, pl.Array):
        column = pl.Series([_as_cell(cell) for cell in column.to_list()], dtype=pl.String)
    if column.dtype.is_float():
        return column.fill_nan(None)
    return (
        keys_of(column).replace("", None) if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null) else column
    )


def _below_header(cells: pl.DataFrame) -> Listed:
    """Find the header: the first row with the most usual names, among those that are too wide to be a title."""
    top = cells.head(MOST_TITLE_ROWS).fill_null("").rows()
    widths = [sum(map(bool, row)) for row in top]
    known = [sum(map(is_known, row)) * (2 * width > max(widths)) for row, width in zip(top, widths, strict=True)]
    if max(widths, default=0) == 1:  # in a bare list, a later entry may be called `Model`
        known = known[:2] if len(top[0][0].split()) > 2 else known[:1]
    elif not any(known):  # a header may still be narrow, where the other columns have none
        known = [sum(map(is_known, row)) for row in top[:1]]
    if not any(known):
        return Listed(cells.select(pl.nth(at).alias(str(at)) for at in range(cells.width)), False)
    at = known.index(max(known))
    return Listed(cells[at + 1 :].rename(dict(zip(cells.columns, _distinct(top[at]), strict=True))), True)


def _distinct(headers: Iterable[str]) -> list[str]:
    names: list[str] = []
    for at, header in enumerate(headers, start=1):
        names.append(header if header and header not in names else f"{header or 'column'} {at}")
    return names
