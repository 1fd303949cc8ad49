"""Asks about a number that plainly stands for 'not rated', such as 0, -1 or 99, as scoring it would decide ranks."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Message, Option
from commonscale.reading.clean.ids import comparable
from commonscale.reading.clean.outliers import Locator, usual_top
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.parse.words import missing_advice

_SAMPLE_ROWS = 20_000
_FEWEST_OTHERS, _FEWEST_REPEATS = 8, 3
_LEAST_SHARE_OF_ZEROS = 0.05
_LOW_PART = 0.45  # of the highest mark
_SPIKE = 4  # zeros outnumber all other low marks by so many times
_LEAST_TOP = 3
_USUAL_CODE = re.compile(r"-?(9+[6-9]|9|77+|88+)|-[178]")
_MOST_CODES = 3  # a survey may tell 'refused' from 'does not know' and 'not asked'
_FAR, _BEYOND = 4, 1.9  # times the largest of the other marks
_FEWEST_BELOW_NINE, _FEWEST_BESIDE_GAP = 20, 10


@dataclass(frozen=True)
class Histogram:
    """How often each mark of a criterion was given. The counts are exact at the two ends, and sampled between."""

    marks: Floats
    """The distinct marks, in rising order."""
    n: Ints
    total: int

    @classmethod
    def of(cls, coded: CodedRatings, criterion: int) -> "Histogram":
        columns, step = [chunk.ratings[criterion] for chunk in coded.chunks], 1 + coded.n_rows // _SAMPLE_ROWS
        low, high = (end.reduce([end.reduce(column) for column in columns]) for end in (np.fmin, np.fmax))
        sample = np.concatenate([column[::step] for column in columns])
        between, n = np.unique(sample[(sample > low) & (sample < high)], return_counts=True)
        ends = [end for end in {low, high} if not np.isnan(end)]
        n_ends = np.array([sum(np.count_nonzero(column == end) for column in columns) for end in ends], np.int64)
        return cls(between, step * n, coded.n_rows) + cls(np.array(ends), n_ends, 0)

    def __add__(self, other: "Histogram") -> "Histogram":
        marks, places = np.unique(np.concatenate([self.marks, other.marks], dtype=np.float64), return_inverse=True)
        n = np.bincount(places, np.concatenate([self.n, other.n])).astype(np.int64)
        return Histogram(marks, n, self.total + other.total)


@dataclass(frozen=True)
class Usage:
    """Who gave one mark, and to what. Those of different raters can be added."""

    n_raters: int | None
    items: pl.DataFrame
    """For each `item`, its number of ratings `n`, and `n_marked` of those that are the mark."""

    @classmethod
    def of(cls, coded: CodedRatings, criterion: int, mark: float) -> Self:
        n_items, raters = len(coded.ids["item"]), []
        n, n_marked = np.zeros((2, n_items), np.int64)
        for chunk in coded.chunks:
            item, is_marked = chunk.column("item"), chunk.ratings[criterion] == mark
            n += np.bincount(item, minlength=n_items)
            n_marked += np.bincount(item[is_marked], minlength=n_items)
            if "rater" in chunk.codes:
                raters.append(np.unique(chunk.column("rater")[is_marked]))
        items = pl.DataFrame({"item": comparable(coded.ids["item"]), "n": n, "n_marked": n_marked})
        return cls(len(np.unique(np.concatenate(raters))) if raters else None, items)

    def __add__(self, other: "Usage") -> "Usage":
        n_raters = None if self.n_raters is None or other.n_raters is None else self.n_raters + other.n_raters
        return Usage(n_raters, pl.concat([self.items, other.items]).group_by("item").sum())

    @property
    def is_opinion(self) -> bool:
        """Whether the mark comes from one rater, or mostly falls on items to which every rater gave it."""
        n, n_marked = self.items.filter(pl.col("n") > 1).select("n", "n_marked").to_numpy().T
        return self.n_raters == 1 or bool(2 * n_marked[n == n_marked].sum() > n_marked.sum())


class Suspect(NamedTuple):
    """Some marks at one end that stand apart from the rest, with the outermost first."""

    marks: list[float]
    could_be_opinion: bool
    """Whether they are near enough to the rest to be meant, which their `Usage` then decides."""


def check_sentinels(coded: CodedRatings, options: ReadingOptions, locate: Locator) -> None:
    """Refuse the lowest or highest marks of any criterion, if they stand apart from the scale of the rest."""

    def place_of(criterion: int, mark: float) -> str:
        chunk = next(chunk for chunk in coded.chunks if (chunk.ratings[criterion] == mark).any())
        return locate(chunk, int((chunk.ratings[criterion] == mark).argmax()), criterion)

    for criterion in range(len(coded.chunks[0].ratings)):
        histogram = Histogram.of(coded, criterion)
        check_histogram(histogram, options, partial(Usage.of, coded, criterion), partial(place_of, criterion))


def check_histogram(
    histogram: Histogram,
    options: ReadingOptions,
    usage_of: Callable[[float], Usage],
    place_of: Callable[[float], str],
) -> None:
    """Make that check for one criterion, wherever its ratings lie. A stated scale or labels settle the matter."""
    if options.scale is not None or options.labels:
        return
    for (mark, *more), could_be_opinion in _suspects(histogram):
        if could_be_opinion and usage_of(mark).is_opinion:
            continue
        low, high = histogram.marks[[0, -1]]
        n = histogram.n[0 if mark == low else -1]
        raise DataError(
            "doubtful_sentinel",
            "{place}: {mark:.12g} stands apart from the other marks, in {number} of {total:,}. {typo}"
            "If it means 'not rated' give {missing}. If it is a real mark give the scale, as in {scale}.",
            place=place_of(mark),
            mark=mark,
            number=count(n, "rating"),
            total=histogram.total,
            typo=Message("advice", "If it is a typo, correct it. ") if n < _FEWEST_REPEATS else "",
            missing=missing_advice([int(each) for each in (mark, *more)], options.missing_marks),
            scale=Option("scale", (min(math.floor(low), 0), usual_top(high))),
        )


def _suspects(histogram: Histogram) -> Iterator[Suspect]:
    marks, n = histogram.marks, histogram.n
    for outwards in (slice(None), slice(None, None, -1)):
        for n_codes in range(min(_MOST_CODES, len(marks) - 2), 0, -1):
            if suspect := _beyond_the_rest(marks[outwards], n[outwards], n_codes):
                yield suspect
    if len(marks) > 2 and _is_spike_at_the_bottom(histogram):
        yield Suspect([marks[0]], could_be_opinion=marks[0] == 0)


def _beyond_the_rest(marks: Floats, n: Ints, n_codes: int) -> Suspect | None:
    """Say whether the last marks lie across a gap. The less they look like codes, the more evidence that takes."""
    codes, others = marks[-n_codes:][::-1], marks[:-n_codes]
    n_coded, n_others, is_high = n[-n_codes:].sum(), n[:-n_codes].sum(), codes[0] > others[0]
    top = others.max() if is_high else abs(others).max()
    is_outside = codes[-1] > 0 if is_high else (codes[-1] < 0 and codes[0] < -1)  # 0 and -1 have a rule of their own
    if not is_outside or (codes % 1).any() or n_others < _FEWEST_OTHERS or top <= 0:
        return None
    is_usual = all(_USUAL_CODE.fullmatch(f"{code:.0f}") for code in codes)
    has_nines, is_repeated = "9" in f"{codes[0]:.0f}", n_coded >= _FEWEST_REPEATS
    is_lone_spike = n_codes == 1 and is_repeated and len(others) > 2
    times = abs(codes).min() / top
    if codes[0] == 9:  # also a common mark, so the rest must fill a shorter scale
        is_full = n_others >= _FEWEST_BELOW_NINE and (np.diff(others) == 1).all()
        has_gap = top <= 5 or (top <= 7 and min(n_coded, n[-2]) >= _FEWEST_BESIDE_GAP)
        return Suspect([9], True) if n_codes == 1 and is_repeated and is_full and has_gap else None
    if is_usual and (has_nines or is_repeated) and times > _FAR:
        return Suspect(codes.tolist(), False)
    if is_usual and has_nines and not is_high and others.min() >= 0 and (n_coded > 1 or times > 1):
        return Suspect(codes.tolist(), False)
    is_lone_negative = is_lone_spike and not is_high and others.min() > 0 and top > _LEAST_TOP and times != 1
    if (is_usual and is_repeated and times > _BEYOND) or (is_lone_spike and times > _FAR) or is_lone_negative:
        return Suspect(codes.tolist(), True)
    return None


def _is_spike_at_the_bottom(histogram: Histogram) -> bool:
    """Say whether the lowest mark is a 0 or -1 beside a gap, where a true end of a scale would have neighbours."""
    lowest, others, n_lowest, n = histogram.marks[0], histogram.marks[1:], histogram.n[0], histogram.n[1:]
    if lowest not in (0, -1) or n.sum() < _FEWEST_OTHERS or others[-1] < _LEAST_TOP:
        return False
    if lowest == -1:
        # A scale that truly reaches below zero is about even round it, and its zero is used.
        n_near = n[others <= 0].sum()
        return bool(others[0] >= 0 and (not n_near or (others[-1] > _LEAST_TOP + 1 and n_lowest > n_near)))
    n_low = n[others <= _LOW_PART * others[-1]].sum()
    least = max(_FEWEST_REPEATS, _LEAST_SHARE_OF_ZEROS * histogram.total, _SPIKE * n_low)
    has_three_points = len(others) == 2 and 2 * others[0] <= others[-1]  # such as 0, 5 and 10
    return bool(n_lowest >= least and not has_three_points)
