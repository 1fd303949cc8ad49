"""Opens each kind of source as a `Table`."""

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable
from commonscale.database import Database, may_hold_password
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources import database, delimited, frames, matrices, parquet, records, workbook
from commonscale.reading.sources.reviews.table import ReviewFiles, review_table
from commonscale.reading.sources.streams import Stream
from commonscale.reading.sources.table import Table

_OPTIONS_OF = {
    "a CSV file": {"encoding", "columns", "header"},
    "a JSON file": {"encoding"},
    "a workbook": {"sheet", "columns", "header"},
    "a database": {"table", "query"},
}
SOURCE_OPTIONS = set.union(*_OPTIONS_OF.values())
_NOT_READ = {
    (".pkl", ".pickle"): "Pickles are never loaded, as they can run code. Save the table as Parquet or CSV.",
    (".xlsb", ".numbers"): "Save it as .xlsx or CSV first.",
    (".feather", ".arrow", ".sav", ".dta", ".rds", ".rdata"): "Save it as Parquet or CSV first.",
    (".zip", ".bz2", ".xz", ".zst", ".7z"): "Unpack it first. Only gzip is read as it is.",
}
# Many sites export a web page under the name `.xls`.
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|\?xml|html|table)[\s>]", re.I)


def is_url(source: Any) -> bool:
    """Say whether a source is meant as an address. One that is nearly right must not be echoed as a file's name."""
    if not isinstance(source, str | os.PathLike):
        return False
    return bool(re.match(r"\W*([\w+.-]+:)*[A-Za-z][\w+.-]+://", str(source))) or may_hold_password(str(source))


def label_of(source: Any) -> str:
    """Name a source without its folder or its secrets, for pages that others will see."""
    if is_url(source):
        address = Database.at(str(source))
        return f"sqlite:///{address.path.name}" if address.path else address.name
    return Path(source).name if isinstance(source, str | os.PathLike) else "FILE"


def open_table(source: Any, options: ReadingOptions, resources: ExitStack) -> tuple[Table, ReadingOptions]:
    """Give the table, and the options with whatever the source itself settles. `resources` closes what was opened."""
    opened, options = open_source(source, options, resources)
    return review_table([opened], options) if isinstance(opened, ReviewFiles) else (opened, options)


def open_source(
    source: Any, options: ReadingOptions, resources: ExitStack
) -> tuple[Table | ReviewFiles, ReadingOptions]:
    """Do as `open_table`, but leave review workbooks as they are, to be joined with others."""

    def refuse_options_of_others(kind: str) -> None:
        options.refuse(*SOURCE_OPTIONS - _OPTIONS_OF.get(kind, set()), because=f"to {kind}")

    if matrices.is_matrix(source):
        refuse_options_of_others("a matrix")
        return matrices.open_matrix(source, "The matrix", options)
    if not isinstance(source, str | os.PathLike):
        refuse_options_of_others("a frame")
        return frames.open_frame(source), options
    path = Path(source)
    suffix = path.suffix.lower()
    if is_url(source) or suffix in (".db", ".sqlite", ".sqlite3"):
        refuse_options_of_others("a database")
        url = str(source) if is_url(source) else f"sqlite:///{path}"
        return database.open_database(url, options, resources), options
    for suffixes, advice in _NOT_READ.items():
        if suffix in suffixes:
            raise _unsupported(printable(path), advice)
    if os.path.isdir(path):
        if not any(path.rglob("*.parquet")) and (reviews := workbook.open_review_folder(path)):
            refuse_options_of_others("a folder")
            return reviews, options
        refuse_options_of_others("Parquet")
        return parquet.open_parquet(path), options

    stream = Stream(path, resources)
    if stream.start.startswith(parquet.MAGIC) and b"\0" in stream.start:
        refuse_options_of_others("Parquet")
        return parquet.open_parquet(stream.as_file()), options
    if suffix in (".npz", ".npy"):
        refuse_options_of_others("a matrix")
        if (
            options.item_ids is None
            and path.stem == "rating_matrix"
            and (index := path.with_name("item_index.csv")).exists()
        ):
            options = replace(options, item_ids=index)
        return matrices.open_matrix(matrices.load(path), stream.name, options)
    if stream.start.startswith(workbook.MAGICS):
        refuse_options_of_others("a workbook")
        return workbook.open_workbook(stream.as_file(), stream.name, options), options
    if _MARKUP.match(stream.start):
        raise _unsupported(
            stream.name, "It is a web page or XML. Open it in a spreadsheet, and save it as .xlsx or CSV."
        )
    is_named_json = any(ending.lower() in (".json", ".jsonl", ".ndjson") for ending in path.suffixes[-2:])
    if is_named_json or records.looks_like_json(stream.start):
        refuse_options_of_others("a JSON file")
        return records.open_json(stream, options), options
    refuse_options_of_others("a CSV file")
    return delimited.open_delimited(stream, options), options


def _unsupported(name: str, advice: str) -> DataError:
    return DataError("unsupported_format", "Cannot read {source}. {advice}", source=name, advice=advice)
