"""Runs the parse stage: chunks are parsed and hashed in parallel, and then coded in order."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.factorise import Factoriser, Hashed, runs_of
from commonscale.core.progress import track
from commonscale.engines.threads import CORES, in_parallel
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedChunk, CodedRatings
from commonscale.reading.parse.entries import Entries, RowCounts, id_columns
from commonscale.reading.parse.long import long_entries
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.parse.raw import raw_columns
from commonscale.reading.parse.weights import weights_in
from commonscale.reading.parse.wide import wide_entries
from commonscale.reading.sources.table import Chunk, RowNumbers, Table, Task, row_numbers_at
from commonscale.reading.vocabulary.cells import holds_objects
from commonscale.reading.vocabulary.headers import (
    IdRole,
)

_CHUNKS_AHEAD = 4 * CORES
_NARROWING_SAMPLE = 64


class _Hashed(NamedTuple):
    """A chunk's entries, after all the work that needs no other chunk."""

    entries: Entries
    ids: dict[IdRole, Hashed]
    run_lengths: Ints | None
    """If set, each rater in `ids` stands for a run of so many entries."""
    cells: dict[int, pl.Series]
    weight: Floats | None


def parse(
    table: Table, layout: Layout, options: ReadingOptions, *, is_whole: bool = True, contexts: tuple[int, ...] = ()
) -> CodedRatings:
    """Read all the rows of a table. Give `is_whole=False` if they are only some of the ratings.

    `contexts` are the positions of columns that may turn out to be the context.
    """
    keep_blanks = options.duplicates == "last"
    entries_of = partial(wide_entries if layout.across else long_entries, keep_blanks=keep_blanks)
    parser = RatingParser.of(options, table.decimal, is_whole=is_whole)
    numeric = set() if options.decimal == "," else set(layout.rating_columns)
    raw, n_laid_out = raw_columns(table, layout, options, contexts), len(layout.columns)
    wanted = [*layout.columns, *(at for at in raw.positions if at not in layout.columns)]

    def hashed(task: Task) -> _Hashed:
        chunk, weight, weightless = task(), None, None
        if raw.weight is not None:
            numbers, header = chunk.row_numbers, table.headers[raw.weight]
            weight = weights_in(
                chunk.columns[wanted.index(raw.weight)], parser, lambda row: table.locate(numbers[row], header)
            )
            if not weight.all():
                weightless = _rows_at(chunk, np.flatnonzero(weight == 0))
                chunk, weight = _rows_at(chunk, np.flatnonzero(weight)), weight[weight != 0]
        entries = Entries({}, [], range(0), RowCounts())
        if weightless is None or len(chunk.row_numbers):
            entries = entries_of(table, layout, parser, Chunk(chunk.columns[:n_laid_out], chunk.row_numbers))
        if weightless is not None:
            entries = _with_weightless(entries, id_columns(table, layout, weightless), len(weightless.row_numbers))
        cells = {at: _plain(chunk.columns[wanted.index(at)]) for at in raw.positions}
        if cells and entries.row_numbers is not chunk.row_numbers:
            rows = np.searchsorted(_listed(chunk.row_numbers), _listed(entries.row_numbers))
            cells = {at: column.gather(rows) for at, column in cells.items()}
            weight = None if weight is None else weight[rows]
        return _hashed(entries, cells, weight)

    chunks = in_parallel(hashed, table.read(wanted, numeric), ahead=_CHUNKS_AHEAD)
    coded = _coded(track(chunks, "Reading"))
    coded.raw = raw
    coded.notes += parser.words.notes(table.name)
    return coded


def _plain(cells: pl.Series) -> pl.Series:
    """Give lists, bytes and objects as text, so that later stages can compare them or name one in an error."""
    if holds_objects(cells):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells


def _rows_at(chunk: Chunk, rows: Ints) -> Chunk:
    return Chunk([column.gather(rows) for column in chunk.columns], row_numbers_at(chunk.row_numbers, rows))


def _listed(row_numbers: RowNumbers) -> Ints:
    return row_numbers_at(row_numbers, np.arange(len(row_numbers)))


def _with_weightless(entries: Entries, ids: dict[IdRole, pl.Series], n_rows: int) -> Entries:
    """Account for the rows of weight 0, which are no ratings, and whose marks are not even read."""
    unrated = dict(entries.unrated_ids)
    for role, column in ids.items():
        unrated[role] = pl.concat([unrated.get(role, column.clear()), column.unique(maintain_order=True)])
    return replace(entries, counts=entries.counts + RowCounts(weightless=n_rows, wide_rows=n_rows), unrated_ids=unrated)


def _hashed(entries: Entries, cells: dict[int, pl.Series], weight: Floats | None) -> _Hashed:
    ids, run_lengths = dict(entries.ids), None
    if "rater" in ids and not entries.id_positions:
        ids["rater"], run_lengths = runs_of(ids["rater"])
    narrowed = replace(entries, ids={}, ratings=list(map(_narrowed, entries.ratings)))
    return _Hashed(narrowed, {role: Hashed.of(column) for role, column in ids.items()}, run_lengths, cells, weight)


def _narrowed(ratings: Floats) -> Floats:
    """Give ratings in the smallest type that loses nothing. A sample saves converting all of them in vain."""
    sample = ratings[:_NARROWING_SAMPLE]
    with np.errstate(over="ignore", invalid="ignore"):
        for dtype in (np.int8, np.float32):
            if (sample.astype(dtype) == sample).all() and ((narrow := ratings.astype(dtype)) == ratings).all():
                return narrow  # type: ignore[return-value]
    return ratings.astype(np.float64, copy=False)


def _coded(chunks: Iterable[_Hashed]) -> CodedRatings:
    coded, factorisers = CodedRatings([], {}), defaultdict[IdRole, Factoriser](Factoriser)
    for entries, ids, run_lengths, cells, weight in chunks:
        for role, unrated in entries.unrated_ids.items():
            coded.unrated_ids.setdefault(role, []).append(unrated)
        coded.counts += entries.counts
        coded.total_labels += [label for label in entries.total_labels if label not in coded.total_labels]
        if len(entries.row_numbers):
            codes = {role: factorisers[role].code(keyed) for role, keyed in ids.items()}
            codes |= {role: codes[role].take(positions) for role, positions in entries.id_positions.items()}
            if len(factorisers["item"].ids) <= 1 << 16:  # fresh memory is the larger part of the cost of reading
                codes["item"] = codes["item"].astype(np.uint16)
            coded.chunks.append(CodedChunk(codes, entries.ratings, entries.row_numbers, run_lengths, weight, cells))
    coded.ids = {role: factoriser.ids.rechunk() for role, factoriser in factorisers.items()}
    return coded
