"""Runs the stages of reading, from any source to ratings that are ready to score."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import polars as pl

from commonscale.core.messages import Message
from commonscale.core.ratings import Ratings
from commonscale.reading.clean.stage import clean
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.groups import pack_groups
from commonscale.reading.parse.stage import parse
from commonscale.reading.sources.dispatch import label_of, open_table
from commonscale.writing.compound_ids import flattened
from commonscale.writing.frames import Export, exporter


@dataclass(frozen=True)
class Reading:
    """All that was learnt from a source."""

    label: str
    """A file's name without its folder, a database's URL without its secrets, or a stand-in."""
    groups: list[Ratings]
    group_ids: pl.Series | None
    """With `by=`: the name of each group. Otherwise there is one group."""
    notes: list[Message]
    """The notes on the source as a whole. Each group has its own as well."""
    export: Export
    """Turns a table of results into a frame of the source's library."""


def read(source: Any, options: ReadingOptions, *, is_whole: bool = True) -> Reading:
    """Read a source on this machine.

    Give `is_whole=False` for only some of the ratings, among which a row of totals cannot be told from a rater.
    """
    with ExitStack() as resources:
        table, options = open_table(source, options, resources)
        layout = find_layout(table, options)
        coded = parse(table, layout, options, is_whole=is_whole)
    notes = [*table.notes, *layout.notes, *clean(coded, table, layout, options, is_whole=is_whole)]
    coded.ids["item"], export = flattened(coded.ids["item"], _exporter(source, layout))
    groups, group_ids, group_notes = pack_groups(coded, table, layout, options)
    notes += group_notes
    return Reading(label_of(source), groups, group_ids, notes, export)


def _exporter(source: Any, layout: Layout) -> Export:
    return exporter(source, {role: columns[0] for role, columns in layout.ids.items() if len(columns) == 1})
