"""Finds the columns that a follower reads."""

from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from commonscale.core.errors import OptionError
from commonscale.core.messages import Message
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.layout.named import weight_column
from commonscale.reading.layout.times import time_columns
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.database import open_database


class Columns(NamedTuple):
    """The names of the columns in the source."""

    rater: str
    item: str
    rating: str
    weight: str | None = None
    time: str | None = None


def find_columns(url: str, options: ReadingOptions) -> tuple[Columns, tuple[Message, ...]]:
    """Choose the columns as `score` would, and give the notes on that choice."""
    if options.half_life is None:
        options.refuse("time", because=Message("because", "without {--half-life}"))
    options = replace(options, where=None)  # the database applies it
    with ExitStack() as resources:
        table = open_database(url, options, resources)
        layout = find_layout(table, options)
    positions = [*layout.ids.get("rater", []), *layout.ids.get("item", []), *layout.rating_columns]
    if layout.across or "rater" not in layout.ids or len(positions) != 3:
        raise OptionError(
            "three_columns_needed",
            "{source} needs one column each for the rater, the item and the rating. "
            "Name them with {--rater}, {--item} and {--rating}.",
            source=table.name,
        )
    extras = weight_column(table, options), next(iter(time_columns(table, layout, options)), None)
    weight, time = (None if at is None else table.headers[at] for at in extras)
    rater, item, rating = (table.headers[at] for at in positions)
    return Columns(rater, item, rating, weight, time), layout.notes
