"""Finds the column that says when each rating was given."""

import re
from collections.abc import Sequence

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.named import all_named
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


def time_columns(table: Table, layout: Layout, options: ReadingOptions) -> list[int]:
    """Give the column that `time=` names, or else those that are most plainly named as times, if times are needed."""
    if options.duplicates != "last" and options.half_life is None:
        because = Message("because", "without {--half-life} or {last}", last=Option("duplicates", "last"))
        options.refuse("time", because=because)
        return []
    found = (
        _plainly_named(table, layout, options) if options.time is None else all_named(table, str(options.time), "time")
    )
    if options.half_life is not None:
        if not found:
            raise DataError(
                "no_time_column",
                "{source}: {--half-life} needs the time of each rating, and no such column was found among {columns}. "
                "Name it with {--time}.",
                source=table.name,
                columns=column_list(table.headers),
            )
        require_one_time(table, found)
    return found


def require_one_time(table: Table, positions: Sequence[int]) -> None:
    """Ask which column holds the times, if several could."""
    if len(positions) > 1:
        raise DataError(
            "ambiguous_column",
            "{source}: the time of a rating could be in any of {columns}. Say which with {--time}.",
            source=table.name,
            columns=Ids.of("column", [table.headers[at] for at in positions]),
        )


def _plainly_named(table: Table, layout: Layout, options: ReadingOptions) -> list[int]:
    words = [word_of(header) for header in table.headers]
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
