"""What the executors do to parse, shuffle and clean rows. Rows cross the network as arrays of codes, not one by one."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
import pyarrow as pa

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import quoted
from commonscale.core.ids import key_of, keys_of
from commonscale.engines.spark import serialised
from commonscale.reading.clean.contexts import take_contexts
from commonscale.reading.clean.exclusions import Exclusions, exclude
from commonscale.reading.clean.ids import comparable, merge_spellings
from commonscale.reading.clean.latest import Revisions, resolve_latest
from commonscale.reading.clean.outliers import cell_locator, check_ratings
from commonscale.reading.clean.repeats import RepeatCounts
from commonscale.reading.clean.sentinels import Usage
from commonscale.reading.details import Details, KeptValues
from commonscale.reading.layout.named import excluded_keys
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.weighting import Weighting
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.parse.stage import parse
from commonscale.reading.sources.filtering import RowFilter
from commonscale.reading.sources.table import Table, frame_reader
from commonscale.reading.vocabulary.headers import IdRole

NAME = "The Spark table"
CHUNK_ROWS = 2_000_000
_SHUFFLE_KEY = cast(IdRole, "shuffle key")  # a further role, which the rows have only while they are split by it


class UnorderedTable(Table):
    """A table whose rows have no numbers for an error to name."""

    def locate(self, number: object, column: object = None) -> str:
        return f"{self.name}, column {quoted(column)}"


@dataclass(frozen=True)
class Plan:
    """What the driver tells the executors."""

    headers: list[str]
    positions: list[int]
    """The columns that they are sent: the layout's, and those that the options name."""
    layout: Layout
    options: ReadingOptions
    candidates: tuple[int, ...] = ()
    """The columns that are named like contexts, where the options name none."""
    contexts: tuple[int, ...] = ()
    """Those of them that tell repeats apart."""
    weightings: dict[str, Weighting] = field(default_factory=dict)
    """Where ratings have weights, each group's under the key of its id."""

    def table(self, rows: pl.DataFrame | None = None) -> Table:
        """Present some rows to the stages, or empty columns to those that come after parsing."""
        rows = pl.DataFrame(schema=list(map(str, self.positions))) if rows is None else rows
        place, read = self.positions.index, frame_reader(rows)
        return UnorderedTable(
            NAME,
            self.headers,
            lambda at: rows.to_series(place(at)),
            lambda wanted, _numeric: read(list(map(place, wanted)), ()),
        )


class Observations(NamedTuple):
    """What the stages learn of some rows, beside the ratings. Each field can be added to that of other rows."""

    filtered: tuple[tuple[int, int, int], ...] = ()
    kept: KeptValues = KeptValues()
    revisions: Revisions = Revisions()
    exclusions: Exclusions = Exclusions()
    repeats: RepeatCounts = RepeatCounts()

    def plus(self, other: "Observations") -> "Observations":
        return Observations(*map(operator.add, self, other))


def partition(plan: Plan, n_keys: int, arrow: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Parse rows, and cut them into pieces such that all of a rater's have one shuffle key.

    An error in the data travels as a piece too. If it were raised, Spark would retry the task and pass on only text.
    """
    for rows in _chunks(arrow):
        try:
            row_filter = RowFilter(plan.table(rows), plan.options)
            details = Details(row_filter.table, plan.layout, plan.options)
            coded = parse(details.table, plan.layout, plan.options, is_whole=False, contexts=plan.candidates)
        except (DataError, OptionError) as error:
            yield serialised([(0, error)])
            return
        merge_spellings(coded, keep_first=True)
        # There may be very many raters without a rating, and only the excluded ones are looked for.
        excluded = excluded_keys(plan.options, "rater")
        raters = [ids.filter(keys_of(ids).is_in(excluded)) for ids in coded.unrated_ids.get("rater", []) if excluded]
        rest = CodedRatings([], {}, coded.counts, unrated_ids=coded.unrated_ids | {"rater": raters})
        yield serialised(
            [(0, rest), (0, Observations(tuple(row_filter.counts), details.values())), *_pieces(coded, n_keys)]
        )


def _pieces(coded: CodedRatings, n_keys: int) -> Iterator[tuple[int, CodedRatings]]:
    """Split rows by their shuffle key."""
    if not coded.chunks:
        return
    role: IdRole = "rater" if "rater" in coded.ids else "item"
    keys, key_codes = np.unique(_shuffle_keys(coded.ids[role], n_keys), return_inverse=True)
    for chunk in coded.chunks:
        chunk.codes[_SHUFFLE_KEY] = key_codes.astype(np.uint32).take(chunk.column(role))
    coded.ids[_SHUFFLE_KEY] = pl.Series(keys)
    for key, piece in zip(keys.tolist(), coded.split(_SHUFFLE_KEY), strict=True):
        piece.chunks[0].row_numbers = range(piece.n_rows)  # they mean nothing here, and a range takes no room
        yield key, piece


def _shuffle_keys(ids: pl.Series, n_keys: int) -> Ints:
    """Give each id a number below `n_keys`, which is the same for all its spellings."""
    from pandas.util import hash_array  # unlike Polars' hash, it is the same on every machine

    keys: Ints = hash_array(comparable(ids).to_pandas().to_numpy(), categorize=False) % n_keys
    return keys


def _chunks(arrow: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    """Collect Spark's small record batches into chunks that are worth coding."""
    held, n_rows = [], 0
    for records in arrow:
        held.append(records)
        if (n_rows := n_rows + records.num_rows) >= CHUNK_ROWS:
            yield pl.DataFrame(pa.Table.from_batches(held))
            held, n_rows = [], 0
    if n_rows:
        yield pl.DataFrame(pa.Table.from_batches(held))


def joined(arrivals: Iterator[Any]) -> tuple[CodedRatings, Observations, list[DataError | OptionError]]:
    """Join the pieces of one partition, which has all the rows of its raters."""
    errors: list[DataError | OptionError] = []
    observed = Observations()

    def pieces() -> Iterator[CodedRatings]:
        nonlocal observed
        for piece in arrivals:
            if isinstance(piece, CodedRatings):
                yield piece
            elif isinstance(piece, Observations):
                observed = observed.plus(piece)
            else:
                errors.append(piece)

    coded = CodedRatings.concatenated(pieces())
    merge_spellings(coded, keep_first=True)  # each piece may have kept another spelling
    return coded, observed, errors


def cleaned(plan: Plan, arrivals: Iterator[Any]) -> tuple[CodedRatings, Observations, DataError | OptionError | None]:
    """Join and clean the pieces of one partition."""
    (coded, observed, errors), table, options = joined(arrivals), plan.table(), plan.options
    if coded.chunks:
        take_contexts(coded, table, plan.contexts)
    try:
        revisions = resolve_latest(coded, table, options, is_ordered=False)
        observed = observed._replace(revisions=revisions, exclusions=exclude(coded, options))
        if coded.chunks and options.scale:
            check_ratings(coded, options.scale, cell_locator(table, plan.layout, coded.ids))
    except DataError as error:
        errors.append(error)
    return coded, observed, next(iter(errors), None)


def group_names(ids: dict[IdRole, pl.Series]) -> list[str]:
    """Give the key of each group, in order of the ids. Without `by=` there is one."""
    return list(map(key_of, ids["group"].sort())) if "group" in ids else [""]


def groups_of(coded: CodedRatings) -> Iterable[tuple[str, CodedRatings]]:
    """Give the key and the rows of each group that has any."""
    if not coded.chunks:
        return []
    return zip(group_names(coded.ids), coded.split("group") if "group" in coded.ids else [coded], strict=True)


def usages(plan: Plan, criterion: int, mark: float, arrivals: Iterator[Any]) -> Iterator[Usage]:
    """Say who gave a mark in one partition. The shards cannot, as they have merged the criteria and the repeats."""
    coded, _, _ = cleaned(plan, arrivals)
    if coded.chunks:
        yield Usage.of(coded, criterion, mark)
