"""From coded rows to ratings in shards."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats
from commonscale.core.errors import DataError
from commonscale.core.formatting import count, flag, quoted
from commonscale.core.packing import Rows
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.engines.sharding import into_shards
from commonscale.engines.threads import Threads, drained
from commonscale.reading.clean.outliers import Place, check_marks
from commonscale.reading.layout.columns import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.thresholds import at_least
from commonscale.reading.parse.coded import Coded, Part
from commonscale.reading.sources.table import Table

_BLOCK = 4096  # rows that stand in for a rater where the data names none


def ratings_of(coded: Coded, table: Table, layout: Layout, options: ReadingOptions) -> Ratings:
    place = cell_place(table, layout, coded.ids)
    check_marks(coded, options.scale, place)
    traceable = coded.whole() if "rater" in coded.ids and options.duplicates == "error" else None
    engine, repeats = shards_of(coded, layout, options)
    if len(repeats) and traceable is not None:
        rater, item = repeats[0].tolist()
        first, again = np.flatnonzero((traceable.codes["rater"] == rater) & (traceable.codes["item"] == item))[:2]
        raise DataError(
            f"{place(traceable, again, 0)}: {first_repeat(repeats, coded)} before, in {table.unit} "
            f"{traceable.numbers[first]}. Remove the duplicate, or give {flag('duplicates', 'mean')} or last."
        )
    notes = (repeats_note(len(repeats), first_repeat(repeats, coded), options),) if len(repeats) else ()
    ratings = Ratings(engine, coded.ids["item"], coded.ids.get("rater"), notes, options.sign, options.scale)
    return at_least(ratings, options.min_item_ratings, options.min_rater_ratings)


def shards_of(coded: Coded, layout: Layout, options: ReadingOptions) -> tuple[Threads[Shard], Codes]:
    """The engine, and a (rater, item) line for each merged row. It empties `coded.parts`."""
    has_raters = "rater" in coded.ids
    batches, n_raters = [], len(coded.ids.get("rater", ()))
    for part in drained(coded.parts):
        if not has_raters:
            part.lengths = np.diff(np.arange(0, len(part.numbers), _BLOCK), append=len(part.numbers))
            part.codes["rater"] = np.arange(n_raters, n_raters := n_raters + len(part.lengths), dtype=np.uint32)
        rating = _weighted_mean(part.marks, layout.weights)
        rating = np.negative(rating, dtype=np.result_type(rating, np.int16)) if options.lower_is_better else rating
        batches.append(
            Rows(part.codes["rater"].astype(np.uint32, copy=False), part.codes["item"], rating, part.lengths)
        )
    return into_shards(batches, n_raters, len(coded.ids["item"]), options.duplicates if has_raters else None)


def cell_place(table: Table, layout: Layout, ids: dict[str, pl.Series]) -> Place:
    def place(part: Part, row: int, criterion: int) -> str:
        if layout.across:
            return table.place(part.numbers[row], ids[layout.across][int(part.column(layout.across)[row])])
        return table.place(part.numbers[row], table.headers[layout.marks[criterion]])

    return place


def first_repeat(repeats: Codes, coded: Coded) -> str:
    rater, item = repeats[0].tolist()
    return f"{quoted(coded.ids['rater'][rater])} rated {quoted(coded.ids['item'][item])}"


def repeats_note(n_repeats: int, first: str, options: ReadingOptions) -> str:
    merged = "into the mean of the pair's ratings" if options.duplicates == "mean" else "so that the last counts"
    return f"Merged {count(n_repeats, 'repeated rating')} {merged}: for one, {first} more than once."


def _weighted_mean(marks: list[Floats], weights: list[float]) -> Floats:
    if len(marks) == 1:
        return marks[0]
    grid, weight = np.array(marks, np.float64), np.array(weights)[:, None]
    mean: Floats = np.nansum(grid * weight, axis=0) / (weight * ~np.isnan(grid)).sum(axis=0)
    return mean
