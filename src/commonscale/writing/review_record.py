"""The stored format of a review workbook: its fixed labels, and the record of the plan on its hidden sheet.

`docs/workbook.md` describes it. A change that an older reader would get wrong needs a new `VERSION`.
"""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Ids, Quoted
from commonscale.core.roster import Roster
from commonscale.core.rubric import Criterion, Rubric

VERSION = 1
RECORD_SHEET, SIGNATURE = "commonscale record", "commonscale review workbook"
RATER_LABEL, ITEM_HEADER, COMMENT_HEADER = "Judge:", "Entry", "Comment"

Row = dict[str, Any]

_RESERVED = {"rater", "item", ITEM_HEADER.casefold(), COMMENT_HEADER.casefold()}
_TABLES = ("items", "raters", "conflicts", "bids", "assigned", "assignments")
_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # a workbook's own escapes, which not every parser undoes
_CELL_LENGTH = 30_000  # a cell holds 32,767 characters
_FENCE = "|"  # round each piece, so that none is trimmed or taken for a formula


@dataclass(frozen=True)
class Record:
    """What a workbook remembers. The tables are those of a `Roster`, and the `assignments` are this round's."""

    round: int
    rubric: Rubric
    is_whole: bool
    """False in the file of one rater, whose tables hold only what concerns that rater."""
    items: list[Row]
    raters: list[Row]
    conflicts: list[Row]
    bids: list[Row]
    assigned: list[Row]
    assignments: list[Row]

    @classmethod
    def of(cls, roster: Roster, assignments: pl.DataFrame, rubric: Rubric) -> Self:
        if taken := [name for name in rubric.weights if name.casefold() in _RESERVED]:
            raise OptionError(
                "bad_option_value",
                "{--criteria} cannot include {name}, as the workbook has such a column already.",
                name=Ids.of("column", taken),
            )
        pairs = roster.conflicts, roster.bids, roster.assigned, assignments.select("rater", "item")
        tables = [_rows(roster.items), _rows(roster.raters), *(_rows(_with_keys(each)) for each in pairs)]
        return cls(roster.round, rubric, True, *tables)

    @classmethod
    def from_cells(cls, cells: list[str], name: str) -> Self:
        """Read the first column of the hidden sheet: the signature, the version, and JSON in pieces."""
        try:
            if (version := int(cells[1])) > VERSION:
                raise DataError(
                    "newer_workbook",
                    "{source} is a review workbook of version {version}, and this commonscale reads up to version "
                    "{known}. Upgrade commonscale.",
                    source=name,
                    version=version,
                    known=VERSION,
                )
            text, digest = "".join(cell[1:-1] for cell in cells[3:]), cells[2]
            stored = json.loads(text if digest == _digest(text) else "")
            rubric = Rubric(tuple(Criterion(**each) for each in stored["criteria"]), stored["lower_is_better"])
            return cls(stored["round"], rubric, stored["is_whole"], *(stored[key] for key in _TABLES))
        except DataError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            raise DataError(
                "damaged_workbook",
                "{source}: the hidden sheet {sheet} has been changed, as by Replace All. "
                "Copy the marks into the workbook as it was first written.",
                source=name,
                sheet=Quoted(RECORD_SHEET),
            ) from error

    def cells(self) -> list[str]:
        """Give the first column of the hidden sheet."""
        text = self._json()
        pieces = (_FENCE + text[at : at + _CELL_LENGTH] + _FENCE for at in range(0, len(text), _CELL_LENGTH))
        return [SIGNATURE, str(VERSION), _digest(text), *pieces]

    def for_each_rater(self) -> Iterator[tuple[str, Self]]:
        """Give each rater who has work, with a record that holds nothing of the others."""
        own = {table: _by_rater(getattr(self, table)) for table in _TABLES if table != "items"}
        for rater in filter(own["assignments"].__contains__, own["raters"]):
            tables: dict[str, Any] = {table: rows[rater] for table, rows in own.items()}
            items = [self.items_by_key[pair["item"]] for pair in tables["assignments"]]
            yield rater, replace(self, is_whole=False, items=items, **tables)

    @cached_property
    def items_by_key(self) -> dict[str, Row]:
        return {key_of(row["item"]): row for row in self.items}

    @cached_property
    def detail_headers(self) -> dict[str, str]:
        """The header of each further column of the items. It is the column's name, unless that is taken."""
        taken, headers = _RESERVED | {name.casefold() for name in self.rubric.weights}, {}
        for column in (name for row in self.items[:1] for name in row if name != "item"):
            header = key_of(column)
            while header.casefold() in taken:
                header += " of entry"
            headers[column] = header
            taken.add(header.casefold())
        return headers

    def _json(self) -> str:
        stored = {
            "round": self.round,
            "criteria": [each._asdict() for each in self.rubric.criteria],
            "lower_is_better": self.rubric.lower_is_better,
            "is_whole": self.is_whole,
        } | {table: getattr(self, table) for table in _TABLES}
        # A workbook has escapes of the form _x000D_, and some programs join runs of spaces.
        return json.dumps(stored, separators=(",", ":")).replace("_x", r"\u005fx").replace("  ", r" \u0020")


def shown(value: Any) -> str:
    """Give the text by which an id or a header is shown in a cell, and recognised there."""
    return _ESCAPE.sub(r"\\x5f", printable(key_of(value)))


def record_cells(book: Any) -> list[str] | None:
    """Give the cells of the record in a workbook that fastexcel has opened, or None if it is no review workbook."""
    for title in sorted(book.sheet_names, key=lambda title: title != RECORD_SHEET):
        sheet = book.load_sheet(title, header_row=None, dtypes="string")
        cells = [cell for column in sheet.to_arrow().columns[:1] for cell in column.drop_null().to_pylist()]
        if cells[:1] == [SIGNATURE]:
            return cells
    return None


def is_review_workbook(path: Path) -> bool:
    """Say whether a file is a review workbook, of any version."""
    import fastexcel

    try:
        return path.is_file() and record_cells(fastexcel.read_excel(path)) is not None
    except fastexcel.FastExcelError:
        return False


def _digest(text: str) -> str:
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _with_keys(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.with_columns(keys_of(pairs["rater"]), keys_of(pairs["item"]))


def _rows(table: pl.DataFrame) -> list[Row]:
    """Give rows of the values that JSON has. Any other, such as a date, becomes text."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return value if isinstance(value, str | int | None) else key_of(value)

    return [{name: plain(value) for name, value in row.items()} for row in table.iter_rows(named=True)]


def _by_rater(rows: list[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[key_of(row["rater"])].append(row)
    return found
