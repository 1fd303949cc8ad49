"""Makes one table of any number of review workbooks, and settles the options that they remember."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError, NoRatings
from commonscale.core.formatting import count, quoted
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Message, Quoted
from commonscale.core.roster import Roster
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.reviews.copies import without_copies
from commonscale.reading.sources.reviews.rosters import (
    comment_notes,
    joined_roster,
    lost_marks_notes,
    progress_notes,
    unplanned_notes,
)
from commonscale.reading.sources.reviews.sheets import Review, ReviewFile, reviews_in
from commonscale.reading.sources.table import SAMPLE_ROWS, Table, Task, frame_reader
from commonscale.reading.vocabulary.headers import role_of
from commonscale.reading.wording import quoted_list
from commonscale.writing.review_record import Record, shown

COMMENT_COLUMN = "comment"

_KEPT = ("title", "track")


class ReviewFiles(NamedTuple):
    """The review workbooks of one source, which is a file or a folder."""

    name: str
    files: list[ReviewFile]
    left_out: Sequence[str] = ()
    """The names of a folder's other workbooks."""


@dataclass(frozen=True)
class _Reviews(Table):
    """A table whose errors name the file, sheet and row that a review came from."""

    places: Sequence[str] = ()

    def locate(self, number: Any, column: object = None) -> str:
        return self.places[int(number)] + ("" if column is None else f", column {quoted(column)}")


def review_table(
    sources: Sequence[ReviewFiles], options: ReadingOptions, others: Sequence[Table] = ()
) -> tuple[Table, ReadingOptions]:
    """Give a row for each review, done or not, under headers that match those of the `others` read along with it."""
    files = sorted((file for source in sources for file in source.files), key=lambda file: file.record.round)
    _require_one_rubric(files)
    records = [file.record for file in files]
    items = {shown(row["item"]): row for record in records for row in record.items}
    notes: list[Message] = []
    reviews = without_copies(review for file in files for review in reviews_in(file, items, notes))
    roster = joined_roster(records, reviews)
    notes += [*progress_notes(records, roster), *comment_notes(reviews), *unplanned_notes(records, reviews)]
    notes += () if others else lost_marks_notes(roster, reviews)
    if left_out := [name for source in sources for name in source.left_out]:
        template = "Left out of the folder, as no plan wrote them: {files}."
        notes.append(Message("files_left_out", template, files=quoted_list(left_out)))

    name = sources[0].name + f" (and {len(sources) - 1} more)" * (len(sources) > 1)
    pending = roster.assigned.filter(~pl.col("done")).select("rater", "item").rows()
    blanks = (None,) * len(records[0].rubric.criteria)
    reviews = [review for review in reviews if review.is_done]
    reviews += [Review(roster.round, rater, item, blanks, None, name) for rater, item in pending]
    renamed = _headers_of_others(others, records[0], options)
    frame = _frame(reviews, records).rename(renamed)

    def read(wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        if len(reviews) == len(pending) and not others:
            raise NoRatings(
                "no_ratings",
                "{source} holds no marks yet: none of its {reviews} is filled in. "
                "Give the files that the judges have filled in and saved.",
                source=name,
                reviews=count(len(pending), "review"),
            )
        return frame_reader(frame, 0)(wanted, numeric)

    table = _Reviews(
        name,
        frame.columns,
        frame.head(SAMPLE_ROWS).to_series,
        read,
        first_number=0,
        is_typed=False,
        final_ids=lambda at, keys: _as_listed(keys, roster, at),
        notes=tuple(dict.fromkeys(notes)),
        roster=roster,
        places=[review.place for review in reviews],
    )
    return table, _settled(options, records, renamed)


def _require_one_rubric(files: Sequence[ReviewFile]) -> None:
    if odd := [file for file in files if file.record.rubric != files[0].record.rubric]:
        raise DataError(
            "unlike_rubrics",
            "{first} and {other} differ in their criteria, weights, scales or direction, so their marks cannot be "
            "put together. Score them apart.",
            first=files[0].name,
            other=odd[0].name,
        )


def _frame(reviews: Sequence[Review], records: Sequence[Record]) -> pl.DataFrame:
    """Lay out the reviews as text: the rater, the item and its further columns, the marks and the comment."""
    items = {key: row for record in records for key, row in record.items_by_key.items()}
    columns: dict[str, list[Any]] = {
        "rater": [review.rater for review in reviews],
        "item": [review.item for review in reviews],
    }
    for name, header in _detail_headers(records).items():
        columns[header] = [key_of(items.get(review.item, {}).get(name)) or None for review in reviews]
    for at, criterion in enumerate(records[0].rubric.weights):
        columns[criterion] = [review.marks[at] for review in reviews]
    columns[COMMENT_COLUMN] = [review.comment for review in reviews]
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _detail_headers(records: Sequence[Record]) -> dict[str, str]:
    return {name: header for record in records for name, header in record.detail_headers.items()}


def _as_listed(keys: pl.Series, roster: Roster, column: int) -> pl.Series:
    """Give raters or items the type that they had in the plan, if it lists them all."""
    if column > 1:
        return keys
    listed = (roster.raters["rater"], roster.items["item"])[column]
    positions = {key: at for at, key in enumerate(keys_of(listed))}
    return listed.gather([positions[key] for key in keys]) if positions.keys() >= set(keys) else keys


def _headers_of_others(others: Sequence[Table], record: Record, options: ReadingOptions) -> dict[str, str]:
    """Match the columns of ids and marks to those of other tables, such as the export of a first round."""
    criteria = list(record.rubric.weights)
    roles = {"rater": "rater", "item": "item"} | ({criteria[0]: "rating"} if len(criteria) == 1 else {})
    matched: dict[str, str] = {}
    for table in others:
        for ours in ("rater", "item", *criteria):
            role = roles.get(ours)
            given = getattr(options, role) if role else None
            wanted = [matched[ours]] if ours in matched else [*column_names(given), ours]
            found = [header for name in wanted for header in table.headers if header.casefold() == name.casefold()]
            if not found and role and ours not in matched:
                found = [header for header in table.headers if role_of(header) == role]
            if len(set(found)) != 1 or matched.setdefault(ours, found[0]) not in table.headers:
                raise DataError(
                    "unlike_tables",
                    "To be read with a review workbook, {source} needs a row for each review, and one column {column}.",
                    source=table.name,
                    column=Quoted(matched.get(ours, ours)),
                )
    return matched


def _settled(options: ReadingOptions, records: Sequence[Record], renamed: dict[str, str]) -> ReadingOptions:
    """Fill in the options that the user left open."""
    rubric, details = records[0].rubric, _detail_headers(records)
    ignored = {name.casefold() for name in column_names(options.ignore)}
    named = ignored | {name.casefold() for role in (options.item, options.by) for name in column_names(role)}
    kept = [details[name] for name in _KEPT if name in details and details[name].casefold() not in named]
    weights = {renamed.get(name, name): weight for name, weight in rubric.weights.items()}
    return replace(
        options,
        rater=options.rater or renamed.get("rater", "rater"),
        item=options.item or renamed.get("item", "item"),
        rating=options.rating or {name: weight for name, weight in weights.items() if name.casefold() not in ignored},
        keep=[*kept, *column_names(options.keep)] or None,
        scale=rubric.scale if options.scale is None else options.scale,
        lower_is_better=options.lower_is_better or rubric.lower_is_better,
    )
