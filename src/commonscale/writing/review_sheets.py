"""Lays out the sheets of a review workbook."""

from collections import Counter
from io import BytesIO
from typing import Any

from commonscale.core.formatting import count
from commonscale.core.ids import key_of
from commonscale.core.rubric import Criterion
from commonscale.writing.review_record import COMMENT_HEADER, ITEM_HEADER, RATER_LABEL, RECORD_SHEET, Record, Row, shown

OVERVIEW_SHEET = "Overview"

_SCALE_ROW, _HEADER_ROW = 2, 3
_NARROWEST, _WIDEST, _COMMENT_WIDTH, _PADDING = 10, 45, 60, 3  # in characters
_FILLED_IN = {"bg_color": "#FFF9E5", "border": 1, "border_color": "#D9D9D9", "valign": "top"}
_STYLES = {
    "title": {"bold": True, "font_size": 14},
    "hint": {"font_color": "#595959"},
    "header": {"bold": True, "bottom": 1, "text_wrap": True},
    "text": {"num_format": "@", "valign": "top", "text_wrap": True},
    "mark": _FILLED_IN | {"align": "center"},
    "comment": _FILLED_IN | {"num_format": "@", "text_wrap": True},
}


class ReviewBook:
    """One workbook, which is built in memory."""

    def __init__(self, record: Record) -> None:
        from xlsxwriter import Workbook

        self._record, self._data = record, BytesIO()
        self._book = Workbook(self._data, {"in_memory": True})
        self._styles = {name: self._book.add_format(style) for name, style in _STYLES.items()}

    def add_overview(self, places: dict[str, str], place_header: str) -> None:
        """Add the chair's list of the raters, with the sheet or the file of each."""
        sheet = self._book.add_worksheet(OVERVIEW_SHEET)
        n_reviews = Counter(pair["rater"] for pair in self._record.assignments)
        self._write(sheet, 0, 0, f"Round {self._record.round}: {count(n_reviews.total(), 'review')}", "title")
        self._write(sheet, 1, 0, "This file also holds every judge's conflicts and bids, on a hidden sheet.", "hint")
        for at, header in enumerate([RATER_LABEL.rstrip(":"), place_header, "Reviews"]):
            self._write(sheet, _HEADER_ROW, at, header, "header")
        for row, (rater, place) in enumerate(places.items(), start=_HEADER_ROW + 1):
            self._write(sheet, row, 0, shown(rater), "text")
            self._write(sheet, row, 1, place, "text")
            sheet.write_number(row, 2, n_reviews[rater])
        sheet.set_column(0, 1, _width([*places, *places.values()]))

    def add_rater(self, title: str, rater: str, items: list[Row]) -> None:
        """Add the sheet that a rater fills in."""
        sheet, rubric, details = self._book.add_worksheet(title), self._record.rubric, self._record.detail_headers
        best = "Lower" if rubric.lower_is_better else "Higher"
        self._write(sheet, 0, 0, f"{RATER_LABEL} {shown(rater)}", "title")
        self._write(sheet, 1, 0, f"Round {self._record.round}. Fill in the shaded cells. {best} is better.", "hint")
        columns = {ITEM_HEADER: [shown(row["item"]) for row in items]}
        columns |= {_capitalised(header): [key_of(row[name]) for row in items] for name, header in details.items()}
        rows = range(_HEADER_ROW + 1, _HEADER_ROW + 1 + len(items))
        headers = [*columns, *rubric.weights, COMMENT_HEADER]
        for at, header in enumerate(headers):
            self._write(sheet, _HEADER_ROW, at, shown(header), "header")
        for at, (header, texts) in enumerate(columns.items()):
            sheet.set_column(at, at, _width([header, *texts]))
            for row, text in zip(rows, texts, strict=True):
                self._write(sheet, row, at, text, "text")
        is_weighted = len(set(rubric.weights.values())) > 1
        for at, criterion in enumerate(rubric.criteria, start=len(columns)):
            hint = _scale(criterion) + f", weight {criterion.weight:g}" * is_weighted
            self._write(sheet, _SCALE_ROW, at, hint, "hint")
            sheet.set_column(at, at, _width([hint, criterion.name]))
            sheet.write_column(rows[0], at, [None] * len(rows), self._styles["mark"])
            sheet.data_validation(rows[0], at, rows[-1], at, _validation(criterion))
        last = len(headers) - 1
        self._write(sheet, _SCALE_ROW, last, "Optional. The entrant may be shown it.", "hint")
        sheet.set_column(last, last, _COMMENT_WIDTH)
        sheet.write_column(rows[0], last, [None] * len(rows), self._styles["comment"])
        sheet.freeze_panes(rows[0], 0)
        sheet.ignore_errors({"number_stored_as_text": f"A1:XFD{rows[-1] + 1}"})
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

    def finished(self) -> BytesIO:
        """Add the record, and give the file's bytes."""
        sheet = self._book.add_worksheet(RECORD_SHEET)
        for row, text in enumerate(self._record.cells()):
            sheet.write_string(row, 0, text)
        sheet.very_hidden()
        self._book.close()
        return self._data

    def _write(self, sheet: Any, row: int, column: int, text: str, style: str) -> None:
        # XlsxWriter takes text between <r> and </r> for its own markup, unless something follows.
        sheet.write_string(row, column, text + " " * text.endswith("</r>"), self._styles[style])


def _capitalised(header: str) -> str:
    return header.capitalize() if header.isascii() and header.islower() else header


def _scale(criterion: Criterion) -> str:
    return f"{criterion.low:g} to {criterion.high:g}"


def _validation(criterion: Criterion) -> dict[str, Any]:
    return {
        "validate": "decimal",
        "criteria": "between",
        "minimum": criterion.low,
        "maximum": criterion.high,
        "error_message": f"Type a number from {_scale(criterion)}, or leave the cell blank.",
    }


def _width(texts: list[str]) -> int:
    return min(max(_NARROWEST, *map(len, texts)), _WIDEST) + _PADDING
