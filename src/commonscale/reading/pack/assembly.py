"""From coded rows to ratings in shards."""

from dataclasses import replace

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes
from commonscale.core.contexts import Contexts
from commonscale.core.engine import Engine
from commonscale.core.messages import Message
from commonscale.core.origin import Origin
from commonscale.core.packing import Rows
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.engines.sharding import into_shards
from commonscale.engines.threads import Threads, drained
from commonscale.reading.clean.outliers import cell_locator
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.criteria import CriterionScales, weighted_mean
from commonscale.reading.pack.outputs import as_outputs
from commonscale.reading.pack.repeats import Repeats, repeat_error
from commonscale.reading.pack.thresholds import at_least
from commonscale.reading.pack.weighting import Weighting
from commonscale.reading.pack.weights import within_effective_numbers
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.sources.table import Table

_ROWS_PER_STAND_IN = 4096  # rows that stand in for a rater where the data names none


def pack(
    coded: CodedRatings, table: Table, layout: Layout, options: ReadingOptions, weighting: Weighting | None = None
) -> Ratings:
    """Pack the ratings of one group. This empties `coded.chunks`."""
    if weighting is not None:
        weighting.apply(coded)
    item_ids, contexts = coded.ids["item"], as_outputs(coded)
    # Shards forget the row numbers, so a copy is kept where an error may have to name them.
    rows = coded.whole() if "rater" in coded.ids and options.duplicates == "error" else None
    row_numbers, chunks = [chunk.row_numbers for chunk in coded.chunks], _rows_of(coded, layout, options)
    origin = Origin.of(chunks, row_numbers, item_ids, contexts, _merging(coded, options))
    engine, pairs = _sharded(chunks, coded, options)
    repeats = Repeats.of(pairs, coded.ids)
    if repeats and rows:
        raise repeat_error(repeats, pairs[0], rows, cell_locator(table, layout, coded.ids), table)
    ratings = ratings_of(engine, item_ids, coded.ids.get("rater"), repeats, options, contexts, weighting)
    return replace(ratings, origin=origin)


def ratings_of(
    engine: Engine[Shard],
    item_ids: pl.Series,
    rater_ids: pl.Series | None,
    repeats: Repeats | None,
    options: ReadingOptions,
    contexts: Contexts | None = None,
    weighting: Weighting | None = None,
) -> Ratings:
    """Finish the ratings from their shards, wherever those lie. With `contexts`, the shards' items are the outputs."""
    notes: tuple[Message, ...] = (repeats.note(options.duplicates),) if repeats else ()
    notes += () if weighting is None else weighting.notes
    ratings = Ratings(engine, item_ids, rater_ids, notes, options.sign, options.scale)
    ratings = ratings if contexts is None else ratings.in_contexts(contexts)
    ratings = at_least(ratings, options.min_item_ratings, options.min_rater_ratings)
    return ratings if weighting is None or weighting.is_uniform else within_effective_numbers(ratings)


def shards_of(coded: CodedRatings, layout: Layout, options: ReadingOptions) -> tuple[Threads[Shard], Codes]:
    """Give the shards, and the codes of the rater and the item of each repeat. This empties `coded.chunks`."""
    return _sharded(_rows_of(coded, layout, options), coded, options)


def _sharded(chunks: list[Rows], coded: CodedRatings, options: ReadingOptions) -> tuple[Threads[Shard], Codes]:
    n_raters = len(coded.ids["rater"]) if "rater" in coded.ids else int(chunks[-1].rater[-1]) + 1
    return into_shards(chunks, n_raters, len(coded.ids["item"]), _merging(coded, options))


def _merging(coded: CodedRatings, options: ReadingOptions) -> str | None:
    return (options.duplicates or "mean") if "rater" in coded.ids and options.duplicates != "keep" else None


def _rows_of(coded: CodedRatings, layout: Layout, options: ReadingOptions) -> list[Rows]:
    """Give each row one rating in which higher is better, and a rater. This empties `coded.chunks`."""
    has_raters, scales = "rater" in coded.ids, CriterionScales.of(coded.chunks)
    chunks, n_raters = [], len(coded.ids.get("rater", ()))
    for chunk in drained(coded.chunks):
        if not has_raters:
            chunk.run_lengths = np.diff(
                np.arange(0, len(chunk.row_numbers), _ROWS_PER_STAND_IN), append=len(chunk.row_numbers)
            )
            chunk.codes["rater"] = np.arange(n_raters, n_raters := n_raters + len(chunk.run_lengths), dtype=np.uint32)
        rating = weighted_mean(chunk.ratings, layout.weights, scales)
        rating = np.negative(rating, dtype=np.result_type(rating, np.int16)) if options.lower_is_better else rating
        rater = chunk.codes["rater"].astype(np.uint32, copy=False)
        chunks.append(Rows(rater, chunk.codes["item"], rating, chunk.run_lengths, chunk.weight))
    return chunks
