"""Reads the mark, the weight and the time of a single rating, by the rules that hold for the cells of a source."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real
from typing import Any

import polars as pl

from commonscale.core.durations import HalfLife
from commonscale.core.errors import DataError
from commonscale.core.forks import require_polars_threads
from commonscale.core.formatting import quoted
from commonscale.core.messages import Message
from commonscale.core.options import does_not_apply
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.parse.times import seconds
from commonscale.reading.parse.weights import number_in
from commonscale.reading.vocabulary.cells import word_of

_UNIX_SECONDS = (1e8, 1e10)


class RatingArguments:
    """Turns what `Live.rate` is given into numbers."""

    def __init__(self, options: ReadingOptions) -> None:
        self._parser, self._has_weight = RatingParser.of(options, None), options.weight is not None
        self._half_life = None if options.half_life is None else HalfLife.of(options.half_life)

    def mark(self, rating: Any) -> float | None:
        """Give the rating as a number, or None if `missing` names it."""
        parser = self._parser
        if parser.missing_words and str(rating).strip().lower() in parser.missing_words:
            return None
        try:
            value = float(
                parser.words.labels.get(word_of(str(rating)), rating) if isinstance(rating, str | bool) else rating
            )
        except (TypeError, ValueError, OverflowError):
            raise DataError(
                "not_a_number",
                "A rating must be a number, not {rating}. Use retract to remove one.",
                rating=quoted(rating),
            ) from None
        return None if value in parser.missing_numbers else value

    def weight(self, given: Any) -> float:
        if not self._has_weight:
            if given is not None:
                raise does_not_apply("weight", Message("because", "unless this Live was made with {--weight}"))
            return 1.0
        value = _number(given)
        if math.isnan(value) and isinstance(given, str):
            value = _number(number_in(word_of(given), self._parser.words.labels))
        if not 0 <= value < math.inf:
            raise DataError(
                "not_a_weight",
                "This Live weighs its ratings, so {--weight} must be a number from 0 up, not {weight}.",
                weight=quoted(given),
            )
        return value

    def time(self, given: Any) -> float:
        """Give the time in the units of the half-life. If those are seconds, it is now by default."""
        if self._half_life is None:
            if given is not None:
                raise does_not_apply("time", Message("because", "unless this Live was made with {--half-life}"))
            return 0.0
        is_in_seconds = self._half_life.is_in_seconds
        value = _seconds(datetime.now(UTC) if given is None else given) if is_in_seconds else _number(given)
        if not math.isfinite(value):
            raise DataError(
                "not_a_time",
                "{--time} must be {expected}, not {time}.",
                expected="a time, such as '2026-03-01 14:30'" if is_in_seconds else "a number, as the half-life is",
                time=quoted(given),
            )
        return value


def _number(given: Any) -> float:
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _seconds(time: Any) -> float:
    """Give the seconds since 1970, or NaN for what is no time or could be either of two."""
    # The usual forms are read here, which is a hundred times as fast as a column of one cell.
    if isinstance(time, date) or (isinstance(time, str) and time[4:5] == "-"):
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(time))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if isinstance(time, Real) and _UNIX_SECONDS[0] <= float(time) < _UNIX_SECONDS[1]:
        return float(time)
    require_polars_threads("A time that is not a datetime, in ISO form or in Unix seconds")
    readings = {float(reading[0]) for reading in seconds(pl.Series([str(time)])) if not math.isnan(reading[0])}
    return readings.pop() if len(readings) == 1 else math.nan
