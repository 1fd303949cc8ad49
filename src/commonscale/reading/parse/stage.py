"""Runs the parse stage: chunks are parsed and hashed in parallel, and then coded in order."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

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
from commonscale.reading.parse.wide import wide_entries
from commonscale.reading.sources.table import Table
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


def parse(table: Table, layout: Layout, options: ReadingOptions) -> CodedRatings:
    """Read all the rows of a table."""
    entries_of = wide_entries if layout.across else long_entries
    parser = RatingParser.of(options, table.decimal)
    numeric = set() if options.decimal == "," else set(layout.rating_columns)
    tasks = table.read(layout.columns, numeric)
    chunks = in_parallel(lambda task: _hashed(entries_of(table, layout, parser, task())), tasks, ahead=_CHUNKS_AHEAD)
    return _coded(track(chunks, "Reading"))


def _hashed(entries: Entries) -> _Hashed:
    ids, run_lengths = dict(entries.ids), None
    if "rater" in ids and not entries.id_positions:
        ids["rater"], run_lengths = runs_of(ids["rater"])
    narrowed = replace(entries, ids={}, ratings=list(map(_narrowed, entries.ratings)))
    return _Hashed(narrowed, {role: Hashed.of(column) for role, column in ids.items()}, run_lengths)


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
    for entries, ids, run_lengths in chunks:
        coded.counts += entries.counts
        coded.total_labels += [label for label in entries.total_labels if label not in coded.total_labels]
        if len(entries.row_numbers):
            codes = {role: factorisers[role].code(keyed) for role, keyed in ids.items()}
            codes |= {role: codes[role].take(positions) for role, positions in entries.id_positions.items()}
            if len(factorisers["item"].ids) <= 1 << 16:  # fresh memory is the larger part of the cost of reading
                codes["item"] = codes["item"].astype(np.uint16)
            coded.chunks.append(CodedChunk(codes, entries.ratings, entries.row_numbers, run_lengths))
    coded.ids = {role: factoriser.ids.rechunk() for role, factoriser in factorisers.items()}
    return coded
