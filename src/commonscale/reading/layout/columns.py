"""Decides whether a table is long or wide, and asks where that is not plain."""

from dataclasses import replace

from commonscale.core.errors import DataError
from commonscale.core.messages import Option
from commonscale.reading.layout.catalogue import catalogue_layout
from commonscale.reading.layout.long import long_layout
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.namesakes import namesakes
from commonscale.reading.layout.orientation import ASK_FOR_ROWS, evident_row_role
from commonscale.reading.layout.ranks import with_direction
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.sample import Sample
from commonscale.reading.layout.slots import slot_layout
from commonscale.reading.layout.wide import wide_layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import Table


def find_layout(table: Table, options: ReadingOptions, *, may_reverse: bool = False) -> Layout:
    """Work out what the columns of a table mean. The options come first, and then the headers and the sample.

    A caller that acts on `Layout.is_ranking` gives `may_reverse`. For any other, ranks are met with a question.
    """
    named = NamedColumns.of(table, options)
    sample = Sample(table, options)
    layout = with_direction(sample, _layout(sample, named), may_reverse=may_reverse)
    return replace(layout, notes=(*layout.notes, *namesakes(table, layout, named.free)))


def _layout(sample: Sample, named: NamedColumns) -> Layout:
    table, options = sample.table, sample.options
    if options.rows != "raters" and (layout := slot_layout(sample, named)):
        return layout
    if options.rows:
        return wide_layout(sample, named, "rater" if options.rows == "raters" else "item")
    if not table.has_header:
        raise DataError(
            "no_header",
            "{source} has no header. If each line is one rating, name its columns in order, as in {option}. "
            "If it is a matrix, {ask}",
            source=table.name,
            option=Option("columns", ",".join(_example_names(len(table.headers)))),
            ask=ASK_FOR_ROWS,
        )
    if along := evident_row_role(sample, named):
        return catalogue_layout(sample, named, along) or wide_layout(sample, named, along)
    options.refuse("item_ids", "rater_ids", because="to a table with a row for each rating")
    return long_layout(sample, named)


def _example_names(width: int) -> list[str]:
    return ["item", "rating"] if width < 3 else ["rater", "item", "rating", "other"][:width]
