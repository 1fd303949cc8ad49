"""Reads several sheets of a workbook as one table, and tells whether each is one judge's."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from commonscale.core.messages import Message, Option
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.stacking import stacked
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import TOTAL_LABEL, role_of
from commonscale.reading.wording import MOST_CHOICES_SHOWN, quoted_list

SHEET_COLUMN = "sheet"
"""The name by which options refer to the sheet that a row is on."""

_ROUNDING = 0.051  # of a mean that is stored to one decimal


def names_sheet_column(tables: dict[str, Table], options: ReadingOptions) -> bool:
    """Say whether an option refers to the sheets' names, as in `rater="sheet"`."""
    given = (options.rater, options.item, options.by, options.keep)
    names = [name for value in given for name in column_names(value)]
    is_taken = any(SHEET_COLUMN in map(str.casefold, table.headers) for table in tables.values())
    return SHEET_COLUMN in names and not is_taken


def stacked_sheets(tables: dict[str, Table], options: ReadingOptions) -> Table:
    """Stack sheets, which are given by their titles. If each looks like one rater's marks, its title is the rater."""
    parts, titles = list(tables.values()), list(tables)
    listed = quoted_list(titles, most=MOST_CHOICES_SHOWN)
    note = Message("sheets_taken", "Read the sheets {sheets} as one table.", sheets=listed)
    if names_sheet_column(tables, options):
        table = stacked(parts, titles, SHEET_COLUMN)
    elif _are_score_sheets(parts, options):
        table = stacked(parts, titles, "rater")
        note = Message("sheet_per_rater", "Each sheet was taken as one rater's: {sheets}.", sheets=listed)
    else:
        table = stacked(parts, titles)
        if not _names_raters(table, options):
            option = Option("rater", SHEET_COLUMN)
            note = Message("sheets_taken", "{note} If each is one rater's, give {option}.", note=note, option=option)
    return replace(table, notes=(note, *table.notes))


def are_plainly_raters(tables: dict[str, Table], options: ReadingOptions) -> bool:
    """Say whether each sheet is one rater's, with no sign that some are rounds or a summary of the others."""
    parts = list(tables.values())
    is_numbered = any(re.search(r"\d", title) and role_of(re.sub(r"\d.*", "", title)) != "rater" for title in tables)
    if is_numbered or any(re.match(TOTAL_LABEL, title) for title in tables) or not _are_score_sheets(parts, options):
        return False
    return not _has_summary([_marks(table, options) or {} for table in parts])


def _names_raters(table: Table, options: ReadingOptions) -> bool:
    return bool(options.rater or options.rows) or "rater" in map(role_of, table.headers)


def _are_score_sheets(tables: list[Table], options: ReadingOptions) -> bool:
    """Say whether each table marks items once and names no rater, and shares some item with another table."""
    marks = [_marks(table, options) for table in tables]
    sheets_per_item = Counter(item for own in marks for item in own or ())
    return all(own and any(sheets_per_item[item] > 1 for item in own) for own in marks)


def _marks(table: Table, options: ReadingOptions) -> dict[tuple[str, ...], float | None] | None:
    """Give the sampled marks by item, or None unless the table has a column of marks and a row for each item."""
    items, ratings = _columns(table, "item", options), _columns(table, "rating", options)
    items = items or [at for at in range(len(table.headers)) if at not in ratings][:1]
    if _names_raters(table, options) or not items or not ratings:
        return None
    rows = zip(
        zip(*map(table.peek, items), strict=True), table.peek(ratings[0]).cast(pl.Float64, strict=False), strict=True
    )
    named = [(item, mark) for item, mark in rows if any(item)]
    return marks if len(marks := dict(named)) == len(named) else None


def _columns(table: Table, role: str, options: ReadingOptions) -> list[int]:
    if not (given := getattr(options, role)):
        return [at for at, header in enumerate(table.headers) if role_of(header) == role]
    names = {name.casefold() for name in column_names(given)}
    return [at for at, header in enumerate(table.headers) if header.casefold() in names]


def _has_summary(marks: list[dict[tuple[str, ...], float | None]]) -> bool:
    """Say whether one sheet's marks are the sums or the means of the others'."""
    if len(marks) < 3:
        return False
    items = list({item for own in marks for item in own})
    grid = np.array([[own.get(item) for item in items] for own in marks], float)
    for at, own in enumerate(grid):
        others = np.delete(grid, at, axis=0)
        sums, counts = np.nansum(others, axis=0), np.isfinite(others).sum(axis=0)
        shared = np.isfinite(own) & (counts > 0)
        for summary in (sums, sums / np.maximum(counts, 1)):
            if shared.sum() > 1 and (abs(own - summary)[shared] < _ROUNDING).all():
                return True
    return False
