"""Finds the header among the first rows of a sheet or a text file."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from statistics import median_low
from unicodedata import normalize

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Message, Option, Quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import empty_error
from commonscale.reading.vocabulary.cells import holds_numbers, is_blank, is_number
from commonscale.reading.vocabulary.headers import count_roles, is_row_number, role_of, stem

MOST_TITLE_ROWS = 30
MOST_COLUMNS = 100_000


@dataclass(frozen=True)
class Heading:
    """The top of a table: its headers, and where its data starts."""

    headers: list[str]
    has_header: bool
    first_row: int
    """The position of the first row of data."""
    body: list[list[str]]
    """The first rows of data."""
    notes: tuple[Message, ...]
    codes: tuple[str, ...] = ()
    """The columns' second names, where a survey's export has a row of codes such as `Q1_1` above the questions."""

    @property
    def labels(self) -> range | None:
        """The columns' ids where there is no header to give them: their positions."""
        return None if self.has_header else range(len(self.headers))

    def peek(self, at: int) -> pl.Series:
        """Give the first cells of the column at a position."""
        cells = self._columns[at] if at < len(self._columns) else [None] * len(self.body)
        return pl.Series(cells, dtype=pl.String)

    @cached_property
    def _columns(self) -> list[tuple[str | None, ...]]:
        return list(zip_longest(*([cell or None for cell in row] for row in self.body)))


def find_heading(rows: list[list[str]], name: str, options: ReadingOptions) -> Heading:
    """Pass over any title rows, and take the next row as the header unless it is data."""
    if any(len(row) > MOST_COLUMNS for row in rows):
        raise DataError(
            "too_many_columns",
            "{source} has over {limit:,} columns, which is the limit. Give one rating a row.",
            source=name,
            limit=MOST_COLUMNS,
        )
    rows = [[cell.strip(" \t\r\n\xa0\ufeff") for cell in row] for row in rows]
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise empty_error(name)
    width = max(len(rows[at]) for at in filled)
    if options.columns is not None:
        names = options.columns.split(",") if isinstance(options.columns, str) else list(options.columns)
        if len(names) > width:
            raise DataError(
                "too_many_names",
                "{--columns} names {given} columns, and {source} has {width}.",
                given=len(names),
                source=name,
                width=width,
            )
        first = filled[0] + bool(options.header)
        return Heading([name.strip() for name in names] + [""] * (width - len(names)), True, first, rows[first:], ())

    top = _top_row(rows, filled)
    stacked = None if options.header is False else _stacked_header(rows, top)
    top = stacked[0].start if stacked else top
    titles = [at for at in filled if at < top]
    notes: tuple[Message, ...] = ()
    if titles:
        title = next(cell for cell in rows[titles[0]] if cell)
        notes = (
            Message(
                "title_rows",
                "Left out {rows} above the table, from {title}.",
                rows=count(len(titles), "row"),
                title=Quoted(title),
            ),
        )
    if stacked:
        span, headers = stacked
        body = [row for row in rows[span.stop :] if any(row)]
        note = Message("header_rows", "The header takes up {rows}.", rows=count(len(span), "row"))
        codes = tuple(rows[top]) if headers == rows[top + 1] else ()
        return Heading([normalize("NFC", cell) for cell in headers], True, span.stop, body, (*notes, note), codes)
    body = [row for row in rows[top + 1 :] if any(row)]
    if _is_header(rows[top], body, name, options) if options.header is None else options.header:
        return Heading([normalize("NFC", cell) for cell in rows[top]], True, top + 1, body, notes)
    return Heading([str(at) for at in range(width)], False, top, [rows[top], *body], notes)


def _top_row(rows: list[list[str]], filled: list[int]) -> int:
    """Find the first row that is no title. A title is text, and has fewer cells than the table has."""
    cells = {at: [cell for cell in rows[at] if cell] for at in filled}
    for order, at in enumerate(filled[:MOST_TITLE_ROWS]):
        below = filled[order + 1 :]
        usual = median_low(len(cells[other]) for other in below[len(below) // 2 :]) if below else 0
        is_data = len(cells[at]) > 1 and is_number(cells[at][-1]) and not cells[at][0].endswith(":")
        named_below = any(count_roles(rows[other]) > max(1, count_roles(rows[at])) for other in below[:MOST_TITLE_ROWS])
        is_full = len(cells[at]) + (not rows[at][0]) >= max(usual, 2) and (len(cells[at]) > 1 or len(rows[at]) == 2)
        all_numbers = all(is_number(cell) or is_blank(cell) for cell in cells[at])
        if not named_below and (is_data or is_full or all_numbers or count_roles(rows[at]) > 1):
            return at
    return filled[0]


def _stacked_header(rows: list[list[str]], top: int) -> tuple[range, list[str]] | None:
    """Find a header of several rows, of which `top` is one. Give their positions, and one name for each column."""
    for first in range(max(top - 1, 0), min(top + 1, len(rows) - 2)):
        upper, lower, *body = rows[first:]
        # Qualtrics writes the questions' codes, then their text, and in a text file a row of JSON.
        if body[0] and body[0][0].startswith('{"ImportId"'):
            return range(first, first + 3), lower
        if sum(map(bool, upper)) < 2 or upper[0].endswith(":"):
            continue
        has_codes = any(re.fullmatch(r"Q\d+(_\d+)?", cell) for cell in upper)
        if has_codes and stem(upper[0]) == stem("".join(lower[:1])) != "" and not any(map(is_number, lower)):
            return range(first, first + 2), lower
        if _heads_groups(upper, lower, body, is_title=first < top):
            return range(first, first + 2), _joined_headers(upper, lower)
    return None


def _heads_groups(upper: list[str], lower: list[str], body: list[list[str]], *, is_title: bool) -> bool:
    """Say whether the upper row names groups of columns of marks, and the lower row the columns in each."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    spans = any(below and (not above or above == pairs[at][0]) for at, (above, below) in enumerate(pairs[1:]))
    if not spans or any(map(is_number, lower)) or count_roles(lower) > 1:
        return False
    names = [below for _, below in pairs if below]
    # A row that is a whole header by itself needs nothing from the title above it.
    if is_title and len(set(names)) == len(names) and not any(above and not below for above, below in pairs):
        return False
    labelled = [at for at, (_, below) in enumerate(pairs) if below and not holds_numbers(pl.Series([below]))]
    columns = ([cell for row in body for cell in row[at : at + 1] if cell] for at in labelled)
    over_marks = {
        lower[at]
        for at, cells in zip(labelled, columns, strict=True)
        if cells and lower[at] not in cells and holds_numbers(pl.Series(cells))
    }
    return len(over_marks) > 1


def _joined_headers(upper: list[str], lower: list[str]) -> list[str]:
    """Write two rows as one, in the form `Group [column]`. A merged cell has its text in its first column only."""
    headers, group = [], ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        if not below or below.endswith("Response"):  # SurveyMonkey's word under a question with one answer
            headers.append(above)
            group = ""
        else:
            group = above or group
            headers.append(f"{group} [{below}]" if group else below)
    return headers


def _is_header(row: list[str], body: list[list[str]], name: str, options: ReadingOptions) -> bool:
    """Say whether the top row names columns. Ids may be numbers, and then it can look like a row of ratings."""
    corner, *labels = row
    while labels and not labels[-1] and not any(len(other) > len(labels) and other[len(labels)] for other in body):
        labels.pop()
    if not labels or not all(is_number(label) or is_blank(label) for label in labels):
        return True
    if role_of(corner) or role_of(corner, possible=True) or (corner and is_row_number(corner)):
        return True
    if is_number(corner) or not all(map(str.isdigit, labels)) or len(set(labels)) < len(labels):
        return False
    firsts = [other[0] for other in body]
    if not corner and not all(is_number(cell) or is_blank(cell) for cell in firsts):
        return True
    if len(set(firsts)) < len(firsts) or any(map(is_blank, firsts)) or (corner and is_blank(corner)):
        return False
    counts_up = [int(label) for label in labels] in ([*range(len(labels))], [*range(1, len(labels) + 1)])
    if not corner and counts_up and firsts in ([str(first + at) for at in range(len(firsts))] for first in (0, 1)):
        return True
    if options.rows is None:
        return False  # the layout stage asks what a row is
    raise DataError(
        "ambiguous_header",
        "{source}: the first row could be a header of numbered ids, or a row of marks. Say which with {yes} or {no}.",
        source=name,
        yes=Option("header", True),
        no=Option("header", False),
    )
