"""Writes a plan as the workbook that raters fill in, or as a folder with a file for each of them."""

import hashlib
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.core.ids import key_of
from commonscale.core.roster import Roster
from commonscale.core.rubric import Rubric
from commonscale.writing.file_names import file_stems
from commonscale.writing.files import check_suffix, replacing
from commonscale.writing.review_record import RECORD_SHEET, Record, is_review_workbook, shown
from commonscale.writing.review_sheets import OVERVIEW_SHEET, ReviewBook

CHAIR_FILE = "_chair"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

# Excel's rules for the name of a sheet, whose length is counted in units of UTF-16.
_LONGEST_TITLE, _FORBIDDEN, _RESERVED_TITLE = 31, re.compile(r"[\[\]:*?/\\]|^'|'$"), "History"


def write_reviews(
    roster: Roster,
    assignments: pl.DataFrame,
    path: Path,
    *,
    rubric: Rubric,
    one_file_each: bool = False,
    seed: int = 0,
) -> list[Path]:
    """Write a workbook with a sheet for each rater, and give the files written.

    With `one_file_each`, `path` is a folder. The first file in it is the chair's, and each other is one rater's.
    """
    shuffled = assignments.sort("rater", "item")[np.random.default_rng(seed).permutation(len(assignments))]
    record = Record.of(roster, shuffled, rubric)
    if one_file_each:
        return _write_folder(record, path)
    check_suffix(path, [".xlsx"])
    _protect(path, record.round)
    own_records, book = dict(record.for_each_rater()), ReviewBook(record)
    titles = _sheet_titles(own_records)
    book.add_overview(titles, "Sheet")
    for rater, own in own_records.items():
        book.add_rater(titles[rater], rater, own.items)
    _save(book, path, record.round)
    return [path]


def workbooks_in(folder: Path) -> list[Path]:
    """List a folder's workbooks, without the lock files and other hidden ones that programs leave beside them."""
    files = (file for file in folder.glob("*") if not file.name.startswith((".", "~$")))
    return sorted(file for file in files if file.suffix.lower() in WORKBOOK_SUFFIXES and file.is_file())


def _write_folder(record: Record, folder: Path) -> list[Path]:
    if folder.suffix.lower() in WORKBOOK_SUFFIXES or folder.is_file():
        raise OptionError(
            "unwritable", "With {--one-file-each} the output is a folder, which {path} is not.", path=printable(folder)
        )
    own_records = dict(record.for_each_rater())
    stems = file_stems(list(own_records))
    files = {rater: folder / f"{stem}.xlsx" for rater, stem in zip(own_records, stems, strict=True)}
    written = [folder / f"{CHAIR_FILE}.xlsx", *files.values()]
    if stale := next(filter(is_review_workbook, sorted({*workbooks_in(folder)} - {*written})), None):
        raise OptionError(
            "output_holds_other_plan",
            "{path} is from another plan, and would be read along with this one. Choose another folder.",
            path=printable(stale),
        )
    for file in written:
        _protect(file, record.round)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptionError(
            "unwritable", "Cannot write {path}: {cause}.", path=printable(folder), cause=error.strerror
        ) from error
    book = ReviewBook(record)
    book.add_overview({rater: file.name for rater, file in files.items()}, "File")
    _save(book, written[0], record.round)
    for rater, own in own_records.items():
        book = ReviewBook(own)
        book.add_rater("Reviews", rater, own.items)
        _save(book, files[rater], record.round)
    return written


def _sheet_titles(raters: Iterable[str]) -> dict[str, str]:
    """Name a sheet after each rater, such that no two names are equal but for case."""

    def candidates(rater: str) -> Iterator[str]:
        for number in count(1):
            ending = f" ({number})" * (number > 1)
            start = shown(rater).encode("utf-16-le")[: 2 * (_LONGEST_TITLE - len(ending))]
            yield _FORBIDDEN.sub("_", key_of(start.decode("utf-16-le", "ignore"))) + ending

    names, taken = {}, {name.casefold() for name in (_RESERVED_TITLE, OVERVIEW_SHEET, RECORD_SHEET)}
    for rater in raters:
        names[rater] = next(name for name in candidates(rater) if name.upper().casefold() not in taken)
        taken.add(names[rater].upper().casefold())
    return names


def _save(book: ReviewBook, path: Path, round_number: int) -> None:
    data = book.finished()
    with zipfile.ZipFile(data, "a") as archive:
        archive.comment = _checksum(archive, round_number)
    with replacing(path) as scratch:
        scratch.write_bytes(data.getbuffer())


def _checksum(archive: zipfile.ZipFile, round_number: int) -> bytes:
    """Sum up a workbook as it was written. Once any program has saved it, its zip comment no longer matches."""
    parts = [(member.filename, member.CRC) for member in archive.infolist()]
    return hashlib.sha256(repr((round_number, parts)).encode()).hexdigest().encode()


def _protect(path: Path, round_number: int) -> None:
    """Refuse to replace any file but a workbook of the same round that nobody has saved since."""
    try:
        if not path.is_file() or not path.stat().st_size:
            return
        with zipfile.ZipFile(path) as archive:
            is_untouched = archive.comment == _checksum(archive, round_number)
    except (zipfile.BadZipFile, OSError):
        is_untouched = False
    if not is_untouched:
        raise OptionError(
            "output_may_hold_marks",
            "{path} exists and may hold marks or another round, so nothing was written. "
            "Choose another name, or move that file away.",
            path=printable(path),
        )
