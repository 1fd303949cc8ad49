"""Keeps what scoring has no use for: each rating's marks by criterion, its comments, and who could be named in them."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.ids import keys_of, position_of
from commonscale.core.rubric import Scale
from commonscale.reading.details import kept_positions
from commonscale.reading.layout.comments import comment_columns, criterion_names, holds_remarks
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.parse.coded import CodedChunk, CodedRatings
from commonscale.reading.sources.table import SAMPLE_ROWS, Chunk, Table, Task, row_numbers_at
from commonscale.reading.vocabulary.headers import IdRole, is_email, role_of, roles_mentioned, stem, words_of

# Text is slow to read, so in a source that is larger than a panel's the comments are read only if they are named.
_MOST_BYTES, _MOST_ROWS = 8 << 20, 100_000
_COMPRESSION = 8
_TEXTS = {"row": pl.Int64, "column": pl.Int64, "owner": pl.String, "text": pl.String}


@dataclass(frozen=True)
class Reviews:
    """The rows of a source as they were before criteria and repeats were averaged."""

    criteria: list[str] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    scales: dict[str, Scale] = field(default_factory=dict)
    """Each criterion's own scale, where a review workbook states it."""
    rows: CodedChunk | None = None
    """These are kept only where there are several criteria, or texts."""
    ids: dict[IdRole, pl.Series] = field(default_factory=dict)
    across: IdRole | None = None
    texts: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_TEXTS))
    """The `text` of each cell that was kept, by `row` and `column`, and the key of its `owner` in a wide table."""
    topics: dict[int, str] = field(default_factory=dict)
    """What each column of comments is called."""
    name_columns: dict[int, IdRole] = field(default_factory=dict)
    """The columns that hold another name for the rater or the item, such as an address or a title."""
    unrated: dict[IdRole, list[pl.Series]] = field(default_factory=dict)
    """The ids that were excluded or have no rating. A comment may name them all the same."""
    unread: list[str] = field(default_factory=list)
    """The headers of the comments that were passed over, as the source may be large or a cell holds an error."""
    private: list[str] = field(default_factory=list)
    """The headers of the remarks that are not plainly for one entrant."""
    last_counts: bool = False
    """Whether only the last of a rater's ratings of an item counts."""

    def of_group(self, group: Any) -> "Reviews":
        """Keep the rows of one group."""
        if self.rows is None:
            return self
        code = position_of(self.ids["group"], group)
        return replace(self, rows=self.rows.take(np.flatnonzero(self.rows.codes["group"] == code)))

    def marks(self) -> pl.DataFrame:
        """Give the keys of each rating's ids, its `row`, and its `marks`: an array with NaN for a blank criterion."""
        assert self.rows is not None
        keys: dict[str, pl.Series] = {
            role: keys_of(ids).gather(self.rows.codes[role]) for role, ids in self.ids.items()
        }
        marks = np.array(self.rows.ratings, np.float64).T
        table = pl.DataFrame({**keys, "row": np.asarray(self.rows.row_numbers, np.int64), "marks": marks})
        is_merged = self.last_counts and "rater" in keys
        return table.unique(list(keys), keep="last", maintain_order=True) if is_merged else table

    def cells(self, columns: Collection[int]) -> pl.DataFrame:
        """Give the `column` and the `text` of some cells, with the keys of the ratings that they belong to.

        A cell beside no rating that counts is left out. One for a whole row of a wide table has no `rater`.
        """
        assert self.rows is not None
        marks, texts = self.marks().drop("marks"), self.texts.filter(pl.col("column").is_in(list(columns)))
        if self.across is None:
            return marks.join(texts, on="row").sort("row", "column")
        owned = marks.join(texts, left_on=["row", self.across], right_on=["row", "owner"])
        rows = marks.drop(self.across).unique()
        shared = rows.join(texts.filter(pl.col("owner").is_null()), on="row")
        return pl.concat([owned, shared], how="diagonal").sort("row", "column")


class ReviewCollector:
    """Gives a `table` that notes down the comments as it is read. Without any, it is the source's own.

    `origin` is what the table was opened from, which may tell its size.
    """

    def __init__(self, source: Table, layout: Layout, options: ReadingOptions, origin: Any) -> None:
        self._source, self.table = source, source
        self._chunks: dict[int, pl.DataFrame] = {}
        headers, named = source.headers, NamedColumns.of(source, options)
        criteria = criterion_names(source, layout, named)
        free = sorted(set(named.free) - set(layout.columns))
        self._comments = comment_columns(source, layout, options, free, criteria)
        topics = {column.position: column.topic for column in self._comments}
        private = [headers[at] for at in free if at not in topics and holds_remarks(headers[at])]
        rubric = source.roster.rubric if source.roster else None
        scales = {each.name: (each.low, each.high) for each in rubric.criteria} if rubric else {}
        self._reviews = Reviews(criteria, layout.weights, scales, across=layout.across, private=private)
        if not topics:
            return
        is_short = 2 * len(source.peek(layout.rating_columns[0])) < SAMPLE_ROWS
        is_quick = is_short or source.roster or _is_small(origin)
        if not options.comments and (not is_quick or any(at in source.faulty for at in topics)):
            self._reviews = replace(self._reviews, unread=[headers[at] for at in topics])
            return
        others = sorted(set(range(len(headers))) - {*layout.columns, *topics, *source.faulty})
        kept = kept_positions(source, options)
        names = {at: role for at in others if (role := _names_whom(headers[at], layout, is_kept=at in kept))}
        self._reviews = replace(self._reviews, topics=topics, name_columns=names)
        self.table = replace(source, read=self._read)

    def reviews(self, coded: CodedRatings, options: ReadingOptions) -> Reviews:
        """Give the reviews, once the ratings are clean."""
        reviews = replace(self._reviews, unrated=coded.unrated_ids, last_counts=options.duplicates == "last")
        if self._chunks:
            reviews = replace(reviews, texts=pl.concat(self._chunks.values()))
        is_needed = self._chunks or len(reviews.criteria) > 1
        return replace(reviews, rows=coded.whole(), ids=dict(coded.ids)) if is_needed else reviews

    def _read(self, wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        positions = list(dict.fromkeys([*wanted, *self._reviews.topics, *self._reviews.name_columns]))
        for number, task in enumerate(self._source.read(positions, numeric)):
            yield partial(self._load, number, task, positions, wanted)

    def _load(self, number: int, task: Task, positions: list[int], wanted: Sequence[int]) -> Chunk:
        columns, row_numbers = task()
        cells = dict(zip(positions, columns, strict=True))
        rows = row_numbers_at(row_numbers, np.arange(len(row_numbers)))
        owners: dict[int, Any] = dict.fromkeys(self._reviews.name_columns)
        for at, _, owner, rater_column in self._comments:
            owners[at] = owner if rater_column is None else keys_of(cells[rater_column])
        texts = (
            pl.DataFrame({"row": rows, "column": at, "owner": owner, "text": keys_of(cells[at])}, _TEXTS)
            for at, owner in owners.items()
        )
        self._chunks[number] = pl.concat(texts).filter(pl.col("text") != "")
        return Chunk([cells[at] for at in wanted], row_numbers)


def without_comments(options: ReadingOptions) -> ReadingOptions:
    """Give the options with the named comments among the ignored columns, so that none is taken for ids or marks."""
    if options.comments is None:
        return options
    return replace(
        options, ignore=list(dict.fromkeys([*column_names(options.ignore), *column_names(options.comments)]))
    )


def _is_small(source: Any) -> bool:
    """Say whether a source is known, before it is read, to be no larger than a panel's."""
    if isinstance(source, Mapping):
        return all(len(column) <= _MOST_ROWS for column in source.values())
    if hasattr(source, "shape"):
        return bool(source.shape[0] <= _MOST_ROWS)
    parts = source if isinstance(source, list | tuple) else [source]
    if not isinstance(parts[0], str | os.PathLike):
        return parts is source and len(parts) <= _MOST_ROWS
    return all(map(os.path.isfile, parts)) and sum(map(_text_bytes, parts)) <= _MOST_BYTES


def _text_bytes(path: str | os.PathLike[str]) -> int:
    """Estimate how large a file would be as plain text."""
    return os.path.getsize(path) * (_COMPRESSION if Path(path).suffix.lower() in (".parquet", ".gz") else 1)


def _names_whom(header: str, layout: Layout, *, is_kept: bool) -> IdRole | None:
    """Say whether a column beside the ids holds other names of the raters, or of the items."""
    if holds_remarks(header) or (layout.across and layout.along not in layout.ids):
        return None
    roles, word = roles_mentioned(header), stem(header)
    is_name = is_email(header) or word in ("name", "first", "last", "full", "sur")
    if layout.across != "rater" and (roles == {"rater"} or (is_name and not roles and not is_kept)):
        return "rater"
    return "item" if layout.across != "item" and is_title(header) else None


def is_title(header: str) -> bool:
    """Say whether a header, such as `Title` or `Project name`, is that of a second name for the item."""
    *first, last = words_of(header) or [""]
    return last in ("title", "name") and all(role_of(word) == "item" for word in first)
