"""Opens a list of files as one table."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import count, printable
from commonscale.core.messages import Message, Option
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.dispatch import is_url, label_of, open_source
from commonscale.reading.sources.reviews.table import ReviewFiles, review_table
from commonscale.reading.sources.stacking import stacked
from commonscale.reading.sources.table import Table

FILE_COLUMN = "file"
"""The column of the files' names, which is there only if an option asks for it."""


def files_of(source: Any) -> list[Any]:
    """Give the files in a list of files. Any other source has none."""
    is_list = isinstance(source, list | tuple) and all(isinstance(each, str | os.PathLike) for each in source)
    return list(source) if is_list else []


def open_files(files: Sequence[Any], options: ReadingOptions, resources: ExitStack) -> tuple[Table, ReadingOptions]:
    """Give the files' rows one below the other, and the options with whatever the files settle."""
    _refuse_repeats(files)
    opened, settled = zip(*(open_source(file, options, resources) for file in files), strict=True)
    for file, table, own in zip(files, opened, settled, strict=True):
        # A matrix knows its raters by position, so those of two files would be taken for the same people.
        if len(files) > 1 and (Path(file).suffix.lower() in (".npy", ".npz") or own != settled[0]):
            raise OptionError(
                "unlike_tables",
                "{source} cannot be read together with the other files. Give each a row for each rating.",
                source=table.name,
            )
    tables = [each for each in opened if isinstance(each, Table)]
    if reviews := [each for each in opened if isinstance(each, ReviewFiles)]:
        first, options = review_table(reviews, options, tables)
        whole = stacked([first, *tables], [each.name for each in (first, *tables)])
        return replace(whole, roster=first.roster), options
    is_taken = any(FILE_COLUMN in map(str.casefold, table.headers) for table in tables)
    label_header = FILE_COLUMN if FILE_COLUMN in (options.rater, options.by) and not is_taken else None
    # An address may hold a password, which its label leaves out.
    names = [label_of(file) if is_url(file) else Path(file).stem for file in files]
    if len(set(names)) < len(names):
        names = [table.name for table in tables]
    return stacked(tables, names, label_header), settled[0]


def _refuse_repeats(files: Sequence[Any]) -> None:
    seen = set()
    for file in filter(os.path.exists, files):
        status = os.stat(file)
        if (status.st_dev, status.st_ino) in seen:
            raise OptionError("file_given_twice", "{source} is given twice.", source=printable(file))
        seen.add((status.st_dev, status.st_ino))


def require_named_items(files: Sequence[Any], *, is_named: bool) -> None:
    """Refuse files whose items are known only by their rows' numbers, which may or may not match."""
    if len(files) > 1 and not is_named:
        raise DataError(
            "unnamed_items", "The rows of several files cannot be matched by number. Add a column that names the items."
        )


def files_notes(files: Sequence[Any], *, has_raters: bool) -> Iterator[Message]:
    """Say how to tell the raters apart, where only the files could."""
    if len(files) > 1 and not has_raters:
        yield Message(
            "files_without_raters",
            "The {files} name no raters. If each is one rater's, give {option}.",
            files=count(len(files), "file"),
            option=Option("rater", FILE_COLUMN),
        )
