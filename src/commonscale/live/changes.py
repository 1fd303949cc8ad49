"""Reads a source as a log of changes, in which a row that holds no rating retracts the one that its pair had."""

import re
from ast import literal_eval
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.errors import NoRatings
from commonscale.core.ids import keys_of
from commonscale.core.options import does_not_apply
from commonscale.live.batches import Batch, read_batch
from commonscale.live.records import RecordFormat
from commonscale.reading.details import without_kept
from commonscale.reading.layout.named import has_column, position, weight_column
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.parse.entries import id_columns
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.parse.stage import parse
from commonscale.reading.parse.weights import weights_in
from commonscale.reading.sources.filtering import RowFilter
from commonscale.reading.sources.table import Chunk, Table, Task
from commonscale.reading.vocabulary.headers import IdRole

# A list as JSON, Python or NumPy writes it. The lists in a pandas column are read as such text too.
_ESCAPE = r"""\\[\\'"nt]|\\u[0-9a-fA-F]{4}"""
_MEMBER = rf"""'(?:[^'\\\x00-\x1f]|{_ESCAPE})*'|"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"|-?(?:0|[1-9][0-9]{{0,18}})\b"""
_LIST = rf"^\[\s*(?:(?:{_MEMBER})[,\s]*)*\]$"


class Changes:
    """All that a source changes. It is read whole before any of it is applied, so that a bad row changes nothing."""

    def __init__(self, source: Any, options: ReadingOptions, *, is_whole: bool, where_retracts: bool) -> None:
        """Read the source. Without `where_retracts`, a row that does not meet `where` is merely left out."""
        self.batch: Batch | None = None
        """The ratings, if there are any."""
        self.retracted: list[tuple[str, str]] = []
        """The keys of the raters and items that have a row without a rating. The `batch` comes after these."""
        self._details: dict[str, dict[int, pl.DataFrame]] = {}  # by the column's name, and the chunk's number
        self._kept, self._is_whole, self._where_retracts = column_names(options.keep), is_whole, where_retracts
        self._rows: _BlankingFilter | None = None
        try:
            self.batch = read_batch(
                source,
                options,
                is_whole=is_whole,
                may_reverse=False,
                explains_repeats=False,
                row_filter=self._filter,
                parser=self._parse,
                prepare=self._ignoring_kept,
            )
        except NoRatings:
            return

    def details(self) -> Iterator[tuple[str, list[str], pl.Series]]:
        """Give the name of each kept column, and an item's key beside each of its distinct values."""
        for name, chunks in self._details.items():
            if parts := [rows for _, rows in sorted(chunks.items()) if len(rows)]:
                rows = pl.concat(parts, how="vertical_relaxed").unique(maintain_order=True)
                yield name, rows["key"].to_list(), rows["value"]

    def _ignoring_kept(self, table: Table, options: ReadingOptions) -> ReadingOptions:
        """Keep the kept columns from being taken for ids or marks. An update need not have them."""
        self._kept = [name for name in self._kept if self._is_whole or has_column(table, name)]
        self._positions = {name: position(table, name, "keep") for name in self._kept}
        return replace(without_kept(replace(options, keep=self._kept or None)), keep=None)

    def _filter(self, table: Table, options: ReadingOptions) -> RowFilter:
        self._rows = _BlankingFilter(table, options)
        return self._rows

    def _parse(self, table: Table, layout: Layout, options: ReadingOptions, **settings: Any) -> CodedRatings:
        if self._kept and "item" not in layout.ids:
            raise does_not_apply("keep", "to a table in which no column names the item")
        described = replace(table, read=partial(self._read_details, table, layout)) if self._kept else table
        # A wide table has a blank for every pair that was never rated, so its blanks say nothing.
        if layout.across or "rater" not in layout.ids or (self._is_whole and options.duplicates != "last"):
            return parse(described, layout, options, **settings)
        assert self._rows is not None
        self._rows.marks = layout.rating_columns if self._where_retracts else []
        if options.weight is not None:
            described = replace(described, read=partial(_read_weighted, described, layout, options))
        coded = parse(described, layout, replace(options, duplicates="last"), **settings)
        if self._rows.marks:  # the filter has a note of its own on these rows
            coded.counts.unrated = max(0, coded.counts.unrated - sum(n - met for n, met, _ in self._rows.counts))
        if not self._is_whole:
            self._note_blanks(coded, table, layout, drop=options.duplicates != "last")
        return coded

    def _note_blanks(self, coded: CodedRatings, table: Table, layout: Layout, *, drop: bool) -> None:
        blanks = [np.isnan(chunk.ratings).all(axis=0) for chunk in coded.chunks]
        if not any(is_blank.any() for is_blank in blanks):
            return
        roles: tuple[IdRole, IdRole] = ("rater", "item")
        keys = {role: _keys(coded.ids[role], table, layout.ids[role]) for role in roles}
        for chunk, is_blank in zip(coded.chunks, blanks, strict=True):
            raters, items = (keys[role].gather(chunk.column(role)[is_blank]) for role in roles)
            self.retracted += zip(raters, items, strict=True)
        if drop:
            pairs = zip(coded.chunks, blanks, strict=True)
            coded.replace_rows([chunk.take(np.flatnonzero(~is_blank)) for chunk, is_blank in pairs])

    def _read_details(
        self, table: Table, layout: Layout, wanted: Sequence[int], numeric: Collection[int]
    ) -> Iterator[Task]:
        positions = list(dict.fromkeys([*wanted, *self._positions.values()]))
        self._details = {name: {} for name in self._positions}

        def load(number: int, task: Task) -> Chunk:
            chunk = task()
            items = id_columns(table, layout, chunk)["item"]
            for name, at in self._positions.items():
                rows = _distinct(pl.DataFrame({"key": items, "value": chunk.columns[positions.index(at)]}))
                self._details[name][number] = rows.with_columns(key=_keys(rows["key"], table, layout.ids["item"]))
            return Chunk([chunk.columns[positions.index(at)] for at in wanted], chunk.row_numbers)

        return (partial(load, number, task) for number, task in enumerate(table.read(positions, numeric)))


def not_older(record_format: RecordFormat, record: bytes, held: bytes) -> bytes:
    """Give a record less the ratings for which the rater's `held` record has one with a later time."""
    new, old = record_format.entries(record), record_format.entries(held)
    _, in_new, in_old = np.intersect1d(new["item"], old["item"], return_indices=True)
    return np.delete(new, in_new[new["time"][in_new] < old["time"][in_old]]).tobytes()


class _BlankingFilter(RowFilter):
    """Blanks the marks of the rows that do not meet `where=`, once it is told which columns hold the marks."""

    marks: Sequence[int] = ()

    def _chosen(self, chunk: Chunk, wanted: Sequence[int], is_met: pl.Series) -> Chunk:
        if not self.marks:
            return super()._chosen(chunk, wanted, is_met)
        return _blanked(chunk, wanted, self.marks, ~is_met)


def _read_weighted(
    table: Table, layout: Layout, options: ReadingOptions, wanted: Sequence[int], numeric: Collection[int]
) -> Iterator[Task]:
    """Read the rows of weight 0 as blanks, which parsing would otherwise leave out."""
    at, parser = weight_column(table, options), RatingParser.of(options, table.decimal)
    assert at is not None

    def load(task: Task) -> Chunk:
        chunk = task()
        weight = weights_in(
            chunk.columns[wanted.index(at)], parser, lambda row: table.locate(chunk.row_numbers[row], table.headers[at])
        )
        return _blanked(chunk, wanted, [at, *layout.rating_columns], pl.Series(weight == 0))

    return (partial(load, task) for task in table.read(wanted, numeric))


def _blanked(chunk: Chunk, wanted: Sequence[int], positions: Sequence[int], is_blank: pl.Series) -> Chunk:
    if not is_blank.any():
        return chunk
    rows = pl.int_range(len(is_blank), eager=True).set(is_blank, None)
    columns = [
        cells.gather(rows) if at in positions else cells for at, cells in zip(wanted, chunk.columns, strict=True)
    ]
    return Chunk(columns, chunk.row_numbers)


def _distinct(rows: pl.DataFrame) -> pl.DataFrame:
    """Give the distinct rows of `key` and `value` without blanks, and a row for each value in a list."""
    if rows["value"].dtype == pl.List:
        rows = rows.filter(pl.col("value").list.len() > 0).explode("value")
    rows = rows if rows["value"].dtype == pl.Object else rows.unique(maintain_order=True)
    values = rows["value"]
    if values.dtype.is_nested() or values.dtype == pl.Object:
        values = pl.Series([None if value is None else str(value) for value in values.to_list()], dtype=pl.String)
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        values = values.cast(pl.String).str.strip_chars().replace("", None)
        if values.str.contains(_LIST).any():
            lists = [_members(text) for text in values]
            rows = rows[np.repeat(np.arange(len(lists)), list(map(len, lists)))]
            values = pl.Series([member for members in lists for member in members], dtype=pl.String)
    if values.dtype.is_float():
        values = values.fill_nan(None)
    return rows.with_columns(value=values).drop_nulls().unique(maintain_order=True)


def _members(text: str | None) -> list[str]:
    """Give the members of a list that is written as text. Any other text is one value."""
    if text is None or not re.search(_LIST, text):
        return [text] if text else []
    return [str(literal_eval(member)) for member in re.findall(_MEMBER, text)]


def _keys(ids: pl.Series, table: Table, positions: list[int]) -> pl.Series:
    return keys_of(table.final_ids(positions[0], ids) if len(positions) == 1 and len(ids) else ids)
