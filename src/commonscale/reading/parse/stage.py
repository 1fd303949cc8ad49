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
from commonscale.reading.parse.entries import Entries
from commonscale.reading.parse.long import long_entries
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.parse.times import Times, time_columns
from commonscale.reading.parse.wide import wide_entries
from commonscale.reading.sources.table import Chunk, Table, Task, row_numbers_at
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
    times: pl.Series | None


def parse(table: Table, layout: Layout, options: ReadingOptions, *, is_whole: bool = True) -> CodedRatings:
    """Read all the rows of a table. Give `is_whole=False` if they are only some of the ratings."""
    keep_blanks = options.duplicates == "last"
    entries_of = partial(wide_entries if layout.across else long_entries, keep_blanks=keep_blanks)
    parser = RatingParser.of(options, table.decimal, is_whole=is_whole)
    numeric = set() if options.decimal == "," else set(layout.rating_columns)
    times_at = time_columns(table, layout, options)
    wanted = [*layout.columns, *(at for at in times_at[:1] if at not in layout.columns)]

    def hashed(task: Task) -> _Hashed:
        chunk = task()
        entries = entries_of(table, layout, parser, Chunk(chunk.columns[: len(layout.columns)], chunk.row_numbers))
        if not times_at:
            return _hashed(entries, None)
        rows, kept = (row_numbers_at(each, np.arange(len(each))) for each in (chunk.row_numbers, entries.row_numbers))
        return _hashed(entries, chunk.columns[wanted.index(times_at[0])].gather(np.searchsorted(rows, kept)))

    chunks = in_parallel(hashed, table.read(wanted, numeric), ahead=_CHUNKS_AHEAD)
    coded = _coded(track(chunks, "Reading"), [table.headers[at] for at in times_at])
    coded.notes += parser.words.notes(table.name)
    return coded


def _hashed(entries: Entries, times: pl.Series | None) -> _Hashed:
    ids, run_lengths = dict(entries.ids), None
    if "rater" in ids and not entries.id_positions:
        ids["rater"], run_lengths = runs_of(ids["rater"])
    narrowed = replace(entries, ids={}, ratings=list(map(_narrowed, entries.ratings)))
    return _Hashed(narrowed, {role: Hashed.of(column) for role, column in ids.items()}, run_lengths, times)


def _narrowed(ratings: Floats) -> Floats:
    """Give ratings in the smallest type that loses nothing. A sample saves converting all of them in vain."""
    sample = ratings[:_NARROWING_SAMPLE]
    with np.errstate(over="ignore", invalid="ignore"):
        for dtype in (np.int8, np.float32):
            if (sample.astype(dtype) == sample).all() and ((narrow := ratings.astype(dtype)) == ratings).all():
                return narrow  # type: ignore[return-value]
    return ratings.astype(np.float64, copy=False)


def _coded(chunks: Iterable[_Hashed], time_headers: list[str]) -> CodedRatings:
    coded, factorisers = CodedRatings([], {}), defaultdict[IdRole, Factoriser](Factoriser)
    all_times: list[pl.DataFrame] = []
    n_times = 0
    for entries, ids, run_lengths, times in chunks:
        for role, unrated in entries.unrated_ids.items():
            coded.unrated_ids.setdefault(role, []).append(unrated)
        coded.counts += entries.counts
        coded.total_labels += [label for label in entries.total_labels if label not in coded.total_labels]
        if len(entries.row_numbers):
            codes = {role: factorisers[role].code(keyed) for role, keyed in ids.items()}
            codes |= {role: codes[role].take(positions) for role, positions in entries.id_positions.items()}
            if len(factorisers["item"].ids) <= 1 << 16:  # fresh memory is the larger part of the cost of reading
                codes["item"] = codes["item"].astype(np.uint16)
            coded.chunks.append(CodedChunk(codes, entries.ratings, entries.row_numbers, run_lengths))
            if times is not None:
                coded.chunks[-1].time_rows = np.arange(n_times, n_times := n_times + len(times))
                all_times.append(times.to_frame("time"))
    if all_times:
        coded.times = Times(time_headers[0], pl.concat(all_times, how="vertical_relaxed")["time"], time_headers[1:])
    coded.ids = {role: factoriser.ids.rechunk() for role, factoriser in factorisers.items()}
    return coded
