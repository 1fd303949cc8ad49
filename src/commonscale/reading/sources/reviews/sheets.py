"""Finds the reviews on the raters' sheets by their labels, so that sheets, rows and columns may have been moved."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from commonscale.core.errors import DataError
from commonscale.core.formatting import quoted
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Message, Quoted
from commonscale.reading.sources.sheets import Sheet, fault_error, is_total_label
from commonscale.reading.vocabulary.cells import is_blank
from commonscale.writing.review_record import COMMENT_HEADER, ITEM_HEADER, RATER_LABEL, Record, Row, shown

_Cells = list[str | None]


class ReviewFile(NamedTuple):
    """A review workbook that has been loaded."""

    name: str
    record: Record
    sheets: list[Sheet]


class Review(NamedTuple):
    """What one rater has typed for one item. The ids are keys."""

    round: int
    rater: str
    item: str
    marks: tuple[str | None, ...]
    comment: str | None
    place: str
    """The file, sheet and row, for an error."""

    @property
    def is_done(self) -> bool:
        return not all(map(is_blank, self.marks))


def reviews_in(file: ReviewFile, items: Mapping[str, Row], notes: list[Message]) -> Iterator[Review]:
    """Give the rows that something was typed in, and add to `notes`. `items` are by their ids as a cell shows them."""
    record = file.record
    raters = {shown(row["rater"]): key_of(row["rater"]) for row in record.raters}
    titles = {_title(row.get("title")) for row in record.items} - {""}
    for sheet in file.sheets:
        rows, name = list(map(list, sheet.cells.rows())), f"{file.name}, sheet {quoted(sheet.title)}"
        top = next((at for at, cells in enumerate(rows) if _is_header(cells, record)), None)
        rater = _rater(rows[: 1 if top is None else top])
        if top is None and rater is None:
            continue  # the overview, or somebody's own notes
        if rater is None:
            raise DataError(
                "unnamed_judge",
                "{source} does not say whose it is. Above its headers, put back a cell with {label} and the name.",
                source=name,
                label=Quoted(RATER_LABEL),
            )
        if top is None:
            raise _header_error(name, ITEM_HEADER, n_found=0)
        columns = _Columns.of(rows[top], record, name)
        for fault in sheet.faults:
            if fault.column in columns.marks and not fault.error and rows[fault.row][columns.item] in items:
                raise fault_error(fault, name, rows[top][fault.column])
            rows[fault.row][fault.column] = fault.error or None
        for at, cells in enumerate(rows):
            label, marks = shown(cells[columns.item]), tuple(cells[column] for column in columns.marks)
            comment = None if columns.comment is None else cells[columns.comment]
            if at == top or (at < top and label not in items) or not (any(marks) or comment):
                continue
            title = "" if columns.title is None else _title(cells[columns.title])
            place = f"{name}, row {at + 1}"
            if label in items and (title not in titles or title == _title(items[label].get("title"))):
                item = key_of(items[label]["item"])
                yield Review(record.round, raters.get(rater, rater), item, marks, comment, place)
            elif label in items:
                raise DataError(
                    "mismatched_title",
                    "{place}: {item} stands beside the title of another entry, as when only some columns are sorted. "
                    "Put each mark beside its own entry and title.",
                    place=place,
                    item=Ids.of("item", [label]),
                )
            elif title not in titles and (not label or is_total_label(label) or all(map(is_blank, marks))):
                template = "Left out a row that names no entry, on the sheet of {rater}."
                notes.append(Message("row_without_entry", template, rater=Ids.of("rater", [raters.get(rater, rater)])))
            else:
                raise DataError(
                    "unknown_entry",
                    "{place}: {item} is not an entry of the plan. Put back the entry's id, or clear the row.",
                    place=place,
                    item=Quoted(label),
                )


class _Columns(NamedTuple):
    """Where a sheet has its columns. Only those of the entry and the marks are needed."""

    item: int
    marks: list[int]
    title: int | None
    comment: int | None

    @classmethod
    def of(cls, cells: _Cells, record: Record, name: str) -> "_Columns":
        headers = list(map(_folded, cells))

        def position(header: str) -> int:
            if (n_found := headers.count(_folded(header))) != 1:
                raise _header_error(name, header, n_found)
            return headers.index(_folded(header))

        def position_if_any(header: str | None) -> int | None:
            return position(header) if header and _folded(header) in headers else None

        marks = list(map(position, record.rubric.weights))
        title = position_if_any(record.detail_headers.get("title"))
        return cls(position(ITEM_HEADER), marks, title, position_if_any(COMMENT_HEADER))


def _folded(cell: str | None) -> str:
    return shown(cell).casefold()


def _title(cell: object) -> str:
    return " ".join(key_of(cell).split())


def _is_header(cells: _Cells, record: Record) -> bool:
    """Say whether a row has two of the headers, so that the loss of one can be named."""
    return len({*map(_folded, cells)} & {*map(_folded, [ITEM_HEADER, COMMENT_HEADER, *record.rubric.weights])}) > 1


def _rater(rows: list[_Cells]) -> str | None:
    labels = (cell for cells in rows for cell in cells if cell and cell.startswith(RATER_LABEL))
    return key_of(next(labels, "").removeprefix(RATER_LABEL)) or None


def _header_error(name: str, header: str, n_found: int) -> DataError:
    if n_found:
        template = "{source} has more than one column {header}. Rename the one that was added."
        return DataError("ambiguous_column", template, source=name, header=Quoted(header))
    template = "{source} has no column {header}. Put back that header as it was."
    return DataError("no_such_column", template, source=name, header=Quoted(header))
