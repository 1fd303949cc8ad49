"""Finds the column that says when each rating was given, and reads times as exports write them."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.messages import Message, Option, Quoted
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import word_of
from commonscale.reading.wording import column_list

# The best evidence comes first: when a rating was last changed, then when it was given.
_HEADERS = (
    r"(last|date|time)?(updated?|modified|edited)(at|on|time|date)?",
    r"(unix|review|rating)?(timestamp|datetime)|ts|(date|time)?(submitted|completed|rated|reviewed)(at|on)?"
    r"|(submission|submit|completion|recorded|end|review|rating)(time|date)",
    r"(date)?created(at|on|time|date)?|date|time|when",
)
_SMALLEST_TIME = 20_000  # as a spreadsheet's day or in Unix seconds; a smaller number under `time` is a duration
_DATE_AND_TIME = (
    r"(?i)^(?:(?<a>\d{1,4})[-/.](?<b>\d{1,2})[-/.](?<c>\d{1,4}))?[T ,]*"
    r"(?:(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))? ?(?<half>[ap]m)?)?"
    r" ?(?:[a-z]{1,5})? ?(?:(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)


class Times(NamedTuple):
    """A column of times as the source has it. It is read only if some rating is repeated."""

    header: str
    cells: pl.Series
    rivals: list[str]
    """The headers of other columns that could as well be meant."""


def time_columns(table: Table, layout: Layout, options: ReadingOptions) -> list[int]:
    """Give the column that `time=` names, or else those that are most plainly named as times."""
    if options.duplicates != "last":
        options.refuse("time", because=Message("because", "without {last}", last=Option("duplicates", "last")))
        return []
    words = [word_of(header) for header in table.headers]
    if options.time is not None:
        found = [at for at, word in enumerate(words) if word == word_of(options.time)]
        if not found:
            raise DataError(
                "no_such_column",
                "{source} has no column {name}, which {--time} names. Its columns are {columns}.",
                source=table.name,
                name=Quoted(options.time),
                columns=column_list(table.headers),
            )
        return table.positions_by_header.get(options.time, found)
    ignored = column_names(options.ignore)
    free = set(range(len(words))) - set(layout.columns)
    names = {
        at: re.sub(r"\(.*\)|[\W_]", "", words[at]) for at in sorted(free) if words[at] not in map(word_of, ignored)
    }
    for pattern in _HEADERS:
        if found := [
            at for at, name in names.items() if re.fullmatch(pattern, name) and _is_time(name, table.peek(at))
        ]:
            return found
    return []


def _is_time(name: str, sample: pl.Series) -> bool:
    if sample.null_count() == len(sample) or sample.dtype == pl.Boolean:
        return False
    numbers = sample.cast(pl.String).cast(pl.Float64, strict=False)
    return name != "time" or not numbers.count() or bool((numbers > _SMALLEST_TIME).any())


def instants(cells: pl.Series) -> list[Floats]:
    """Give numbers that rise with time, and NaN for a cell that is no time.

    There are two such readings if the day could come before or after the month.
    """
    if cells.dtype.is_temporal() or cells.dtype.is_numeric():
        return [cells.to_physical().rank("dense").cast(pl.Float64).to_numpy()]
    text = cells.cast(pl.String).str.strip_chars().str.replace_all(r"\s+", " ")
    if (numbers := text.cast(pl.Float64, strict=False)).count():
        return [numbers.to_numpy()]
    parts = text.str.extract_groups(_DATE_AND_TIME).struct.unnest()
    a, b, c, hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Float64)
        for name in ("a", "b", "c", "hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int8))
    zone = (60 * zone_hour + zone_minute.fill_null(0)) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    clock = 60 * (60 * hour + minute - zone.fill_null(0)) + second.fill_null(0)
    if not parts["a"].count():
        return [parts.select(clock).to_series().to_numpy()]
    readings = []
    for day, month in ((a, b), (b, a)):
        is_iso = a > 31
        fields = (
            pl.when(is_iso).then(iso).otherwise(other) for iso, other in ((a, c % 100 + 2000), (b, month), (c, day))
        )
        year, *rest = fields
        year = pl.when(~is_iso & (c > 99)).then(c).otherwise(year)
        date = pl.concat_str([part.cast(pl.Int32) for part in (year, *rest)], separator="-")
        days = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64)
        readings.append(parts.select(86_400 * days + clock.fill_null(0)).to_series().to_numpy())
    fewest = min(np.isnan(reading).sum() for reading in readings)
    return [reading for reading in readings if np.isnan(reading).sum() == fewest]
