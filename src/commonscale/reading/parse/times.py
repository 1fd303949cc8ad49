"""Reads times as exports write them."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.durations import DAY, YEAR
from commonscale.core.factorise import Factoriser, Hashed

# Most text is in one of these forms, which Polars reads several times as fast as the patterns below do.
_ISO_FORMS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z")
_DATE_AND_TIME = (
    r"^(?:(?<a>\d{1,4})[-/.] ?(?<b>\d{1,2})(?<separator>[-/.]) ?(?<c>\d{1,4})\.?)?(?:[t ,]|at)*"
    r"(?:(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)(?::(?<second>\d\d(?:\.\d+)?))? ?(?<half>[ap]m)?)?"
    r" ?(?:[a-z]{1,5})? ?(?:(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?(?: ?[(\[].*| utc)?$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH, _DAY = rf"(?<month>{'|'.join(_MONTHS)})[a-z]*\.?", r"(?<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
# Each of these is rewritten with the year first.
_OTHER_FORMS = {
    rf"^{_MONTH} {_DAY} (?<clock>\d\d:.*) (?<year>\d{{4}})$": "${year}-${month}-${day} ${clock}",
    rf"^{_MONTH} {_DAY},? (?<year>\d{{4}})": "${year}-${month}-${day}",
    rf"^{_DAY}[ /-]{_MONTH},?[ /-](?<year>\d{{4}})": "${year}-${month}-${day}",
    rf"^{_DAY}[ /-]{_MONTH}[ /-](?<year>[0-6]\d)\b": "20${year}-${month}-${day}",
    rf"^{_DAY}[ /-]{_MONTH}[ /-](?<year>[7-9]\d)\b": "19${year}-${month}-${day}",
    rf"^{_MONTH},? (?<year>\d{{4}})$": "${year}-${month}-1",
    r"^(?<year>\d{4})[-/](?<month>\d\d)$": "${year}-${month}-1",
}
_FIRST_SHORT_YEAR = 70  # so 70 is 1970, and 69 is 2069
_SPREADSHEET_DAYS_TO_1970 = 25_569
_TICKS_PER_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}


def instants(cells: pl.Series) -> list[Floats]:
    """Give numbers that rise with time, and NaN for a cell that is no time.

    There are two such readings if the day could come before or after the month.
    """
    if cells.dtype.is_temporal() or cells.dtype.is_numeric():
        return [cells.to_physical().rank("dense").cast(pl.Float64).to_numpy()]
    if not np.isnan(numbers := plain_numbers(cells)).all():
        return [numbers]
    readings = seconds(cells)
    fewest = min(np.isnan(reading).sum() for reading in readings)
    return [reading for reading in readings if np.isnan(reading).sum() == fewest]


def plain_numbers(cells: pl.Series) -> Floats:
    """Give the cells that are finite numbers, and NaN for the others."""
    if cells.dtype.is_temporal():
        return np.full(len(cells), np.nan)
    cells = cells if cells.dtype.is_numeric() else cells.cast(pl.String).str.strip_chars()
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def seconds(cells: pl.Series) -> tuple[Floats, Floats]:
    """Give the seconds since 1970 with the day before the month, and with it after. A cell that is no time has NaN."""
    if cells.dtype == pl.Date:
        cells = cells.cast(pl.Datetime("ms"))
    if cells.dtype.is_temporal():
        found = cells.to_physical().to_numpy() / _TICKS_PER_SECOND[getattr(cells.dtype, "time_unit", "ns")]
        return found, found
    if cells.dtype.is_numeric():
        found = _from_numbers(plain_numbers(cells))
        return found, found
    factoriser = Factoriser()
    codes = factoriser.code(Hashed.of(cells.cast(pl.String).fill_null("")))
    text = factoriser.ids.rechunk()
    found = _from_numbers(plain_numbers(text))
    for form in _ISO_FORMS:
        rows = np.flatnonzero(np.isnan(found) & text.str.find("-", literal=True).eq_missing(4).to_numpy())
        iso = text.gather(rows).str.replace(" ", "T", literal=True).str.strip_suffix("Z")
        found[rows] = seconds(iso.str.to_datetime(form, time_unit="us", strict=False, cache=False))[0]
    day_first, month_first, rest = found, found.copy(), np.flatnonzero(np.isnan(found))
    if len(rest):
        day_first[rest], month_first[rest] = _from_text(text.gather(rest))
    return day_first.take(codes), month_first.take(codes)


def _from_numbers(numbers: Floats) -> Floats:
    """Tell by its size what each number counts. For times from 1973 to 2100 no two of the ranges overlap."""
    found = np.full(len(numbers), np.nan)
    for low, high, zero, unit in (
        (1000, 2200, 1970, YEAR),
        (10_000, 75_000, _SPREADSHEET_DAYS_TO_1970, DAY),
        *((1e8 * ticks, 1e10 * ticks, 0, 1 / ticks) for ticks in (1, *_TICKS_PER_SECOND.values())),
    ):
        np.copyto(found, (numbers - zero) * unit, where=(low <= numbers) & (numbers < high))
    for n_digits in (6, 8, 14):  # as in 202603, 20260301 and 20260301143000
        if len(rows := np.flatnonzero((19 * 10 ** (n_digits - 2) <= numbers) & (numbers < 21 * 10 ** (n_digits - 2)))):
            digits = pl.Series(numbers[rows]).cast(pl.Int64).cast(pl.String) + "00000101000000"[n_digits:]
            found[rows] = seconds(digits.str.to_datetime("%Y%m%d%H%M%S", strict=False))[0]
    return found


def _from_text(text: pl.Series) -> tuple[Floats, Floats]:
    """Read dates with or without a time of day, or else times of day alone."""
    text = text.str.strip_chars().str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_WEEKDAY, "")
    for pattern, year_first in _OTHER_FORMS.items():
        text = text.str.replace(pattern, year_first)
    text = text.str.replace_many({f"-{name}-": f"-{number}-" for number, name in enumerate(_MONTHS, 1)})
    parts = text.str.extract_groups(_DATE_AND_TIME).struct.unnest()
    a, b, c, hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Float64, strict=False)
        for name in ("a", "b", "c", "hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int8))
    zone = (60 * zone_hour + zone_minute.fill_null(0)) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    clock = 60 * (60 * hour + minute - zone.fill_null(0)) + second.fill_null(0)
    if not parts["a"].count():
        found = parts.select(clock).to_series().to_numpy()
        return found, found

    def days(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        date = pl.concat_str([part.cast(pl.Int32) for part in (year, month, day)], separator="-")
        return date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64)

    def in_full(year: pl.Expr) -> pl.Expr:
        return year + pl.when(year > 99).then(0).when(year >= _FIRST_SHORT_YEAR).then(1900).otherwise(2000)

    day_first = pl.when(a > 31).then(days(in_full(a), b, c)).otherwise(days(in_full(c), b, a))
    # Those who write dates with dots put the day first.
    month_first = pl.when((a > 31) | (pl.col("separator") == ".")).then(day_first).otherwise(days(in_full(c), a, b))
    both = parts.select(
        day_first=DAY * day_first + clock.fill_null(0), month_first=DAY * month_first + clock.fill_null(0)
    )
    return both["day_first"].to_numpy(), both["month_first"].to_numpy()
