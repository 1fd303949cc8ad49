"""Refuses ratings that are off the scale, be it the stated one or the one that everybody else uses."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.errors import DataError
from commonscale.core.messages import Option
from commonscale.reading.layout.roles import Layout
from commonscale.reading.parse.coded import CodedChunk, CodedRatings
from commonscale.reading.parse.numbers import in_single_precision
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import IdRole

Locator = Callable[[CodedChunk, int, int], str]
"""Names the cell of a chunk's row and criterion."""

WIDTHS_BEYOND = 3
"""An outlier lies beyond the other raters' range by over so many times its width, but see `reach`."""
LEAST_RATERS, LEAST_RATINGS = 3, 12
"""How many other raters, with how many ratings, it takes to know their range."""
MOST_OUTLIERS = 3  # two outliers must not vouch for each other
_LARGEST_OUTLIER_SHARE = 1 / 8
_SAMPLE_ROWS = 2000
_USUAL_TOPS = (1, 5, 10, 20, 100)
_SHARE_OF_LOWEST = 1 / 4  # on a long scale, a mark below this share of the lowest has lost a digit


def cell_locator(table: Table, layout: Layout, ids: dict[IdRole, pl.Series]) -> Locator:
    """Make the function that traces a rating back to its cell in the source."""

    def locate(chunk: CodedChunk, row: int, criterion: int) -> str:
        if layout.across:
            return table.locate(chunk.row_numbers[row], ids[layout.across][int(chunk.column(layout.across)[row])])
        return table.locate(chunk.row_numbers[row], table.headers[layout.rating_columns[criterion]])

    return locate


def check_ratings(coded: CodedRatings, scale: tuple[float, float] | None, locate: Locator) -> None:
    """Refuse the first rating that is outside the scale, or without a scale the first outlier."""
    for criterion in range(len(coded.chunks[0].ratings)):
        if scale is not None:
            if found := next(_outside(coded, criterion, *with_rounding(scale)), None):
                raise DataError(
                    "outside_scale",
                    "{cell} is outside the scale of {low:g} to {high:g}. "
                    "Correct it, widen {--scale}, or if it means 'not rated' give {--missing}.",
                    cell=_cell(locate, *found, criterion),
                    low=scale[0],
                    high=scale[1],
                )
        elif not _is_plainly_fine(coded, criterion) and (usual := usual_range(coded.whole(), criterion)):
            found = next(_outside(coded, criterion, *reach(*usual)))
            raise DataError(
                "outlier",
                "{cell} is far outside the marks of the other raters, {low:g} to {high:g}. "
                "Correct it, or if it is right give the scale, as in {option}.",
                cell=_cell(locate, *found, criterion),
                low=usual[0],
                high=usual[1],
                option=Option("scale", (0, 100)),
            )


def with_rounding(scale: tuple[float, float]) -> tuple[float, float]:
    """Widen a scale so that it holds its own ends as single precision rounds them."""
    low, high = scale
    return min(low, in_single_precision(low)), max(high, in_single_precision(high))


def usual_top(highest: float) -> int:
    """Give the top of the shortest usual scale that holds a mark."""
    return next((top for top in _USUAL_TOPS if highest <= top), math.ceil(highest))


def reach(low: float, high: float) -> tuple[float, float]:
    """Widen a range of ratings to the limits beyond which a rating is an outlier.

    Where the range fits a usual scale, all of that scale is in reach, however closely the raters agree. On a scale of
    up to 10 nothing past twice its top is, however widely they differ, as a doubled key gives 22 or 33.
    """
    floor, ceiling = low - WIDTHS_BEYOND * (high - low), high + WIDTHS_BEYOND * (high - low)
    if low < 0 or high > _USUAL_TOPS[-1]:
        return floor, ceiling
    top = usual_top(high)
    if top in (5, 10):
        return min(floor, 0), min(max(ceiling, 10), 2 * top)  # marks of up to 5 may be harsh ones out of 10
    return min(floor, _SHARE_OF_LOWEST * low if top == _USUAL_TOPS[-1] else 0), max(ceiling, top)


def _cell(locate: Locator, chunk: CodedChunk, row: int, criterion: int) -> str:
    return f"{locate(chunk, row, criterion)}: {chunk.ratings[criterion][row]:.12g}"


def _outside(coded: CodedRatings, criterion: int, low: float, high: float) -> Iterator[tuple[CodedChunk, int]]:
    """Give the first row outside a range, for each chunk that has one."""
    for chunk in coded.chunks:
        ratings = chunk.ratings[criterion]
        if float(np.fmin.reduce(ratings)) < low or float(np.fmax.reduce(ratings)) > high:
            yield chunk, int(((ratings < np.float64(low)) | (ratings > np.float64(high))).argmax())


def _is_plainly_fine(coded: CodedRatings, criterion: int) -> bool:
    """Say whether a sample of raters, even without its most extreme, leaves no rating out of reach."""
    chunk = coded.chunks[0]
    low, high, _ = _ranges(
        chunk.take(np.arange(0, len(chunk.row_numbers), 1 + len(chunk.row_numbers) // _SAMPLE_ROWS)), criterion
    )
    if len(low) <= 2 * MOST_OUTLIERS:
        return False
    lowest, highest = np.sort(low)[MOST_OUTLIERS], np.sort(high)[-1 - MOST_OUTLIERS]
    return lowest < highest and not any(_outside(coded, criterion, *reach(lowest, highest)))


def _ranges(chunk: CodedChunk, criterion: int) -> tuple[Floats, Floats, Ints]:
    """Give each rater's lowest and highest rating, and number of ratings. Without raters, each row is one."""
    ratings = chunk.ratings[criterion].astype(np.float64)
    given = ~np.isnan(ratings)
    rater = chunk.column("rater")[given] if "rater" in chunk.codes else np.arange(given.sum())
    n = np.bincount(rater)
    low, high = np.full(len(n), np.inf), np.full(len(n), -np.inf)
    np.minimum.at(low, rater, ratings[given])
    np.maximum.at(high, rater, ratings[given])
    return low[n > 0], high[n > 0], n[n > 0]


def usual_range(chunk: CodedChunk, criterion: int) -> tuple[float, float] | None:
    """Give the range of all the other raters, if some rater has a rating out of its reach."""
    low, high, n = _ranges(chunk, criterion)
    if len(n) <= LEAST_RATERS:
        return None
    middle, ratings = np.median(low + high) / 2, chunk.ratings[criterion]
    most_extreme = np.argsort(-np.maximum(high - middle, middle - low))
    for suspects in [
        np.array([high.argmax()]),
        np.array([low.argmin()]),
        *(most_extreme[:size] for size in range(2, MOST_OUTLIERS + 1)),
    ]:
        others = np.delete(np.arange(len(n)), suspects)
        if len(others) < LEAST_RATERS or n[others].sum() < LEAST_RATINGS:
            continue
        usual = float(low[others].min()), float(high[others].max())
        floor, ceiling = reach(*usual)
        far = int(((ratings < floor) | (ratings > ceiling)).sum())
        # Several raters with many far ratings have a scale of their own, which gets a note.
        if usual[0] < usual[1] and (
            far > 0 if len(suspects) == 1 else far == len(suspects) <= _LARGEST_OUTLIER_SHARE * n.sum()
        ):
            return usual
    return None
