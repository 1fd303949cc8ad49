"""Gives each rating its weight: what `weight=` says, relative to an ordinary rating, halved for each half-life of age.

`WeightTotals` can be added, so each part of a cluster can measure its own rows. Their sum gives the `Weighting`.
"""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple, Self

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.durations import DAY, HalfLife
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message, Option, Quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedChunk, CodedRatings
from commonscale.reading.parse.times import plain_numbers, seconds
from commonscale.reading.sources.table import Table

LIGHTEST, HEAVIEST = 1e-60, 1e60  # within these, products and squares of weights stay finite and above 0
_SHARE_IN_FULL = 0.1  # of the ratings, whatever the heaviest weigh
_LEAST_SHARE_LEFT = 0.1  # of the ratings' worth, beside a time that is still to come
_BIN_SHIFT = 44  # this leaves 8 of a float's 52 binary places, so the weights in one bin differ by under 0.4%


@dataclass(frozen=True)
class WeightBins:
    """A histogram of stated weights. Two can be added."""

    bins: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Those that are in use, in rising order."""
    sums: Floats = field(default_factory=lambda: np.empty((3, 0)))
    """For each bin, a column with the number of its weights, their sum, and the sum of their squares."""

    @classmethod
    def of(cls, weight: Floats, sign: int = 1) -> "WeightBins":
        """Count some weights. With a sign of -1, adding the result takes them out of another histogram."""
        return cls._summed(weight.view(np.int64) >> _BIN_SHIFT, sign * np.array([weight**0, weight, weight**2]))

    @classmethod
    def _summed(cls, bins: Ints, terms: Floats) -> "WeightBins":
        if not len(bins):
            return cls()
        lowest = bins.min()
        sums = np.array([np.bincount(bins - lowest, row) for row in terms], np.float64)
        used = np.flatnonzero(sums[0])
        return cls(used + lowest, sums[:, used])

    def __add__(self, other: "WeightBins") -> "WeightBins":
        return self._summed(np.concatenate([self.bins, other.bins]), np.hstack([self.sums, other.sums]))

    def ordinary(self) -> float:
        """Give the stated weight that counts as one rating.

        At `sum(w**2) / sum(w)`, all ratings together count as Kish's effective number. One huge weight would then
        leave nothing for the items that it has no part in, so it is lowered until a tenth of ratings count in full.
        """
        if not len(self.bins):
            return 1.0
        n, total, squares = self.sums
        top = np.searchsorted(np.cumsum(n), (1 - _SHARE_IN_FULL) * (n.sum() - 1), "right")
        return float(min(squares.sum() / total.sum(), total[top] / n[top]))


class Span(NamedTuple):
    """The times of some ratings, under one reading of their dates."""

    half_life: float
    newest: float = -np.inf
    oldest: float = np.inf
    worth: float = 0.0
    """How many new ratings they are worth."""
    newest_cell: str = ""
    newest_place: str = ""
    n_unread: int = 0
    fault: Message | None = None
    """The error for the first cell that is no time."""

    def plus(self, other: "Span") -> "Span":
        older, newer = sorted((self, other), key=lambda span: span.newest)
        worth = older.worth and older.worth * 2 ** ((older.newest - newer.newest) / self.half_life)
        return newer._replace(
            oldest=min(self.oldest, other.oldest),
            worth=newer.worth + worth,
            n_unread=self.n_unread + other.n_unread,
            fault=self.fault or other.fault,
        )


@dataclass(frozen=True)
class WeightTotals:
    """All that must be known about some ratings before any one of them can be weighted. They can be added."""

    n_ratings: int = 0
    bins: WeightBins = field(default_factory=WeightBins)
    lightest: float = np.inf
    heaviest: float = 0.0
    spans: tuple[Span, ...] = ()
    """The times with the day before the month, and with it after."""
    readings_differ: bool = False
    source: str = ""
    time_header: str = ""

    @classmethod
    def of(cls, coded: CodedRatings, table: Table, options: ReadingOptions) -> "WeightTotals":
        """Measure clean ratings, and refuse a weight that is missing or negative. This fills `CodedChunk.times`."""
        read_times(coded, options)
        return sum((cls._of_chunk(chunk, coded, table, options) for chunk in coded.chunks), cls())

    @classmethod
    def _of_chunk(cls, chunk: CodedChunk, coded: CodedRatings, table: Table, options: ReadingOptions) -> Self:
        totals = cls(len(chunk.row_numbers), source=table.name)
        if coded.raw.weight is not None:
            weight = _checked_weights(chunk, coded.raw.weight, table)
            totals = replace(totals, bins=WeightBins.of(weight), lightest=weight.min(), heaviest=weight.max())
        if options.half_life is not None:
            at, half_life = coded.raw.times[0], HalfLife.of(options.half_life)
            differ = not np.array_equal(chunk.times[0], chunk.times[1], equal_nan=True)
            spans = tuple(_span(times, chunk, at, table, half_life) for times in chunk.times[: 1 + differ])
            totals = replace(totals, spans=(spans[0], spans[-1]), readings_differ=differ, time_header=table.headers[at])
        return totals

    def __add__(self, other: "WeightTotals") -> "WeightTotals":
        if not self.n_ratings or not other.n_ratings:
            return self if self.n_ratings else other
        return WeightTotals(
            self.n_ratings + other.n_ratings,
            self.bins + other.bins,
            min(self.lightest, other.lightest),
            max(self.heaviest, other.heaviest),
            tuple(map(Span.plus, self.spans, other.spans)),
            self.readings_differ or other.readings_differ,
            self.source,
            self.time_header,
        )

    def date_order(self) -> int:
        """Say which of the `spans` reads every date. Raise an error if neither does, or if both do and they differ."""
        if not self.spans:
            return 0
        best = min(self.spans, key=lambda span: span.n_unread)
        if best.fault:
            raise DataError(best.fault)
        if self.readings_differ and not any(span.fault for span in self.spans):
            raise DataError(
                "ambiguous_date",
                "{source}: the dates in {column} could have the day or the month first, which changes the ratings' "
                "ages. Write them as in 2026-03-01.",
                source=self.source,
                column=Ids.of("column", [self.time_header]),
            )
        return self.spans.index(best)

    def weighting(self, options: ReadingOptions, date_order: int | None = None) -> "Weighting":
        """Decide how to weight these ratings. Give the `date_order` if it was found from more of them."""
        order = self.date_order() if date_order is None else date_order
        span = self.spans[order] if self.spans else None
        if span is not None and HalfLife.of(options.half_life).is_in_seconds:
            self._check_newest(span)
        is_uniform = self.lightest >= self.heaviest and (span is None or span.oldest == span.newest)
        notes = () if span is None else (self._age_note(span, options),)
        return Weighting(self.bins.ordinary(), span, order, is_uniform, notes)

    def _check_newest(self, span: Span) -> None:
        """Refuse a mistyped year or a code such as 9999-12-31, which would make every true rating ancient."""
        if span.newest > datetime.now(UTC).timestamp() + DAY and span.worth < _LEAST_SHARE_LEFT * self.n_ratings:
            raise DataError(
                "time_in_future",
                "{place}: {cell} is in the future, and beside it most ratings would count for nothing. "
                "Correct it, or leave such rows out with {--where}.",
                place=span.newest_place,
                cell=Quoted(span.newest_cell),
            )

    def _age_note(self, span: Span, options: ReadingOptions) -> Message:
        newest: object = Quoted(span.newest_cell)
        if HalfLife.of(options.half_life).is_in_seconds and 1e8 < span.newest < 1e10:
            newest = f"{datetime.fromtimestamp(span.newest, UTC):%Y-%m-%d}"
        return Message(
            "weighted_by_age",
            "Ages in {column} are counted from the newest rating, of {newest}. At this half-life, {ratings} count as "
            "much as {worth}.",
            column=Ids.of("column", [self.time_header]),
            newest=newest,
            ratings=count(self.n_ratings, "rating"),
            worth=count(round(span.worth), "new one"),
        )


class Weighting(NamedTuple):
    """How the stated weight and the time of a rating become what it counts for."""

    ordinary: float
    """The stated weight that counts as one rating."""
    span: Span | None
    date_order: int
    is_uniform: bool
    """Whether all ratings count the same, so that they need no weights."""
    notes: tuple[Message, ...]

    def apply(self, coded: CodedRatings) -> None:
        """Replace each row's stated weight by what it counts for, or by none if all count the same."""
        for chunk in coded.chunks:
            weight = 1.0 if chunk.weight is None else chunk.weight.clip(LIGHTEST, HEAVIEST) / self.ordinary
            if self.span is not None:
                weight = weight * np.exp2((chunk.times[self.date_order] - self.span.newest) / self.span.half_life)
            chunk.weight = None if self.is_uniform else np.clip(weight, LIGHTEST, HEAVIEST)
            chunk.times, chunk.cells = (), {}


def _checked_weights(chunk: CodedChunk, at: int, table: Table) -> Floats:
    assert chunk.weight is not None
    if len(bad := np.flatnonzero(~(np.isfinite(chunk.weight) & (chunk.weight > 0)))):
        raise DataError(
            "not_a_weight",
            "{place}: {cell} is not a weight. Give each rating a number from 0 up, where 0 leaves it out. "
            "Words need {--labels}.",
            place=table.locate(chunk.row_numbers[bad[0]], table.headers[at]),
            cell=chunk.quoted(at, int(bad[0])),
        )
    return chunk.weight.clip(LIGHTEST, HEAVIEST)


def read_times(coded: CodedRatings, options: ReadingOptions) -> None:
    """Fill `CodedChunk.times`, if there is a half-life."""
    if options.half_life is None:
        return
    half_life = HalfLife.of(options.half_life)
    for chunk in coded.chunks:
        if not chunk.times:
            cells = chunk.cells[coded.raw.times[0]]
            chunk.times = seconds(cells) if half_life.is_in_seconds else (plain_numbers(cells),) * 2


def _span(times: Floats, chunk: CodedChunk, at: int, table: Table, half_life: HalfLife) -> Span:
    if len(unread := np.flatnonzero(np.isnan(times))):
        place, cell = table.locate(chunk.row_numbers[unread[0]], table.headers[at]), chunk.quoted(at, int(unread[0]))
        template = (
            "{place}: {cell} is not a time, so the rating's age is not known. Write it as in 2026-03-01 14:30. If the "
            "column counts rounds or the like, give a plain number, as in {plain}."
            if half_life.is_in_seconds
            else "{place}: {cell} is not a number, as the half-life is. For dates, give it a unit, as in {days}."
        )
        examples = (
            {"plain": Option("half_life", 2)} if half_life.is_in_seconds else {"days": Option("half_life", "90d")}
        )
        fault = Message("not_a_time", template, place=place, cell=cell, **examples)
        return Span(half_life.length, n_unread=len(unread), fault=fault)
    last = int(times.argmax())
    worth = np.exp2((times - times[last]) / half_life.length).sum()
    place = table.locate(chunk.row_numbers[last], table.headers[at])
    return Span(half_life.length, times[last], times.min(), worth, str(chunk.cells[at][last]), place)
