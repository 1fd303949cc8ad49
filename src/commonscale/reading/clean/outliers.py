"""Refuses marks that are off the scale, be it the stated one or the one that everybody else uses."""

from collections.abc import Callable, Iterator

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.errors import DataError
from commonscale.core.formatting import flag
from commonscale.reading.parse.coded import Coded, Part

Place = Callable[[Part, int, int], str]
"""Names the cell of a part's row and criterion."""

WIDTHS_BEYOND = 3
LEAST_RATERS, LEAST_RATINGS = 3, 12
MOST_SLIPS = 3  # two slips must not vouch for each other


def check_marks(coded: Coded, scale: tuple[float, float] | None, place: Place) -> None:
    for criterion in range(len(coded.parts[0].marks)):
        if scale is not None:
            if found := next(_outside(coded, criterion, *scale), None):
                raise DataError(
                    f"{_cell(place, *found, criterion)} is outside the scale of {scale[0]:g} to {scale[1]:g}. "
                    f"Correct it, widen {flag('scale')}, or if it means 'not rated' give {flag('missing')}."
                )
        elif not _is_plainly_fine(coded, criterion) and (usual := usual_range(coded.whole(), criterion)):
            found = next(_outside(coded, criterion, *reach(*usual)))
            raise DataError(
                f"{_cell(place, *found, criterion)} is far outside the marks of the other raters, {usual[0]:g} to "
                f"{usual[1]:g}. Correct it, or if it is right give the scale with {flag('scale', 'LOW HIGH')}."
            )


def reach(low: float, high: float) -> tuple[float, float]:
    return low - WIDTHS_BEYOND * (high - low), high + WIDTHS_BEYOND * (high - low)


def _cell(place: Place, part: Part, row: int, criterion: int) -> str:
    return f"{place(part, row, criterion)}: {part.marks[criterion][row]:.12g}"


def _outside(coded: Coded, criterion: int, low: float, high: float) -> Iterator[tuple[Part, int]]:
    for part in coded.parts:
        marks = part.marks[criterion]
        if float(np.fmin.reduce(marks)) < low or float(np.fmax.reduce(marks)) > high:
            yield part, int(((marks < np.float64(low)) | (marks > np.float64(high))).argmax())


def _is_plainly_fine(coded: Coded, criterion: int) -> bool:
    """Whether a sample of raters, even without its boldest, leaves no mark out of reach."""
    part = coded.parts[0]
    low, high, _ = _ranges(part.take(np.arange(0, len(part.numbers), 1 + len(part.numbers) // 2000)), criterion)
    if len(low) <= 2 * MOST_SLIPS:
        return False
    lowest, highest = np.sort(low)[MOST_SLIPS], np.sort(high)[-1 - MOST_SLIPS]
    return lowest < highest and not any(_outside(coded, criterion, *reach(lowest, highest)))


def _ranges(part: Part, criterion: int) -> tuple[Floats, Floats, Ints]:
    """Each rater's lowest and highest mark, and number of marks. Without raters, each row is one."""
    marks = part.marks[criterion].astype(np.float64)
    given = ~np.isnan(marks)
    rater = part.column("rater")[given] if "rater" in part.codes else np.arange(given.sum())
    n = np.bincount(rater)
    low, high = np.full(len(n), np.inf), np.full(len(n), -np.inf)
    np.minimum.at(low, rater, marks[given])
    np.maximum.at(high, rater, marks[given])
    return low[n > 0], high[n > 0], n[n > 0]


def usual_range(part: Part, criterion: int) -> tuple[float, float] | None:
    """The range of all the other raters, if some rater has a mark out of its reach."""
    low, high, n = _ranges(part, criterion)
    if len(n) <= LEAST_RATERS:
        return None
    middle, marks = np.median(low + high) / 2, part.marks[criterion]
    boldest = np.argsort(-np.maximum(high - middle, middle - low))
    for suspects in [
        np.array([high.argmax()]),
        np.array([low.argmin()]),
        *(boldest[:size] for size in range(2, MOST_SLIPS + 1)),
    ]:
        others = np.delete(np.arange(len(n)), suspects)
        if len(others) < LEAST_RATERS or n[others].sum() < LEAST_RATINGS:
            continue
        usual = float(low[others].min()), float(high[others].max())
        floor, ceiling = reach(*usual)
        far = int(((marks < floor) | (marks > ceiling)).sum())
        # Several raters with many far marks are a group with a scale of its own, which gets a note.
        if usual[0] < usual[1] and (far > 0 if len(suspects) == 1 else far == len(suspects) <= n.sum() / 8):
            return usual
    return None
